import { startUnrestricted } from '../helpers/headless.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

test('requests run in the order in which they came', async (t) => {
  const r = await startUnrestricted(t)
  await r.evaluate('seen <- NULL')
  const busy = await r.occupy()
  const queued = []
  for (const n of [1, 2, 3]) queued.push(await r.enqueue('evaluate', { code: `cat(seen <- c(seen, ${n}))` }))
  await busy.release()
  const replies = await Promise.all(queued.map(({ reply }) => reply))
  t.deepEqual(
    replies.map(({ result }) => result.stdout),
    ['1', '1 2', '1 2 3'],
  )
})

test('after a timeout the running code goes on, and its output goes to no one else', async (t) => {
  const r = await startUnrestricted(t)
  const code = 'while (!file.exists("go")) Sys.sleep(0.01); cat("late"); finished <- TRUE'
  // On a slow machine the timeout can come first, and then the code is safe to send again.
  const error = await waitFor(async () => {
    const reply = await r.rpc('evaluate', { code, timeout_ms: 50 })
    return reply.error.data.started && reply.error
  })
  t.like(error, { code: -32603, data: { timeout_ms: 50, running: true } })
  t.regex(error.message, /timed out/)
  r.scratch.write('work/go', '')
  t.like(await r.evaluate('finished'), { stdout: '', value: '[1] TRUE' })
})

test('a queued evaluation never runs once it has timed out or its client has left', async (t) => {
  const r = await startUnrestricted(t)
  const busy = await r.occupy()
  t.like((await r.rpc('evaluate', { code: 'timed_out <- 1', timeout_ms: 20 })).error, {
    code: -32603,
    data: { started: false },
  })
  for (const [method, code] of [
    ['evaluate', 'abandoned <- 1'],
    ['user_input', 'sent <- 1'],
  ]) {
    const { socket } = await r.enqueue(method, { code })
    socket.destroy()
  }
  await r.rpc('session')
  await busy.release()
  t.is(await r.text('ls()'), 'sent')
})

test('session answers while R is busy, with the same keys', async (t) => {
  const r = await startUnrestricted(t)
  const [idle, alsoIdle] = await Promise.all([r.result('session'), r.result('session')])
  t.like(idle, {
    pid: r.child.pid,
    r_unavailable_reason: null,
    r: { version: r.info.r_version, cwd: r.scratch.path('work') },
  })
  t.true(idle.r.attached_packages.includes('stats') && idle.r.loaded_namespaces.includes('base'))
  t.deepEqual(alsoIdle, idle)

  const busy = await r.occupy()
  t.deepEqual(await r.result('session'), {
    ...idle,
    r: null,
    r_unavailable_reason: 'R is busy evaluating another expression',
  })
  await busy.release()
  await r.evaluate('5')
  await r.result('session')
  t.is(await r.value('.Last.value'), '[1] 5')
})

test('a full queue refuses at once, and still takes an interrupt', async (t) => {
  const r = await startUnrestricted(t)
  await r.begin('repeat {}')
  const replies = []
  for (let count = 0; count < 1024; count++) replies.push((await r.enqueue('evaluate', { code: '1' })).reply)
  t.like((await r.rpc('evaluate', { code: '1' })).error, { code: -32013 })
  await r.result('interrupt')
  t.true((await Promise.all(replies)).every(({ result }) => result.value === '[1] 1'))
})
