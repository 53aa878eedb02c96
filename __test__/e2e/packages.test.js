// The tests that need R packages are kept together, so that the rest can run on an R that has none.
import test from 'ava'

import { startUnrestricted } from '../helpers/headless.js'
import { waitFor } from '../helpers/wait.js'

test('data.table updates by reference print nothing', async (t) => {
  const r = await startUnrestricted(t)
  await r.evaluate('library(data.table); dt <- data.table(id = 1:3)')
  t.like(await r.evaluate('dt[, twice := id * 2]'), { stdout: '', value: null, error: null })
  t.is(await r.value('dt$twice'), '[1] 2 4 6')
  t.regex(await r.value('dt[, thrice := id * 3]; dt'), /thrice/)
})

test('an rlang error is reported once, without colour', async (t) => {
  const r = await startUnrestricted(t)
  t.deepEqual(await r.evaluate('rlang::abort("\\033[31mred\\033[39m")'), {
    stdout: '',
    stderr: '',
    value: null,
    error: 'red',
  })
})

test('later runs its callbacks while the session is idle', async (t) => {
  const r = await startUnrestricted(t)
  await r.evaluate('later::later(function() { ran <<- TRUE; file.create("ran") }, 0.05)')
  await waitFor(() => r.sandbox.has('work/ran'))
  t.is(await r.value('ran'), '[1] TRUE')
})
