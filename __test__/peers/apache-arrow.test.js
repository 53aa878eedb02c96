import * as arrow from 'apache-arrow'

import { DataFrame } from '../../dist/index.js'
import { startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

test("apache-arrow and R read each other's nested tables", async (t) => {
  const { r } = await startOwn(t)
  const rows = [
    { name: 'é', scores: [1.5, 2], place: { city: 'Oslo', open: true }, visits: [{ n: 1 }, { n: 2 }] },
    { name: 'b', scores: [], place: { city: 'Rome', open: false }, visits: [{ n: 3 }] },
    { name: null, scores: [3], place: { city: 'Oslo', open: true }, visits: [] },
  ]
  const table = arrow.tableFromJSON(rows)
  for (const [format, start] of [
    ['stream', 0],
    ['file', 0],
    ['stream', 1],
  ]) {
    await r.set('d', DataFrame.fromArrow(arrow.tableToIPC(table.slice(start), format)))
    t.deepEqual(await r.get('d', { as: 'plain' }), rows.slice(start))
    const back = arrow.tableFromIPC(await r.get('d', { as: 'arrow' }))
    t.deepEqual(JSON.parse(JSON.stringify(back.toArray())), rows.slice(start))
  }
})
