import { readFileSync } from 'node:fs'

import { forBothWays, startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

forBothWays('a widget is an output, and a page that needs no other file', async (t, r) => {
  const { outputs, value } = await r.eval('DT::datatable(data.frame(word = "déjà"))')
  const { name, path, html } = outputs.find(({ type }) => type === 'widget')
  t.is(value, `An interactive datatables widget, which only a browser can show, was saved as ${path}`)
  t.deepEqual([name, readFileSync(path, 'utf8').trim(), html.includes('déjà')], ['datatables', html, true])
  const links = [...html.matchAll(/ (?:src|href)="([^"]{5})/g)].map(([, start]) => start)
  t.deepEqual([links.length > 3, new Set(links)], [true, new Set(['data:'])])
})

test("data.table's changes in place are seen, and its big integers are inspected as values", async (t) => {
  const { r } = await startOwn(t)
  await r.eval('library(data.table); dt <- fread(text = "id,n\\n3000000001,1\\n-1,2\\nNA,3")')
  t.like(await r.eval('dt[2, n := 0L]', { changes: true }), { changes: { variables: [{ name: 'dt' }] } })
  t.regex((await r.inspect('dt')).text, /id <integer64> 1 NA; -1 to 3000000001\n/)
})
