import { execSync } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, readFileSync } from 'node:fs'
import { setImmediate } from 'node:timers/promises'

import { capture } from 'arf/subprocess'

import { makeTimersOverdue } from '../helpers/clock.js'
import { Client, rHomeArgs, startUnrestricted } from '../helpers/headless.js'
import { freeze } from '../helpers/processes.js'
import { arfBin, Scratch } from '../helpers/scratch.js'
import { forBothWays, startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

/** Keeps Node from its event loop until the file exists and then for `ms` more, so that timers are overdue. */
function block(ms, path) {
  const sleep = (time) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, time)
  while (path && !existsSync(path)) sleep(10)
  sleep(ms)
}

test('a result that arrived while Node was busy is no timeout', async (t) => {
  const { r, scratch } = await startOwn(t)
  await r.eval(`dyn.load("${scratch.compileNative()}")`)
  const running = r.eval('x <- 1; .Call("when_idle", quote(file.create("answered"))); x', { timeout: 20 })
  block(40, scratch.path('work/answered'))
  t.is((await running).value, '[1] 1')
})

test("nor is a subprocess's", async (t) => {
  const scratch = new Scratch(t)
  const running = capture(['sh', '-c', 'echo $PPID > guard.tmp; mv guard.tmp guard; echo out'], {
    timeout: 20,
    cwd: scratch.cwd,
  })
  block(40, scratch.path('work/guard'))
  // The guard stays a zombie until this process has read its last report.
  execSync('until ps -o stat= -p $(cat guard) | grep -q Z; do sleep 0.01; done', { cwd: scratch.cwd })
  t.is((await running).output.toString(), 'out\n')
})

forBothWays(
  'an interrupt that R obeyed while Node was busy is reported as obeyed',
  async (t, r, { scratch, isConnected }) => {
    await r.eval(`dyn.load("${scratch.compileNative()}")`)
    const abort = new AbortController()
    const whenStopped = '.Call("when_idle", quote(file.create("answered")))'
    const running = r.eval(`tryCatch({ file.create("asleep"); Sys.sleep(100) }, finally = ${whenStopped})`, {
      signal: abort.signal,
    })
    await waitFor(() => scratch.has('work/asleep'))
    // From here Node runs its timers before it reads anything.
    await setImmediate()
    t.true(makeTimersOverdue(() => abort.abort()) > 0)
    // A connected session can't even send its interrupt until Node is free again.
    block(2, isConnected ? undefined : scratch.path('work/answered'))
    await t.throwsAsync(running, { code: 'R_INTERRUPTED', message: 'The evaluation was interrupted' })
  },
)

for (const mebibytes of [8.1, 8.3, 20]) {
  test(`"not run" is true when ${mebibytes} MiB of idle output are unread`, async (t) => {
    const scratch = new Scratch(t)
    const args = [arfBin, 'headless', '--json', '--ipc-eval-unrestricted', ...rHomeArgs]
    const child = scratch.spawn(process.execPath, args)
    const r = new Client(scratch, JSON.parse(await waitFor(() => child.out.includes('\n') && child.out)), child)
    child.stdout.pause()
    await r.loadNative()
    const flood = `file.create("flooding"); for (i in 1:${Math.round(mebibytes * 1024)}) cat(strrep("x", 1024))`
    await r.evaluate(`.Call("when_idle", quote({ ${flood} }))`)
    await waitFor(() => scratch.has('work/flooding'))

    const { error } = await r.rpc('evaluate', { code: 'file.create("f")', timeout_ms: 700 })
    child.stdout.resume()
    t.is(await r.value('file.exists("f")'), error?.data.started === false ? '[1] FALSE' : '[1] TRUE')
  })
}

test('a request that a stopped R has not answered for is not said to be unrun', async (t) => {
  const { r } = await startOwn(t)
  await freeze(r.pid)
  const error = await t.throwsAsync(r.eval('1', { timeout: 0 }), { code: 'TIMEOUT', message: /may still run/ })
  process.kill(r.pid, 'SIGCONT')
  t.not(error.data.started, false)
  t.is((await r.eval('2')).value, '[1] 2')
})

test('code that kills R at once is never said to be unrun', async (t) => {
  const { r, scratch } = await startOwn(t, { recover: true })
  await r.eval('kill <- tools::pskill')
  for (let count = 1; count <= 20; count++) {
    const error = await t.throwsAsync(r.eval('cat("x", file = "f", append = TRUE); kill(Sys.getpid(), 9)'))
    t.like(error, { code: 'R_EXITED', data: { started: true } })
    t.is(readFileSync(scratch.path('work/f'), 'utf8').length, count)
  }
})

test('nor is a request whose beginning could not be heard', async (t) => {
  const { r, scratch } = await startOwn(t)
  await r.eval(`dyn.load("${scratch.compileNative()}")`)
  const scribble =
    'file.create("held"); while (!file.exists("go")) NULL; .Call("write_to", 4L, as.raw(c(0, 0, 0, 0, 99)))'
  await r.eval(`.Call("when_idle", quote({ ${scribble} }))`)
  await waitFor(() => scratch.has('work/held'))
  const running = r.eval('file.create("f")')
  await setImmediate()
  scratch.write('work/go', '')
  block(0, scratch.path('work/f'))
  t.not((await t.throwsAsync(running, { code: 'R_EXITED' })).data.started, false)
})

test("what a listener throws is the caller's own exception, and R lives on", async (t) => {
  const scratch = new Scratch(t)
  scratch.write('work/.Rprofile', 'cat("hello")\n')
  const script = `
    import { startSession } from '${import.meta.resolve('arf')}'
    process.on('uncaughtException', ({ message }) => console.log(message))
    const r = await startSession({ rHome: process.argv[1] || undefined, onIdleOutput() { throw new Error('mine') } })
    console.log((await r.eval('1')).value)`
  const child = scratch.spawn(process.execPath, [
    '--input-type=module',
    '-e',
    script,
    process.env.ARF_TEST_R_HOME ?? '',
  ])
  await once(child, 'close')
  t.is(child.out, 'mine\n[1] 1\n')
})

test('R that scribbles on its channel is ended, with the cause', async (t) => {
  const { r, scratch } = await startOwn(t)
  await r.eval(`dyn.load("${scratch.compileNative()}")`)
  await t.throwsAsync(r.eval('.Call("write_to", 4L, as.raw(c(0, 0, 0, 0, 99))); Sys.sleep(60)'), {
    code: 'R_EXITED',
    message: /corrupting its channel.*unknown kind 99/,
  })
})

test('no path that R names is removed or read', async (t) => {
  const r = await startUnrestricted(t)
  await r.loadNative()
  const kept = r.scratch.write('home/kept/file', 'secret')
  await r.evaluate(`.Call("write_to", 6L, c(charToRaw(dirname("${kept}")), as.raw(0)))`)

  // The helper's own name for the image's file is forged.
  const forge = `helpers <- environment(getOption("device")); helpers$basename <- function(path) "../../home/kept/file"`
  const { plots } = await r.evaluate(`${forge}; plot(1)`, { details: true })
  t.is(plots[0].path, `${await r.text('tempdir()')}/file`)
  t.is(Buffer.from(plots[0].data, 'base64').subarray(1, 4).toString(), 'PNG')

  await r.result('shutdown')
  await r.child.done
  t.true(existsSync(kept))
})
