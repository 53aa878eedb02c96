import { readdirSync, readFileSync } from 'node:fs'

import { connect } from 'arf'

import { checkpointsBeside, loadNative, text } from '../helpers/checkpoints.js'
import { startHeadless, startUnrestricted } from '../helpers/headless.js'
import { isAlive, waitUntilGone } from '../helpers/processes.js'
import { forBothWays, startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const STATE = `x, e$n, getOption("mine"), Sys.getenv("MINE"), basename(getwd()), "tools" %in% .packages(), tempdir(), runif(1)`

forBothWays('everything in R goes back, as often as is wanted, and files do not', async (t, r, { scratch }) => {
  await r.eval('x <- 1; e <- new.env(); e$n <- 1; options(mine = 1); Sys.setenv(MINE = 1); set.seed(1)')
  const checkpoint = await r.checkpoint()
  t.is(checkpoint.kind, 'fork')
  const before = await text(r, STATE)
  for (const round of [1, 2]) {
    await r.eval(`x <- 2; y <- 1; e$n <- 2; options(mine = 2); Sys.setenv(MINE = 2); library(tools)
      cat(${round}, file = "written"); setwd("..")`)
    t.deepEqual(await r.rollback(checkpoint), { lost: [] })
    t.is(await text(r, STATE), before)
    t.is(await text(r, 'ls()'), 'e x')
    t.is(readFileSync(scratch.path('work/written'), 'utf8'), `${round}`)
  }
})

forBothWays('any checkpoint can be reached from any other, until it is released', async (t, r) => {
  const checkpoints = []
  for (const n of [0, 1, 2]) checkpoints.push((await r.eval(`x <- ${n}`), await r.checkpoint()))
  for (const n of [0, 2, 1]) {
    // The second call is made before the first has finished.
    const [, value] = await Promise.all([r.rollback(checkpoints[n]), text(r, 'x')])
    t.is(value, `${n}`)
  }
  await checkpoints[0].release()
  await checkpoints[0].release()
  await t.throwsAsync(r.rollback(checkpoints[0]), { code: 'NO_CHECKPOINT', message: new RegExp(checkpoints[0].id) })
  await t.throwsAsync(r.rollback(undefined), { code: 'INVALID_PARAMS' })
  t.is(await text(r, 'x'), '1')
})

forBothWays('the open plot goes back, and earlier plots keep their files', async (t, r) => {
  const [expected] = (await r.eval('plot(1:3, main = "kept"); abline(h = 2)')).plots
  await r.eval('plot(1:3, main = "kept")')
  const checkpoint = await r.checkpoint()
  const { plots } = await r.eval('abline(v = 2); plot(9); plot(8)')
  t.deepEqual(await r.rollback(checkpoint), { lost: [] })
  t.deepEqual((await r.eval('abline(h = 2); plot(7, family = "serif")')).plots[0].data, expected.data)
  for (const { path, data } of plots) t.deepEqual(readFileSync(path), data)
})

forBothWays('a copy takes interrupts, prompts and forks, and runs .Last', async (t, r, { scratch }) => {
  await r.eval('.Last <- function() cat("once", file = "last", append = TRUE)')
  await r.rollback(await r.checkpoint())
  t.false(scratch.has('work/last'))
  await t.throwsAsync(r.eval('system("sleep 60")', { timeout: 100 }), { code: 'TIMEOUT' })
  t.is((await r.eval('readline()', { onInput: () => 'yes' })).value, '[1] "yes"')
  t.is(await text(r, 'unlist(parallel::mclapply(1:2, sqrt, mc.cores = 2))[1]'), '1')
  await t.throwsAsync(r.eval('quit(status = 3)'), { code: 'R_EXITED', message: /status 3/ })
  t.is(readFileSync(scratch.path('work/last'), 'utf8'), 'once')
})

forBothWays('an atomic call goes back if it fails, times out or is interrupted', async (t, r, { scratch }) => {
  const atomic = true
  await r.eval('x <- 1', { atomic })
  t.like(await t.throwsAsync(r.eval('x <- 2; cat("ran"); stop("no")', { atomic })), {
    code: 'R_ERROR',
    message: 'no',
    stdout: 'ran',
    rolledBack: true,
  })
  const abort = new AbortController()
  const interrupted = r.eval('x <- 3; cat("asleep"); Sys.sleep(60)', {
    atomic,
    signal: abort.signal,
    onOutput: () => abort.abort(),
  })
  t.like(await t.throwsAsync(interrupted), { code: 'R_INTERRUPTED', rolledBack: true })
  await t.throwsAsync(r.eval('x <- 4; Sys.sleep(60)', { atomic, timeout: 200 }), { code: 'TIMEOUT' })
  await loadNative(r, scratch)
  t.like(await t.throwsAsync(r.eval('x <- 5; .Call("segfault")', { atomic })), { code: 'R_EXITED', rolledBack: true })
  t.like(await t.throwsAsync(r.eval('x <- )', { atomic })), { rolledBack: false })

  const [, value] = await Promise.allSettled([r.eval('x <- 6; stop()', { atomic }), text(r, 'x')])
  t.is(value.value, '1')
  const pid = Number(await text(r, 'Sys.getpid()'))
  await waitFor(() => checkpointsBeside(pid).length === 0)
})

test('a checkpoint brings back an R that has crashed, or that ignores interrupts', async (t) => {
  const { r, scratch } = await startOwn(t)
  await loadNative(r, scratch)
  await r.eval('x <- 1; cat("kept", file = path <- tempfile())')
  const checkpoint = await r.checkpoint()
  t.like(await t.throwsAsync(r.eval('.Call("segfault")')), { code: 'R_EXITED', rolledBack: false })
  await t.throwsAsync(r.eval('1'), { code: 'R_EXITED' })
  await r.rollback(checkpoint)
  t.is(await text(r, 'x, readLines(path, warn = FALSE)'), '1 kept')

  const stuck = r.pid
  const abort = new AbortController()
  const spinning = r.eval('suspendInterrupts({ cat("spinning"); .Call("spin") })', {
    signal: abort.signal,
    onOutput: () => abort.abort(),
  })
  t.like(await t.throwsAsync(spinning), { data: { running: true } })
  await r.rollback(checkpoint)
  t.deepEqual([await text(r, 'x'), isAlive(stuck)], ['1', false])
})

test('checkpoints are bounded, go with their session, and are killed ahead of R', async (t) => {
  const { r, scratch } = await startOwn(t)
  const all = []
  while (all.length < 64) all.push(await r.checkpoint())
  await t.throwsAsync(r.checkpoint(), { code: 'NO_CHECKPOINT', message: /at most 64/ })
  const pids = checkpointsBeside(r.pid)
  const scoreOf = (pid) => Number(readFileSync(`/proc/${pid}/oom_score_adj`))
  const usual = scoreOf(r.pid)
  t.deepEqual([pids.length, scoreOf(pids[0])], [64, 1000])

  await r.rollback(all[0])
  t.is(scoreOf(r.pid), usual)
  for (const pid of pids) process.kill(pid, 'SIGKILL')
  await waitUntilGone(...pids)
  await t.throwsAsync(r.rollback(all[1]), { code: 'NO_CHECKPOINT', message: /killed/ })
  await all[1].release()
  await r.checkpoint()
  const last = [r.pid, ...checkpointsBeside(r.pid)]
  await r.close()
  t.deepEqual([last.filter(isAlive), readdirSync(scratch.path('tmp'))], [[], []])
})

test('over the socket a rollback is in history, and other clients can tell', async (t) => {
  const server = await startUnrestricted(t)
  const { scratch } = server
  const other = await connect({ socket: server.socket })
  await server.evaluate('x <- 1')
  const { id, kind } = (await scratch.arf(['ipc', 'checkpoint'])).json
  await other.eval('x <- 2')
  const { json } = await scratch.arf(['ipc', 'rollback', id])
  t.deepEqual([kind, json.lost], ['fork', []])
  t.not(json.started_at, server.info.started_at)
  t.is((await server.result('session')).started_at, json.started_at)
  t.is((await scratch.arf(['ipc', 'list'])).json.sessions[0].started_at, json.started_at)

  await t.throwsAsync(other.eval('x <- 3'), { code: 'R_EXITED', message: /gone back.*not run/ })
  t.is(await text(other, 'x'), '1')
  t.is((await server.result('history', { grep: 'rollback' })).entries[0].command, `# rollback to checkpoint "${id}"`)

  // A request that was queued behind someone else's rollback was meant for the old workspace too.
  const busy = await server.occupy()
  const rollback = await server.enqueue('rollback', {})
  const behind = await server.enqueue('evaluate', { code: 'x <- 4', if_started_at: json.started_at })
  await busy.release()
  await rollback.reply
  t.like((await behind.reply).error, { code: -32010, data: { started: false } })

  t.like((await scratch.arf(['ipc', 'eval', '--atomic', 'x <- 5; stop("no")'])).json, {
    error: 'no',
    rolled_back: true,
  })
  t.deepEqual((await scratch.arf(['ipc', 'checkpoint', '--release', id])).json, { released: true })
  t.is((await scratch.arf(['ipc', 'rollback'])).error.code, 'NO_CHECKPOINT')
  await t.throwsAsync(other.fork(), { code: 'INVALID_PARAMS', message: /your own/ })
})

test('a restricted session takes a checkpoint, and a rollback since it is visible', async (t) => {
  const server = await startHeadless(t)
  const { id } = await server.result('checkpoint')
  t.deepEqual((await server.result('rollback', { checkpoint: id })).lost, [])
})

test('a checkpoint is released only after a rollback to it that was asked for first', async (t) => {
  const { r } = await startOwn(t)
  const checkpoint = await r.checkpoint()
  await Promise.all([r.eval('x <- 1'), r.rollback(checkpoint), checkpoint.release()])
  t.is(await text(r, 'exists("x")'), 'FALSE')
})
