import { startUnrestricted } from '../helpers/headless.js'
import { isAlive } from '../helpers/processes.js'
import { isWindows } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const runaways = [
  'repeat {}',
  'Sys.sleep(600)',
  'repeat cat("x\\n")',
  'system("sleep 600")',
  'system("sleep 600", intern = TRUE)',
  'system("sleep 600", timeout = 600)',
  'repeat system("sleep 600")',
  // A signal to R's group doesn't end these. The worker finds them in /proc, which only Linux has.
  ...(process.platform === 'linux'
    ? ['readLines(pipe("sleep 600"))', 'system("trap \'\' INT; sleep 600")', 'repeat system("true", timeout = 600)']
    : []),
  'tryCatch(Sys.sleep(600), interrupt = function(i) NULL)',
  'parallel::mclapply(1:2, function(i) Sys.sleep(600), mc.cores = 2)',
]

for (const code of runaways) {
  test(`an interrupt stops ${code} and keeps the workspace`, async (t) => {
    const r = await startUnrestricted(t)
    await r.evaluate('kept <- 1')
    const sleep = isWindows ? `${JSON.stringify(process.execPath).slice(1, -1)} -e setTimeout(Date,6e5)` : 'sleep 600'
    const { reply } = await r.begin(`${code.replace('sleep 600', sleep)} }; { kept <- 2`)
    t.deepEqual(await r.result('interrupt'), { interrupted: true })
    t.like((await reply).error, { code: -32011 })
    t.deepEqual(await r.evaluate('kept'), { stdout: '', stderr: '', value: '[1] 1', error: null })
  })
}

test('an interrupted request reports its output, and cleans up', async (t) => {
  const r = await startUnrestricted(t)
  await r.evaluate('f <- function() { on.exit(cat("cleaned")); cat("so far;"); file.create("in"); Sys.sleep(600) }')
  const reply = r.rpc('evaluate', { code: 'f()' })
  await waitFor(() => r.scratch.has('work/in'))
  await r.result('interrupt')
  t.deepEqual((await reply).error.data, {
    workspace: 'kept',
    started: true,
    running: false,
    stdout: 'so far;cleaned',
    stderr: '',
  })
})

test('an interrupt that R obeys spares background jobs', async (t) => {
  const r = await startUnrestricted(t)
  const job = Number(await r.text('parallel::mcparallel(Sys.sleep(600))$pid'))
  const { reply } = await r.begin('repeat {}')
  await r.result('interrupt')
  await reply
  t.true(isAlive(job))
})

test('an interrupt while idle does nothing', async (t) => {
  const r = await startUnrestricted(t)
  t.deepEqual(await r.result('interrupt'), { interrupted: false })
  process.kill(await r.rPid(), 'SIGINT')
  t.is(await r.value('for (i in 1:1e5) i; "undisturbed"'), '[1] "undisturbed"')
})

test('a late interrupt never hits the next request', async (t) => {
  const r = await startUnrestricted(t)
  for (let round = 0; round < 200; round++) {
    const [racing, { interrupted }] = await Promise.all([
      r.rpc('evaluate', { code: `for (i in seq_len(${round * 50})) i` }),
      r.result('interrupt'),
    ])
    t.is(racing.error?.code, interrupted ? -32011 : undefined)
    t.deepEqual(await r.evaluate('Sys.sleep(0); 1'), { stdout: '', stderr: '', value: '[1] 1', error: null })
  }
})

test('a signal sent straight to R is an interrupt too', async (t) => {
  const r = await startUnrestricted(t)
  const pid = await r.rPid()
  const { reply } = await r.begin('repeat {}')
  process.kill(pid, 'SIGINT')
  t.like((await reply).error, { code: -32011 })
})

test('a request behind a stuck idle callback times out unrun, and can be freed', async (t) => {
  const r = await startUnrestricted(t)
  await r.loadNative()
  await r.evaluate('.Call("when_idle", quote({ file.create("stuck"); repeat {} }))')
  await waitFor(() => r.scratch.has('work/stuck'))
  t.like((await r.rpc('evaluate', { code: 'ran <- TRUE', timeout_ms: 50 })).error, {
    code: -32603,
    data: { started: false },
  })
  await r.result('interrupt')
  t.is(await r.value('exists("ran")'), '[1] FALSE')
  t.deepEqual((await r.result('history', { grep: 'ran <-' })).entries, [])
})

test('a runaway idle callback can be interrupted by itself', async (t) => {
  const r = await startUnrestricted(t)
  await r.loadNative()
  await r.evaluate('.Call("when_idle", quote({ file.create("stuck"); repeat {} }))')
  await waitFor(() => r.scratch.has('work/stuck'))
  await r.result('interrupt')
  t.is(await r.value('1'), '[1] 1')
})

test('a timeout interrupts on request', async (t) => {
  const { scratch } = await startUnrestricted(t)
  const args = ['ipc', 'eval', '--timeout', '50', '--interrupt-on-timeout', 'cat("begun"); repeat {}']
  // On a slow machine the timeout can come before the output.
  const error = await waitFor(async () => {
    const reply = await scratch.arf(args)
    return reply.error.data.stdout && reply.error
  })
  t.like(error, { code: 'INTERNAL_ERROR', data: { timeout_ms: 50, running: false, stdout: 'begun' } })
  t.is((await scratch.arf(['ipc', 'eval', '1'])).json.value, '[1] 1')
})
