import { existsSync, writeFileSync } from 'node:fs'
import { setImmediate } from 'node:timers/promises'

import { loadNative, stepAndRest, text } from '../helpers/checkpoints.js'
import { useFakeClock } from '../helpers/clock.js'
import { inCopies } from '../helpers/in-copies.js'
import { startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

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
  await t.throwsAsync(fork.eval('dbExecute(disk, "insert into t values (9)")'), { message: /closed connection/ })
  await fork.close()
  t.is(await text(r, 'child$is_alive()'), 'TRUE')
  await r.eval('for (db in list(memory, disk)) dbExecute(db, "insert into t values (2)")')

  t.regex(
    (await r.rollback(checkpoint)).lost.join('\n'),
    /^the connection to the database \S+a\.db\nthe child process sleep.*$/,
  )
  await t.throwsAsync(r.eval('dbReadTable(disk, "t")'), { message: /closed connection/ })
  t.is(await text(r, 'child$is_alive(), dbReadTable(memory, "t")$a'), 'FALSE 1')
  t.is(await text(r, 'dbReadTable(dbConnect(RSQLite::SQLite(), "a.db"), "t")$a'), '1 2')
})

for (const sandbox of [false, true]) {
  inCopies(
    `Java goes back, with its state${sandbox ? ', in the sandbox' : ''}`,
    'library(rJava); .jinit(); list <- .jnew("java/util/ArrayList"); list$add("a")',
    async (t, r) => t.is(await text(r, 'list$add("b"), J("java/lang/System")$gc(), list$size()'), 'TRUE 2'),
    { sandbox },
  )
}

inCopies(
  "RcppParallel's threads work",
  `RcppParallel::setThreadOptions(numThreads = 2)
  Rcpp::cppFunction(depends = "RcppParallel", includes = "#include <RcppParallel.h>", "int total() {
    std::atomic<int> sum(0); tbb::parallel_for(0, 100000, [&](int) { sum++; }); return sum; }"); total()`,
  async (t, r) => t.is(await text(r, 'total()'), '100000'),
)

test("httpuv's server serves on after a rollback, and a fork leaves it to its parent", async (t) => {
  const { r } = await startOwn(t)
  await r.eval(`x <- "before"; port <- httpuv::randomPort()
    serve <- function(port) httpuv::startServer("127.0.0.1", port, list(call = function(request) list(status = 200L, body = x)))
    server <- serve(port)`)
  const port = await text(r, 'port')
  const get = (at) =>
    waitFor(() =>
      fetch(`http://127.0.0.1:${at}`, { headers: { connection: 'close' } }).then(
        (reply) => reply.text(),
        () => false,
      ),
    )
  const checkpoint = await r.checkpoint()
  const fork = await r.fork()
  t.teardown(() => fork.close())
  t.deepEqual(fork.lost, [`the server on 127.0.0.1:${port}`])
  const forkPort = await text(fork, '{ x <- "fork"; server$stop(); serve(httpuv::randomPort())$getPort() }')
  await r.eval('x <- "after"')
  t.deepEqual([await get(port), await get(forkPort)], ['after', 'fork'])

  for (let round = 0; round < 2; round++) {
    t.deepEqual(await r.rollback(checkpoint), { lost: [] })
    t.is(await get(port), 'before')
  }
  // No checkpoint holds on to the port.
  await r.checkpoint()
  await r.eval('server$stop(); x <- "again"; while (inherits(try(serve(port), silent = TRUE), "try-error")) NULL')
  t.is(await get(port), 'again')
})

test('after a rollback, a new connection to a SQLite file in WAL mode works', async (t) => {
  const { r, scratch } = await startOwn(t)
  await r.eval(`library(DBI); connect <- function() dbConnect(RSQLite::SQLite(), "a.db"); db <- connect()
    dbGetQuery(db, "pragma journal_mode = wal"); dbWriteTable(db, "t", data.frame(a = 1))
    reader <- connect(); unfinished <- dbSendQuery(reader, "select * from t")`)
  const checkpoint = await r.checkpoint()
  t.is(checkpoint.kind, 'fork')
  const fork = await r.fork()
  await fork.eval('db <- connect(); dbExecute(db, "insert into t values (2)"); dbDisconnect(db)')
  await fork.close()
  await r.eval('dbExecute(db, "insert into t values (3)")')

  t.deepEqual((await r.rollback(checkpoint)).lost, [`the connection to the database ${scratch.path('work/a.db')}`])
  await r.eval('db <- connect(); dbExecute(db, "insert into t values (4)")')
  t.is(await text(r, 'dbReadTable(db, "t")$a, dbGetQuery(db, "pragma integrity_check")[[1]]'), '1 2 3 4 ok')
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

test('an undo keeps what an idle callback did after the checkpoint of the idle R', async (t) => {
  const { r, scratch } = await startOwn(t, { recover: true })
  const [go, done] = [scratch.path('go'), scratch.path('done')]
  await stepAndRest(
    r,
    `poll <- function() if (file.exists("${go}")) { x <<- 3; file.create("${done}") } else later::later(poll, 0.01)
    poll()`,
  )
  writeFileSync(go, '')
  await waitFor(() => existsSync(done))
  await r.eval('x <- 0')
  await r.undo()
  t.is(await text(r, 'x'), '3')
})
