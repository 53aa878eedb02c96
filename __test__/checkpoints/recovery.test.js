import { checkpointsBeside, loadNative, text } from '../helpers/checkpoints.js'
import { startUnrestricted } from '../helpers/headless.js'
import { runToEnd, startMcp } from '../helpers/mcp.js'
import { isAlive, parentOf, waitUntilGone } from '../helpers/processes.js'
import { startOwn } from '../helpers/sessions.js'
import { openConsole, openShared } from '../helpers/terminal.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const KILL = 'tools::pskill(Sys.getpid(), tools::SIGKILL)'

test('undo goes back over the last calls, and names them', async (t) => {
  const { r } = await startOwn(t, { recover: true })
  await t.throwsAsync(r.undo(), { code: 'NO_CHECKPOINT', message: /nothing to undo/ })
  for (let n = 1; n <= 10; n++) await r.eval(`x <- ${n}`)
  await t.throwsAsync(r.eval('x <- )'))
  await r.get('x')
  await r.objects()
  t.deepEqual(await r.undo(), { undone: ['x <- 10'], lost: [] })
  t.deepEqual((await r.undo({ steps: 2 })).undone, ['x <- 9', 'x <- 8'])
  await t.throwsAsync(r.undo({ steps: 6 }), { code: 'NO_CHECKPOINT', message: /last 5/ })
  await t.throwsAsync(r.undo({ steps: 0 }), { code: 'INVALID_PARAMS' })
  t.is(await r.get('x', { unbox: true }), 7)

  await r.eval('Sys.setenv(API_KEY = "sk-abcdef123456")')
  t.deepEqual((await r.undo()).undone, ['Sys.setenv(API_KEY = "REDACTED")'])
  // What marks this string as a secret comes after the place where the name of a step is cut.
  await r.eval(`${' '.repeat(1980)}"hunter2hunter2hunter2" -> password`)
  t.notRegex((await r.undo()).undone[0], /hunter2/)
  await r.restart()
  await t.throwsAsync(r.undo(), { code: 'NO_CHECKPOINT' })
  await t.throwsAsync((await startOwn(t)).r.undo(), { code: 'NO_CHECKPOINT', message: /recover/ })
})

for (const [code, cause] of [
  ['.Call("segfault")', 'R was killed by SIGSEGV'],
  [KILL, 'R was killed by SIGKILL'],
  ['.Call("exit_from_c")', 'R exited with status 7'],
]) {
  test(`the workspace comes back after ${code}, and queued calls are refused`, async (t) => {
    const { r, scratch } = await startOwn(t, { recover: true })
    await loadNative(r, scratch)
    await r.eval('x <- 1')
    const [fatal, queued] = await Promise.all([
      t.throwsAsync(r.eval(`x <- 2; ${code}`)),
      t.throwsAsync(r.eval('x <- 3')),
    ])
    t.like(fatal, { code: 'R_EXITED', rolledBack: true })
    t.is(
      fatal.message,
      `${cause}. The workspace is back as it was before this request. Any changes that the code made to files remain.`,
    )
    t.like(queued, { code: 'R_EXITED', data: { started: false } })
    t.is(await text(r, 'x'), '1')
  })
}

test('R that ignores an interrupt is killed, and the workspace comes back', async (t) => {
  const { r, scratch } = await startOwn(t, { recover: true })
  await loadNative(r, scratch)
  const stuck = r.pid
  const abort = new AbortController()
  const spinning = r.eval('x <- 1; suspendInterrupts({ cat("spinning"); .Call("spin") })', {
    signal: abort.signal,
    onOutput: () => abort.abort(),
  })
  const error = await t.throwsAsync(spinning, {
    code: 'R_INTERRUPTED',
    message: /ignored the interrupt.*back as it was/,
  })
  t.like(error, { rolledBack: true, stdout: 'spinning', data: { running: false } })
  t.deepEqual([await text(r, 'exists("x")'), isAlive(stuck)], ['FALSE', false])
})

test('quit() is no crash', async (t) => {
  const server = await startUnrestricted(t, ['--recover'])
  const checkpoints = checkpointsBeside(await server.rPid())
  t.like((await server.rpc('evaluate', { code: 'quit(status = 3)' })).error, {
    code: -32010,
    message: 'R exited with status 3, and its workspace is gone',
  })
  t.is((await server.child.done).code, 3)
  t.deepEqual([checkpoints.length > 0, checkpoints.filter(isAlive)], [true, []])
})

test('R that is killed between requests loses nothing, and the next request is told', async (t) => {
  const server = await startUnrestricted(t, ['--recover'])
  const pid = Number(await server.text('x <- Sys.getpid()'))
  // One checkpoint is from before the request, and the other of R at rest.
  await waitFor(() => checkpointsBeside(pid).length === 2)
  await server.result('session')
  process.kill(pid, 'SIGKILL')
  await waitFor(() => server.child.err.includes('R was killed by SIGKILL. The workspace is back'))
  t.like((await server.rpc('evaluate', { code: 'x <- 0' })).error, {
    code: -32010,
    data: { started: false, rolled_back: true, undone: [] },
  })
  t.is(await server.text('x'), `${pid}`)
  t.not((await server.result('session')).started_at, server.info.started_at)
  t.is(
    (await server.result('history', { grep: 'rollback' })).entries[0].command,
    '# rollback, since R was killed by SIGKILL',
  )
})

test('if the latest checkpoints are gone, the reply says how far back the workspace went', async (t) => {
  const { r } = await startOwn(t, { recover: true })
  await r.eval('x <- 1')
  const [oldest] = checkpointsBeside(r.pid).sort((a, b) => a - b)
  await r.eval('x <- 2')
  const guard = parentOf(r.pid)
  const others = `setdiff(scan("/proc/${guard}/task/${guard}/children", quiet = TRUE), c(${oldest}, Sys.getpid()))`
  const error = await t.throwsAsync(r.eval(`tools::pskill(${others}, tools::SIGKILL); ${KILL}`), {
    message: /before `x <- 1`/,
  })
  t.deepEqual([error.data.undone, await text(r, 'exists("x")')], [['x <- 2', 'x <- 1'], 'FALSE'])
})

test('the oldest checkpoints go when they hold too much memory', async (t) => {
  // Node would learn this from a container's limit.
  const { constrainedMemory } = process
  process.constrainedMemory = () => 1024 * 2 ** 20
  t.teardown(() => (process.constrainedMemory = constrainedMemory))
  const { r } = await startOwn(t, { recover: true })
  await r.eval('x <- numeric(1.25e7)')
  const [oldest] = checkpointsBeside(r.pid).sort((a, b) => a - b)
  for (let n = 1; n <= 5; n++) await r.eval(`x[] <- ${n}`)
  await waitUntilGone(oldest)
  await t.throwsAsync(r.undo({ steps: 6 }), { code: 'NO_CHECKPOINT', message: /make room in memory/ })
  await r.undo()
  t.is(await r.call('mean', [[4]], { unbox: true }), Number(await text(r, 'x[1]')))
})

test('arf mcp undoes code, and survives a crash', async (t) => {
  const { run, call } = await startMcp(t)
  await run('df <- mtcars')
  await run('df <- NULL')
  t.like(await call('r_undo'), {
    text: 'Undone: `df <- NULL`\nThe workspace is back as it was before that.\nNo file in the project had to be put back.',
    undone: ['df <- NULL'],
    isError: false,
  })
  t.like(await call('r_undo', { steps: 5 }), { isError: true, text: 'NO_CHECKPOINT: Only the last 1 can be undone' })

  const [fatal, queued] = await Promise.all([runToEnd(run, `rm(df); ${KILL}`), runToEnd(run, 'df <- 0')])
  t.like(fatal, { status: 'recovered', isError: true })
  t.regex(fatal.text, /SIGKILL. The workspace is back as it was before this request\.\n/)
  t.is(queued.status, 'dropped')
  t.is((await run('nrow(df)')).text, '[1] 32')

  const plain = await startMcp(t, ['--no-recover'])
  await plain.run('x <- 1')
  t.is((await plain.run(KILL)).status, 'exited')
  // The transcript is what the model has left to build the workspace again from.
  await plain.run('y <- 2')
  t.like((await plain.call('r_transcript')).entries, [
    { id: 1, command: 'x <- 1' },
    { id: 2, command: KILL, status: 'error' },
    { id: 3, command: 'y <- 2' },
  ])
})

test('the console undoes commands, and survives a crash', async (t) => {
  const person = await openConsole(t)
  await person.enter('x <- 1; plot(1)')
  await person.enter('x <- 2')
  t.is(await person.enter(':undo'), 'Undone: x <- 2\nFiles that R wrote stay as they are.')
  t.is(await person.enter(':redo'), 'Redone: x <- 2')
  t.is(await person.enter('x'), '[1] 2')
  await person.enter(':undo 2')
  t.regex(await person.enter(`x <- 3; ${KILL}`), /R was killed by SIGKILL. The workspace is back as it was before this/)
  t.is(await person.enter('abline(h = 1); x'), '[1] 1')
  t.regex(await person.enter(':undo many'), /^Error: give a number/)

  person.type('cat("asleep\\n"); Sys.sleep(60)\r')
  await person.sees(/\nasleep$/)
  person.type('\x03')
  t.is(await person.enter('system("test -t 0") + x'), '[1] 1')
  t.regex(await person.enter(':undo 2'), /^Undone: system.*\nUndone: cat/)
  person.type('q()\r')
  t.is((await person.exited).exitCode, 0)
})

test("at a console a rollback needs the person's approval, and a silent request can't be atomic", async (t) => {
  const { person, agent } = await openShared(t)
  await person.enter('x <- 1')
  const { id } = await agent.result('checkpoint')
  await person.enter('x <- 2')
  t.is((await agent.rpc('evaluate', { code: 'stop()', atomic: true })).error.code, -32006)
  const rollback = agent.result('rollback', { checkpoint: id })
  await person.sees(/# rollback to checkpoint.*any other key declines:$/s)
  person.type('y')
  await rollback
  t.is(await person.enter('x'), '[1] 1')
})
