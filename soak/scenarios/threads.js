// Checkpoints while threads are busy. Every result is checked, in the live R and in each copy. Under `.ci/stack` the threads
// are those of an analyst's packages, and otherwise the JVM's. Both also have the threads of `fixtures/threads.c`.
import assert from 'node:assert/strict'
import { readdirSync } from 'node:fs'

import { startSession } from 'arf'

import { loadThreads } from '../../__test__/helpers/threads.js'
import { mebibytes } from '../../bench/proc.js'

/** `begin()` leaves the packages' threads at work, and `finish(n)` checks that work. `n` counts the rounds of both. */
const STACK = `options(duckdb.progress_display = FALSE)
  arrow::write_dataset(data.frame(x = 1:4e4, part = 1:8), "data", partitioning = "part"); data <- arrow::open_dataset("data")
  db <- DBI::dbConnect(duckdb::duckdb()); DBI::dbExecute(db, "create table rounds (x int); create table t as from range(3e5::int)")
  js <- V8::v8(); js$eval("var n = 0")
  from <- nanonext::socket("push", listen = "inproc://a"); to <- nanonext::socket("pull", dial = "inproc://a")
  begin <- function() {
    reader <<- arrow::Scanner$create(data, projection = "x")$ToRecordBatchReader()
    received <<- lapply(1:20, function(i) nanonext::recv_aio(to))
    sent <<- lapply(1:20, function(i) nanonext::send_aio(from, i))
  }
  finish <- function(n) stopifnot(
    sum(as.vector(reader$read_table()$x)) == 800020000,
    sum(unlist(nanonext::collect_aio(received))) == 210,
    DBI::dbExecute(db, "insert into rounds select count(*) from t where range % 3 = 0") == 1,
    DBI::dbGetQuery(db, "select sum(x) from rounds")[[1]] == n * 1e5,
    js$eval("Array.from({ length: 1e4 }, (_, i) => ({ i })); ++n") == n)`
const JAVA = `library(rJava); .jinit(); list <- .jnew("java/util/ArrayList")
  pool <- .jnew("java/util/concurrent/ScheduledThreadPoolExecutor", 2L)
  pool$scheduleWithFixedDelay(.jnew("java/lang/Thread"), .jlong(0), .jlong(200), J("java/util/concurrent/TimeUnit")$MICROSECONDS)
  done <- function() .jcall(pool, "J", "getCompletedTaskCount")
  begin <- function() .jcall(list, "Z", "add", .jcast(.jnew("java/lang/String", strrep("x", 100))))
  finish <- function(n) {
    if (n %% 20 == 0) .jcall("java/lang/System", "V", "gc")
    before <- done(); while (done() <= before) Sys.sleep(0.001)
    stopifnot(.jcall(list, "I", "size") == n)
  }`
const MOST_CHECKPOINTS = 4
/** These allow for what comes and goes. A leak of one descriptor or mapping in each undo passes them, even in the short form. */
const MOST_GROWTH = { mebibytes: 10, descriptors: 0, threads: 2, mappings: 15, ownersDescriptors: 8 }

export async function threads(trial) {
  const { cwd, env } = trial.scratch
  const counts = { checkpoints: 0, wakes: 0 }
  for (const sandbox of [false, true]) {
    const r = await startSession({ rHome: process.env.ARF_TEST_R_HOME, cwd, env, sandbox })
    try {
      await r.eval(
        `${process.env.ARF_TEST_STACK ? STACK : JAVA}\n${loadThreads(trial.scratch)}; .C("start_threads"); begin()`,
      )
      await exercise(trial, r, counts)
    } finally {
      await r.close()
    }
  }
  return `${counts.checkpoints} checkpoints, ${counts.wakes} wakes`
}

/** Each undo starts from a checkpoint of the copy that the last one made, so whatever a copy leaks adds up. */
export async function undosAfterPlot(trial) {
  const { cwd, env } = trial.scratch
  const r = await startSession({ rHome: process.env.ARF_TEST_R_HOME, cwd, env, sandbox: true, recover: true })
  try {
    await r.eval('plot(1:10, main = "Text starts the threads of Pango")')
    const useAfter = async (count) => {
      for (let left = count; left > 0; left--) {
        assert.equal((await r.eval('plot(cars, main = "Undone")')).plots.length, 1)
        assert.deepEqual((await r.undo({ files: true })).lost, [])
        await r.eval('invisible(gc())')
      }
      return measureUse(r)
    }
    // The first undos fill the list of steps, and R's heap finds its size.
    const before = await useAfter(20)
    const undos = trial.isShort ? 20 : 1000
    const after = await useAfter(undos)
    const growth = Object.keys(MOST_GROWTH).map((name) => [name, Math.round(after[name] - before[name])])
    const summary = `over ${undos} undos, ${growth.map(([name, amount]) => `${name} grew by ${amount}`).join(', ')}`
    assert.ok(
      growth.every(([name, amount]) => amount <= MOST_GROWTH[name]),
      summary,
    )
    return summary
  } finally {
    await r.close()
  }
}

/** R counts for itself, since an idle checkpoint opens descriptors for a moment. */
async function measureUse(r) {
  const { stdout } = await r.eval(`cat(length(dir("/proc/self/fd")), length(dir("/proc/self/task")),
    length(readLines("/proc/self/maps")))`)
  const [descriptors, threads, mappings] = stdout.split(' ').map(Number)
  const ownersDescriptors = readdirSync('/proc/self/fd').length
  return { mebibytes: mebibytes(r.pid, 'RssAnon'), descriptors, threads, mappings, ownersDescriptors }
}

async function exercise(trial, r, counts) {
  const round = async (session, n) =>
    assert.equal(
      (await session.eval(`finish(${n}); cat(check()); invisible(begin())`, { timeout: 60_000 })).stdout,
      `${n}`,
    )
  const kept = []
  let n = 1
  for (let left = trial.isShort ? 20 : 1000; left > 0; left--) {
    const checkpoint = await r.checkpoint()
    assert.equal(checkpoint.kind, 'fork')
    counts.checkpoints++
    // The first stays, and so is woken many times over.
    if (kept.push({ checkpoint, n }) > MOST_CHECKPOINTS) await kept.splice(1, 1)[0].checkpoint.release()
    await round(r, n++)

    const choice = trial.random(6)
    if (choice < 2) {
      const earlier = trial.pick(kept)
      await r.rollback(earlier.checkpoint)
      n = earlier.n
      await round(r, n++)
    } else if (choice === 2) {
      const fork = await r.fork()
      await Promise.all([round(fork, n), round(r, n++)]).finally(() => fork.close())
    }
    if (choice <= 2) counts.wakes++
  }
}
