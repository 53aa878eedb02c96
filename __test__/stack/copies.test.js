import { once } from 'node:events'
import { existsSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'

import { stepAndRest, text } from '../helpers/checkpoints.js'
import { inCopies } from '../helpers/in-copies.js'
import { startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

/** A query that happens to be slow would print its progress. */
const QUIET = 'options(duckdb.progress_display = FALSE)'
const CONNECT = `{ ${QUIET}; DBI::dbConnect(duckdb::duckdb(), "a.duckdb") }`
const count = (connection, table = 't') => `nrow(DBI::dbGetQuery(${connection}, "from ${table}"))`

for (const sandbox of [false, true]) {
  inCopies(
    `arrow, DuckDB in memory, V8, fs, curl and nanonext work in copies${sandbox ? ', in the sandbox' : ''}`,
    `${QUIET}
    arrow::write_dataset(mtcars, "cars", partitioning = "cyl"); dataset <- arrow::open_dataset("cars")
    table <- arrow::arrow_table(mtcars); heavy <- function(data) nrow(dplyr::collect(dplyr::filter(data, wt > 3)))
    heavy(dataset); db <- DBI::dbConnect(duckdb::duckdb()); DBI::dbExecute(db, "create table t as from range(1000000)")
    js <- V8::v8(); js$eval("var n = 1"); fs::dir_ls(); writeLines("fetched", "page")
    handle <- curl::new_handle(); fetch <- function() curl::curl_fetch_memory(paste0("file://", getwd(), "/page"), handle)
    fetch(); ends <- list(nanonext::socket("pair", listen = "inproc://a"), nanonext::socket("pair", dial = "inproc://a"))`,
    async (t, r) => {
      const { stdout } = await r.eval(`invisible(nanonext::send(ends[[1]], "sent", block = TRUE))
        cat(heavy(dataset), heavy(table), DBI::dbExecute(db, "delete from t where range % 4 = 0"), js$eval("++n"),
          length(fs::dir_ls("cars")), length(fetch()$content), nanonext::recv(ends[[2]], block = TRUE))`)
      t.is(stdout, '20 20 250000 2 3 8 sent')
    },
    { sandbox },
  )
}

test("mirai's results go back, and its daemons are lost but can be started again", async (t) => {
  const { r } = await startOwn(t)
  await r.eval('library(mirai); daemons(1); done <- call_mirai(mirai(1 + 1))')
  const checkpoint = await r.checkpoint()
  t.is(checkpoint.kind, 'fork')
  const fork = await r.fork()
  t.is(await text(fork, 'done$data, mirai(3)[]'), '2 3')
  await fork.close()
  t.is(await text(r, 'mirai(4)[], info()[["connections"]]'), '4 1')
  const { lost } = await r.rollback(checkpoint)
  t.deepEqual(
    lost.filter((entry) => !entry.startsWith('the child process')),
    ["mirai's daemons, which `daemons()` starts again"],
  )
  t.is(await text(r, 'done$data, { daemons(1); mirai(5)[] }'), '2 5')
})

test("an undo keeps a result of mirai's that arrived while R was idle", async (t) => {
  const { r, scratch } = await startOwn(t, { recover: true })
  const [go, done] = [scratch.path('go'), scratch.path('done')]
  // Asking R whether the result has arrived would cause a new checkpoint. The second task shows only that the result was
  // sent, so this is repeated if the step has overtaken it.
  const keepsResult = async () => {
    await r.eval(`unlink(c("${go}", "${done}")); library(mirai); daemons(1)`)
    await stepAndRest(
      r,
      `task <- mirai({ while (!file.exists("${go}")) Sys.sleep(0.01); 42 }); after <- mirai(file.create("${done}"))`,
    )
    writeFileSync(go, '')
    await waitFor(() => existsSync(done))
    await r.eval('x <- 1')
    await r.undo()
    return (await text(r, 'task[]')) === '42'
  }
  t.true(await waitFor(keepsResult))
})

test('a connection that curl only keeps for reuse is not lost, and a request under way is', async (t) => {
  const server = createServer({ keepAliveTimeout: 0 }, (request, reply) => {
    if (request.url === '/') return reply.end('whole')
    reply.write('part\n')
  }).listen(0, '127.0.0.1')
  t.teardown(() => server.close().closeAllConnections())
  await once(server, 'listening')
  const address = `127.0.0.1:${server.address().port}`
  const { r } = await startOwn(t)
  const lost = async () => (await r.rollback(await r.checkpoint())).lost
  await r.eval(`Sys.setenv(no_proxy = "*"); url <- "http://${address}/"`)
  const both = `rawToChar(curl::curl_fetch_memory(url)$content),
    httr2::resp_body_string(httr2::req_perform(httr2::request(url)))`
  for (let round = 0; round < 2; round++) {
    t.is(await text(r, both), 'whole whole')
    t.deepEqual(await lost(), [])
  }

  await r.eval('stream <- curl::curl(paste0(url, "stream")); open(stream, "r", blocking = FALSE)')
  t.deepEqual(await lost(), [`the connection http://${address}/stream (curl)`])
  await t.throwsAsync(r.eval('readLines(stream)'), { message: /was lost/ })

  await r.eval(`close(stream); pool <- curl::new_pool(); has_begun <- FALSE
    curl::curl_fetch_multi(paste0(url, "pool"), pool = pool, data = function(...) has_begun <<- TRUE)
    while (!has_begun) curl::multi_run(0.01, pool = pool)`)
  t.deepEqual(await lost(), [`a package's connection to ${address}`])
})

test("nor is one that curl keeps to the sandbox's proxy", async (t) => {
  const { r } = await startOwn(t, { sandbox: true })
  t.is(await text(r, 'curl::curl_fetch_memory("http://refused.invalid")$status_code'), '403')
  t.deepEqual((await r.rollback(await r.checkpoint())).lost, [])
})

test('going back works even if the internals of duckdb and RSQLite have changed', async (t) => {
  const { r, scratch } = await startOwn(t)
  await r.eval(`db <- ${CONNECT}; lite <- DBI::dbConnect(RSQLite::SQLite(), "a.db"); x <- 1
    assignInNamespace("duckdb_connection", function(other_arguments) NULL, "duckdb")
    assignInNamespace("connection_release", function(...) stop("changed"), "RSQLite")`)
  const checkpoint = await r.checkpoint()
  await r.eval('x <- 2')
  t.deepEqual((await r.rollback(checkpoint)).lost, [
    `the connection to the database ${scratch.path('work/a.duckdb')}, which could not be closed; restart R to use it`,
    `the file ${scratch.path('work/a.db')}, which was open for writing`,
  ])
  t.is(await text(r, 'x'), '1')
})

test('a checkpoint does not end the wait of later_fd()', async (t) => {
  const { r } = await startOwn(t)
  await r.eval(`socket <- nanonext::socket("pull"); fired <- FALSE
    later::later_fd(function(ready) fired <<- TRUE, readfds = nanonext::opt(socket, "recv-fd")); Sys.sleep(0.1)`)
  const checkpoint = await r.checkpoint()
  t.is(await text(r, '{ later::run_now(0.2); fired }'), 'FALSE')
  await r.rollback(checkpoint)
  t.is(await text(r, '{ later::run_now(0.2); fired }'), 'FALSE')
})

for (const [state, last] of [
  ['with a log', 'NULL'],
  ['with no log', 'DBI::dbExecute(db, "checkpoint")'],
  ['in a transaction', 'DBI::dbExecute(db, "checkpoint; begin; insert into t values (9)")'],
]) {
  test(`a DuckDB file ${state} is never written by a copy, and a new connection sees what it holds`, async (t) => {
    const { r, scratch } = await startOwn(t)
    await r.eval(`db <- ${CONNECT}; DBI::dbExecute(db, "create table t as from range(3)"); ${last}`)
    const checkpoint = await r.checkpoint()
    t.is(checkpoint.kind, 'fork')
    const misuse = `for (sql in c("commit", "insert into t values (7)", "checkpoint")) try(DBI::dbExecute(db, sql))`
    const fork = await r.fork()
    await fork.eval(misuse)
    await t.throwsAsync(fork.eval(count('db')), { code: 'R_ERROR' })
    await t.throwsAsync(fork.eval(CONNECT), { message: /lock/ })
    await fork.eval('rm(db); gc()')
    await fork.close()
    await r.eval('try(DBI::dbExecute(db, "rollback")); DBI::dbExecute(db, "insert into t values (3)")')

    t.deepEqual((await r.rollback(checkpoint)).lost, [
      `the connection to the database ${scratch.path('work/a.duckdb')}`,
    ])
    await r.eval(`new <- ${CONNECT}; DBI::dbExecute(new, "insert into t values (4)"); ${misuse}`)
    await r.eval('rm(db); gc(); tools::pskill(Sys.getpid(), tools::SIGKILL)').catch(() => {})
    await r.restart()
    t.is(await text(r, `sort(DBI::dbReadTable(${CONNECT}, "t")$range)`), '0 1 2 3 4')
  })
}

test('a file that is attached to a DuckDB in memory is detached, in a copy of a branch too', async (t) => {
  const { r: parent } = await startOwn(t)
  await parent.eval(QUIET)
  await parent.eval('db <- DBI::dbConnect(duckdb::duckdb()); DBI::dbExecute(db, "create table t as from range(2)")')
  const r = await parent.fork()
  t.teardown(() => r.close())
  const attach = `DBI::dbExecute(db, "attach 'a.duckdb'")`
  await r.eval(`${attach}; DBI::dbExecute(db, "create table a.t as from range(3)")`)
  const checkpoint = await r.checkpoint()
  await r.eval('DBI::dbExecute(db, "insert into a.t values (3)")')
  await r.rollback(checkpoint)
  await t.throwsAsync(r.eval(count('db', 'a.t')), { message: /does not exist/ })
  await r.eval(attach)
  t.is(await text(r, `${count('db')}, ${count('db', 'a.t')}`), '2 4')
})
