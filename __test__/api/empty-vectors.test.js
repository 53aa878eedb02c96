// From R 4.5 on, an empty vector has no valid data pointer. These cases matter most on a build with debug assertions.
import { DataFrame } from 'arf'

import { startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

const TYPES = ['logical', 'integer', 'numeric', 'character', 'raw']

test('empty vectors can be surveyed, described, got and set', async (t) => {
  const { r } = await startOwn(t)
  t.like((await r.eval('1', { changes: true })).changes, { variables: [] })
  for (const type of TYPES) {
    const { changes } = await r.eval(`${type}_ <- ${type}()`, { changes: true })
    t.like(changes.variables, [{ name: `${type}_` }])
    t.is((await r.get(`${type}_`)).length, 0)
    await r.set('copy', await r.get(`${type}_`))
    t.is((await r.eval('length(copy)')).value, '[1] 0')
    t.truthy(await r.inspect(`${type}_`))
  }
})

test('a value that has no mapping at its top has an empty path', async (t) => {
  const { r } = await startOwn(t)
  for (const code of ['mean', 'complex()', 'globalenv()', 'expression()'])
    await t.throwsAsync(r.value(code), { code: 'NO_MAPPING', message: /^There is no mapping for [\w ]+$/ })
})

test('a column of strings with no bytes in it goes to Arrow and back', async (t) => {
  const { r } = await startOwn(t)
  for (const column of ['character()', 'c("", "")', 'NA_character_', 'c(NA, "", "a")']) {
    await r.set('back', DataFrame.fromArrow(await r.value(`data.frame(x = ${column})`, { as: 'arrow' })))
    t.is((await r.eval(`identical(back$x, ${column})`)).value, '[1] TRUE', column)
  }
})
