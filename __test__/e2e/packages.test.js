// The tests that need R packages are kept together, so that the rest can run on an R that has none.

import { startUnrestricted } from '../helpers/headless.js'
import { forBothWays } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'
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
  await waitFor(() => r.scratch.has('work/ran'))
  t.is(await r.value('ran'), '[1] TRUE')
})

forBothWays('a real analysis, with its plot, its error and its aborted loop', async (t, r, { scratch }) => {
  scratch.write('work/doses.csv', 'group,dose,response\na,1,2.1\na,2,3.9\nb,3,6.2\nb,4,7.8\n')
  await r.eval(
    'library(dplyr); library(ggplot2); d <- read.csv("doses.csv"); means <- d %>% group_by(group) %>% summarise(mean = mean(response))',
  )
  t.deepEqual((await r.get('means')).rows, [
    { group: 'a', mean: 3 },
    { group: 'b', mean: 7 },
  ])

  const { value, plots } = await r.eval(
    'fit <- lm(response ~ dose, d); ggplot(d, aes(dose, response)) + geom_point(); coef(fit)',
  )
  t.regex(value, /0\.15 +1\.94/)
  t.like(plots, [{ format: 'png' }])
  t.is(plots.length, 1)
  t.deepEqual((await r.eval('1')).plots, [])

  const error = await t.throwsAsync(r.eval('pick <- function() select(d, nope); pick()'), {
    code: 'R_ERROR',
    message: /nope/,
  })
  t.deepEqual([error.traceback[0], error.classes.includes('rlang_error'), error.stdout], ['pick()', true, ''])
  await t.throwsAsync(r.eval('repeat {}', { signal: AbortSignal.timeout(200) }), { code: 'R_INTERRUPTED' })
  t.is((await r.eval('nobs(fit)')).value, '[1] 4')
})

forBothWays('a data.table comes out as a data frame', async (t, r) => {
  await r.eval('dt <- data.table::data.table(k = 1:2, when = as.Date("2026-01-01"))')
  t.deepEqual((await r.get('dt')).rows[1], { k: 2, when: '2026-01-01' })
})

forBothWays("View() shows the packages' own kinds of table", async (t, r) => {
  const { stdout } = await r.eval('View(dplyr::as_tibble(iris)); View(data.table::as.data.table(iris))')
  t.is(stdout.match(/150 rows, 5 columns; the first 10 rows.*\n +Sepal.Length/g).length, 2)
})

forBothWays("fread's large integers are bigints, and go back as they came", async (t, r) => {
  await r.eval('dt <- data.table::fread(text = "id\\n3000000001\\n-1\\nNA")')
  const dt = await r.get('dt')
  t.deepEqual(dt.rows, [{ id: 3000000001n }, { id: -1n }, { id: null }])
  await r.set('copy', dt)
  t.is((await r.eval('as.character(copy$id)')).value, '[1] "3000000001" "-1"         NA          ')
})

forBothWays('R computes with a bigint as an integer, without library(bit64)', async (t, r) => {
  const onWarning = t.fail
  t.is(await r.call('sum', [[2n ** 53n, 1n]], { unbox: true, onWarning }), 2n ** 53n + 1n)
  await r.restart()
  await r.set('x', { id: -3000000001n }, { onWarning })
  t.is((await r.eval('format(x$id)')).value, '[1] "-3000000001"')
})

forBothWays("the columns of data.table, vctrs and bit don't show their storage", async (t, r) => {
  await r.eval(`
    d <- tibble::tibble(
      day = data.table::as.IDate("2026-12-31"), time = data.table::as.ITime("12:34:56"),
      some = vctrs::list_of("a"), pair = vctrs::new_rcrd(list(n = 1L, d = 2L), class = "ratio"))
    packed <- data.frame(a = 1:40); packed$flag <- bit::as.bit(rep(TRUE, 40))`)
  const [{ pair, ...rest }] = (await r.get('d')).rows
  t.deepEqual([rest, pair.classes[0]], [{ day: '2026-12-31', time: '12:34:56', some: ['a'] }, 'ratio'])
  const packed = await r.get('packed')
  t.throws(() => packed.rows, { instanceOf: TypeError, message: /"flag"/ })
})
