import { existsSync } from 'node:fs'
import { setImmediate } from 'node:timers/promises'

import { loadNative, text } from '../helpers/checkpoints.js'
import { useFakeClock } from '../helpers/clock.js'
import { startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

/** Declares a test that uses a package, and then checks it in a fork, after a rollback, and in a copy of that copy. */
function inCopies(title, setUp, check) {
  test(title, async (t) => {
    const { r, scratch } = await startOwn(t)
    await r.eval(setUp)
    const checkpoint = await r.checkpoint()
    t.is(checkpoint.kind, 'fork')
    const fork = await r.fork()
    t.teardown(() => fork.close())
    await check(t, fork, scratch)
    await check(t, r, scratch)
    t.deepEqual(await r.rollback(checkpoint), { lost: [] })
    const again = await r.checkpoint()
    await check(t, r, scratch)
    await r.rollback(again)
    await check(t, r, scratch)
    // An exit that hangs would be ended by a signal.
    for (const session of [fork, r]) t.like(await t.throwsAsync(session.eval('quit()')), { data: { status: 0 } })
  })
}

inCopies(
  'data.table keeps its threads, and what it changed in place goes back',
  'library(data.table); setDTthreads(2); threads <- getDTthreads(); dt <- data.table(a = rep(1:1000, 1000)); setorder(dt, a)',
  async (t, r) => {
    t.is(await text(r, 'getDTthreads() == threads, names(dt), dt[, .N, by = a][1, N]'), 'TRUE a 1000')
    await r.eval('dt[, b := a]')
  },
)

inCopies(
  'later runs its callbacks while R is idle',
  'later::later(function() NULL, 0); later::later(function() NULL, 600)',
  async (t, r, scratch) => {
    const name = `called-${r.pid}`
    await r.eval(`later::later(function() later::later(function() file.create("${name}"), 0.05), 0.05)`)
    t.true(await waitFor(() => scratch.has('work', name)))
  },
)

inCopies("cli's progress bars move", 'library(cli); options(cli.progress_show_after = 0)', async (t, r) => {
  const ticks =
    'count <- 0; while (count < 2) { if (`__cli_update_due`) { count <- count + 1; cli_tick_reset() }; Sys.sleep(0.01) }'
  t.is((await r.eval(`${ticks}; count`)).value, '[1] 2')
})

inCopies(
  'readr reads, lazily too',
  'library(readr); write_csv(data.frame(a = 1:1e5), "a.csv"); lazy <- read_csv("a.csv", lazy = TRUE, show_col_types = FALSE)',
  async (t, r) =>
    t.is(
      await text(r, 'max(lazy$a), nrow(read_csv("a.csv", num_threads = 2, show_col_types = FALSE))'),
      '1e+05 100000',
    ),
)

inCopies(
  'compiled code goes back, with its state',
  'Rcpp::cppFunction("int count() { static int n = 0; return ++n; }"); count()',
  async (t, r) => t.is(await text(r, 'count()'), '2'),
)

inCopies(
  'Python goes back, with its state',
  'reticulate::use_python("/usr/bin/python3", required = TRUE); reticulate::py_run_string("n = 1")',
  async (t, r) => t.is(await text(r, 'reticulate::py_run_string("n += 1")$n'), '2'),
)

inCopies('ggplot2 draws', 'library(ggplot2); p <- ggplot(mtcars, aes(wt, mpg)) + geom_point(); p', async (t, r) =>
  t.is((await r.eval('p + theme_bw(base_family = "serif")')).plots.length, 1),
)

test("a database on disk and processx's child are lost, and a database in memory goes back", async (t) => {
  const { r } = await startOwn(t)
  await r.eval(`library(DBI); disk <- dbConnect(RSQLite::SQLite(), "a.db")
    memory <- dbConnect(RSQLite::SQLite(), ":memory:")
    for (db in list(memory, disk)) dbWriteTable(db, "t", data.frame(a = 1))
    child <- processx::process$new("sleep", "300", stdout = "|")`)
  const checkpoint = await r.checkpoint()
  const fork = await r.fork()
  await t.throwsAsync(fork.eval('dbExecute(disk, "insert into t values (9)")'), { message: /disk I\/O error/ })
  await fork.close()
  t.is(await text(r, 'child$is_alive()'), 'TRUE')
  await r.eval('for (db in list(memory, disk)) dbExecute(db, "insert into t values (2)")')

  t.regex((await r.rollback(checkpoint)).lost.join('\n'), /a\.db, which was open.*socket.*child process sleep/s)
  await t.throwsAsync(r.eval('dbReadTable(disk, "t")'), { message: /disk I\/O error/ })
  t.is(await text(r, 'child$is_alive(), dbReadTable(memory, "t")$a'), 'FALSE 1')
  t.is(await text(r, 'dbReadTable(dbConnect(RSQLite::SQLite(), "a.db"), "t")$a'), '1 2')
})

test('with a JVM, a checkpoint is an image', async (t) => {
  const { r } = await startOwn(t)
  await r.eval(
    'library(rJava); .jinit(); s <- .jnew("java/lang/String", "abc"); dt <- data.table::data.table(a = 1); x <- 1',
  )
  const checkpoint = await r.checkpoint()
  t.is(checkpoint.kind, 'image')
  await r.eval('x <- 2')
  t.deepEqual(await r.rollback(checkpoint), { lost: ['the external pointer or connection in `s`'] })
  const { stdout, warnings } = await r.eval(
    '.jinit(); data.table::set(dt, j = "b", value = 2); cat(x, .jnew("java/lang/String", "abc")$length(), dt$b)',
  )
  t.deepEqual([stdout, warnings], ['1 3 2', []])
})

test("a fork leaves its parent's transaction alone", async (t) => {
  const { r } = await startOwn(t)
  await r.eval(`db <- DBI::dbConnect(RSQLite::SQLite(), "a.db"); DBI::dbExecute(db, "create table t (x)")
    DBI::dbBegin(db); DBI::dbExecute(db, "insert into t values (1)")`)
  const fork = await r.fork()
  t.true(fork.lost.includes('the external pointer or connection in `db`'))
  await fork.eval('try(DBI::dbRollback(db)); try(DBI::dbDisconnect(db))')
  await fork.close()
  t.is(await text(r, 'dir(), DBI::dbCommit(db), nrow(DBI::dbReadTable(db, "t"))'), 'a.db a.db-journal TRUE 1')
})

test('data.tables anywhere in an image can still gain columns in place', async (t) => {
  const { r, scratch } = await startOwn(t)
  await r.eval(`library(data.table); top <- data.table(a = 1); held <- list(1, inner = list(data.table(a = 1)))
    box <- new.env(); box$self <- box; box$table <- data.table(a = 1); grow <- function(table) set(table, j = "b", value = 2)`)
  await r.save(scratch.path('work.arf'))
  const { r: restored } = await startOwn(t, { restore: scratch.path('work.arf') })
  await restored.eval('grow(top); grow(held$inner[[1]]); grow(box$table)')
  t.is(await text(restored, 'top$b, held$inner[[1]]$b, box$table$b'), '2 2 2')
})

test('what Python wrote before a rollback is in its file', async (t) => {
  const { r } = await startOwn(t)
  const checkpoint = await r.checkpoint()
  await r.eval('reticulate::use_python("/usr/bin/python3", required = TRUE)')
  await r.eval(`reticulate::py_run_string("log = open('log', 'w'); log.write('kept')")`)
  await r.rollback(checkpoint)
  t.is(await text(r, 'readLines("log", warn = FALSE)'), 'kept')
})

for (const [how, runaway] of [
  ['obeys', 'repeat {}'],
  ['ignores', '.Call("spin")'],
]) {
  test(`with recovery, there is a way out of an idle callback that ${how} interrupts`, async (t) => {
    // The idle checkpoint is held back until the callback has begun, so that the callback is certain to be in its way.
    const clock = useFakeClock()
    t.teardown(clock.restore)
    const { r, scratch } = await startOwn(t, { recover: true })
    await loadNative(r, scratch)
    await r.eval(`x <- 1; later::later(function() { file.create("stuck"); ${runaway} }, 0.01)`)
    await waitFor(() => existsSync(scratch.path('work/stuck')))
    await clock.advance(1000, setImmediate)
    clock.restore()
    await t.throwsAsync(r.eval('x <- 2', { timeout: 10 }), { code: 'TIMEOUT' })
    if (how === 'ignores') await r.undo()
    t.is(await text(r, 'get0("x")'), how === 'ignores' ? '' : '1')
  })
}
