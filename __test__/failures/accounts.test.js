// What is said of the workspace where two features meet.
import { existsSync } from 'node:fs'

import { connect } from 'arf'

import { checkpointsBeside, forceImages, loadNative, text } from '../helpers/checkpoints.js'
import { startUnrestricted } from '../helpers/headless.js'
import { runToEnd, runUntilOutput, startMcp } from '../helpers/mcp.js'
import { waitUntilGone } from '../helpers/processes.js'
import { Scratch } from '../helpers/scratch.js'
import { forBothWays, startOwn } from '../helpers/sessions.js'
import { openShared } from '../helpers/terminal.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const KILL = 'tools::pskill(Sys.getpid(), tools::SIGKILL)'

for (const [kind, ending, code] of [
  ['an error', 'stop("halfway")', 'R_ERROR'],
  ['an interrupt', '{ cat("now"); Sys.sleep(600) }', 'R_INTERRUPTED'],
]) {
  forBothWays(
    `after ${kind}, an atomic call whose checkpoint was killed says that it could not go back`,
    async (t, r) => {
      const pid = Number(await text(r, 'Sys.getpid()'))
      const abort = new AbortController()
      const onInput = async () => {
        const checkpoints = checkpointsBeside(pid)
        for (const checkpoint of checkpoints) process.kill(checkpoint, 'SIGKILL')
        await waitUntilGone(...checkpoints)
        return ''
      }
      const options = {
        atomic: true,
        onInput,
        signal: abort.signal,
        onOutput: ({ text }) => text === 'now' && abort.abort(),
      }
      const error = await t.throwsAsync(r.eval(`x <- 2; invisible(readline()); ${ending}`, options), {
        code,
        message: /could not go back, so it has the changes that the code made: its checkpoint has been killed/,
      })
      t.like(error, { workspace: 'kept', rolledBack: false })
      t.is(await text(r, 'x'), '2')
    },
  )
}

test('r_interrupt says that the workspace went back when R had to be killed', async (t) => {
  const { run, call, scratch } = await startMcp(t, ['--wait', '600000'])
  await runToEnd(run, `dyn.load("${scratch.compileNative()}")`)
  const running = run('x <- 1; suspendInterrupts({ file.create("stuck"); .Call("spin") })')
  await waitFor(() => scratch.has('work/stuck'))
  const interrupted = await call('r_interrupt')
  t.like(interrupted, { status: 'recovered' })
  t.like(await running, { status: 'recovered', error: { code: 'R_INTERRUPTED', workspace: 'rolledBack' } })
  t.is((await runToEnd(run, 'exists("x")')).output, '[1] FALSE\n')

  await runUntilOutput(
    (code) => call('r_eval', { code, wait_ms: 50 }),
    'x <- 1; suspendInterrupts({ cat("stuck\\n"); .Call("spin") })',
  )
  const own = await call('r_interrupt')
  t.like(own, { status: 'recovered' })
  t.regex(own.text, /ignored the interrupt.*back as it was before this request/)
})

test("a model that is attached hears what the person's :undo undid", async (t) => {
  const { person, agent } = await openShared(t)
  await person.enter(':ipc send-policy allow')
  const { run } = await startMcp(t, ['--socket', agent.socket], agent.scratch)
  await runToEnd(run, 'x <- 1')
  await runToEnd(run, 'x <- 2')
  await person.enter(':undo')
  const { status, text: reply } = await runToEnd(run, 'x <- x + 10')
  t.is(status, 'recovered')
  t.regex(reply, /The person at the console used undo, which undid `x <- 2`\..*This request was not run/)
  t.notRegex(reply, /exited|crashed/)
  t.regex((await runToEnd(run, 'x')).output, /\[1\] 1\n/)
})

test('a client that missed a rollback and a restart hears that the workspace was replaced', async (t) => {
  const server = await startUnrestricted(t, ['--recover'])
  const r = await connect({ socket: server.socket })
  await r.eval('x <- 1')
  await server.result('restart')
  await server.evaluate('y <- 1')
  await server.result('undo')
  t.like(await t.throwsAsync(r.eval('x')), { code: 'R_EXITED', workspace: 'replaced', data: { started: false } })
})

test('a crash that follows a timeout is reported to the next request', async (t) => {
  const server = await startUnrestricted(t, ['--recover'])
  const code = `x <- 1; while (!file.exists("go")) Sys.sleep(0.01); ${KILL}`
  await waitFor(async () => (await server.rpc('evaluate', { code, timeout_ms: 300 })).error.data.started)
  server.scratch.write('work/go', '')
  await waitFor(() => server.child.err.includes('The workspace is back'))
  t.like((await server.rpc('evaluate', { code: 'x' })).error.data, {
    workspace: 'rolledBack',
    started: false,
    undone: [code],
  })
})

test('a look that kills R at a prompt hears of the recovery, and is not said to be unrun', async (t) => {
  const { r, scratch } = await startOwn(t, { recover: true })
  await loadNative(r, scratch)
  await r.eval(`delayedAssign("bomb", ${KILL})`)
  let looking
  const onInput = () => new Promise(() => (looking = t.throwsAsync(r.inspect('bomb'))))
  t.like(await t.throwsAsync(r.eval('readline()', { onInput })), { code: 'R_EXITED', workspace: 'rolledBack' })
  t.like(await looking, { code: 'R_EXITED', workspace: 'rolledBack', data: { started: true } })
})

test('an idle callback that never ends holds up neither a finished call nor a rollback', async (t) => {
  const { r, scratch } = await startOwn(t, { recover: true })
  const checkpoint = await r.checkpoint()
  await forceImages(r, scratch)
  t.is((await r.eval('.Call("when_idle", quote(repeat {})); x <- 1; x')).value, '[1] 1')
  await t.throwsAsync(r.undo({ steps: 9 }), { code: 'NO_CHECKPOINT' })
  await r.rollback(checkpoint)
  t.is(await text(r, 'exists("x")'), 'FALSE')
})

test('once R is gone, no call is told of an earlier recovery', async (t) => {
  const { r } = await startOwn(t, { recover: true })
  const folder = await text(r, 'tempdir()')
  process.kill(r.pid, 'SIGKILL')
  await waitFor(async () => (await r.transcript()).entries.some(({ by }) => by === 'arf'))
  const { pid } = r
  const all = [...checkpointsBeside(pid), pid]
  for (const each of all) process.kill(each, 'SIGKILL')
  await waitFor(() => !existsSync(folder))
  t.like(await t.throwsAsync(r.eval('x')), { code: 'R_EXITED', workspace: 'gone' })
})

test('a fork that fails to start leaves its parent as it was', async (t) => {
  const { r, scratch } = await startOwn(t)
  await forceImages(r, scratch)
  await r.eval('unlink(getwd(), recursive = TRUE); setwd(tempdir())')
  t.like(await t.throwsAsync(r.fork()), { code: 'STARTUP_FAILED', workspace: 'kept' })
  t.is(await text(r, '1'), '1')
})

test('closing ends the workspace of a session of your own, and keeps a connected one', async (t) => {
  const own = (await startOwn(t)).r
  const connected = await connect({ socket: (await startUnrestricted(t)).socket })
  for (const [r, workspace] of [
    [own, 'gone'],
    [connected, 'kept'],
  ]) {
    const pending = [r.eval('repeat {}'), r.eval('1')].map((call) => t.throwsAsync(call))
    await r.close()
    for (const error of await Promise.all([...pending, t.throwsAsync(r.eval('2'))])) t.is(error.workspace, workspace)
  }
})

test("the original protocol's replies gain no keys", async (t) => {
  const server = await startUnrestricted(t)
  t.deepEqual(Object.keys(await server.evaluate('stop()')), ['stdout', 'stderr', 'value', 'error'])
  t.deepEqual(Object.keys((await server.rpc('evaluate', { code: '(' })).error), ['code', 'message'])
})

test('NODE_DEBUG logs each change of state, and no code', async (t) => {
  const server = await startUnrestricted(t, ['--recover'], { env: { NODE_DEBUG: 'arf*' } })
  await server.rpc('evaluate', { code: `private_name <- 1; ${KILL}` })
  const states = (area) =>
    [...server.child.err.matchAll(new RegExp(`^ARF:${area} \\d+: (?:.*\\): )?(\\w+)`, 'gm'))].map((m) => m[1])
  await waitFor(() => states('REQUEST').includes('settled'))
  t.deepEqual(states('REQUEST').slice(0, 6), ['queued', 'preparing', 'sent', 'begun', 'completed', 'settled'])
  t.deepEqual(states('SCHEDULER').slice(0, 2), ['running', 'recovering'])
  t.deepEqual(states('LIFECYCLE'), ['serving', 'replacing', 'serving'])
  t.notRegex(server.child.err, /private_name/)
})

test('NODE_DEBUG logs the jobs and checkpoints of arf mcp, and no code, output or error message', async (t) => {
  const scratch = new Scratch(t)
  scratch.env.NODE_DEBUG = 'arf*'
  const mcp = await startMcp(t, [], scratch)
  let log = ''
  mcp.transport.stderr.on('data', (bytes) => (log += bytes))
  await runToEnd(mcp.run, 'cat("private_output"); stop("private_error")')
  t.true((await mcp.call('r_inspect', { name: 'private_name' })).isError)
  await runToEnd(mcp.run, '1')
  await waitFor(
    () => log.includes('job 2: done'),
    () => log,
  )
  t.deepEqual(log.match(/(?<=job 1: )\w+/g), ['queued', 'running', 'error'])
  t.regex(log, /ARF:CHECKPOINT \d+: forked process \d+/)
  t.notRegex(log, /private_/)
})
