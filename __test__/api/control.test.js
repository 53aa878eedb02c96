import { RError } from 'arf'

import { startUnrestricted } from '../helpers/headless.js'
import { forBothWays, startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

/** Options that abort the call as soon as it prints. */
function abortOnOutput() {
  const controller = new AbortController()
  return { signal: controller.signal, onOutput: () => controller.abort('enough') }
}

forBothWays('a signal, a timeout and interrupt() each stop R and keep the workspace', async (t, r) => {
  const aborted = await t.throwsAsync(r.eval('x <- 1; cat("begun"); repeat {}', abortOnOutput()), {
    instanceOf: RError,
    code: 'R_INTERRUPTED',
  })
  t.like(aborted, { stdout: 'begun', cause: 'enough', outputs: [{ text: 'begun' }] })
  await t.throwsAsync(r.eval('Sys.sleep(600)', { timeout: 100 }), { instanceOf: RError, code: 'TIMEOUT' })

  const running = t.throwsAsync(r.eval('repeat {}'), { code: 'R_INTERRUPTED' })
  t.true(await r.interrupt())
  await running
  t.false(await r.interrupt())
  t.is((await r.eval('x')).value, '[1] 1')
})

forBothWays('a queued call is dropped, and the running one goes on', async (t, r, { scratch }) => {
  const running = r.eval('while (!file.exists("go")) Sys.sleep(0.01); "done"')
  await t.throwsAsync(r.eval('a <- 1', { timeout: 20 }), { code: 'TIMEOUT' })
  await t.throwsAsync(r.set('b', 1, { signal: AbortSignal.timeout(20) }), { code: 'R_INTERRUPTED' })
  await t.throwsAsync(r.eval('c <- 1', { signal: AbortSignal.abort() }), { code: 'R_INTERRUPTED' })
  scratch.write('work/go', '')
  t.deepEqual([(await running).value, await r.objects()], ['[1] "done"', []])
})

forBothWays(
  'a call that waits behind an atomic one is dropped on time, and the rest keep their order',
  async (t, r, { scratch }) => {
    const running = r.eval('while (!file.exists("go")) Sys.sleep(0.01); order <- "first"', { atomic: true })
    const timedOut = r.eval('a <- 1', { timeout: 50 })
    const aborted = r.set('b', 1, { signal: AbortSignal.timeout(50) })
    const last = r.eval('cat(order, ls())')
    const errors = await Promise.all([timedOut, aborted].map((call) => t.throwsAsync(call)))
    t.like(errors, [
      { code: 'TIMEOUT', data: { timeout_ms: 50, started: false } },
      { code: 'R_INTERRUPTED', data: { started: false } },
    ])
    scratch.write('work/go', '')
    await running
    t.is((await last).stdout, 'first order')
  },
)

test('the time that a request has waited in its client counts towards its timeout', async (t) => {
  const server = await startUnrestricted(t)
  const params = { code: 'Sys.sleep(600)', timeout_ms: 600_000, waited_ms: 599_950, interrupt_on_timeout: true }
  t.like((await server.rpc('evaluate', params)).error, { data: { timeout_ms: 600_000 } })
})

forBothWays('when R ignores the interrupt the caller hears so, and restart works', async (t, r) => {
  const error = await t.throwsAsync(r.eval('x <- 1; suspendInterrupts({ cat("stuck"); repeat {} })', abortOnOutput()), {
    code: 'R_INTERRUPTED',
  })
  t.like(error.data, { running: true })
  await r.restart()
  t.is((await r.eval('exists("x")')).value, '[1] FALSE')
})

forBothWays("R's exit has a code of its own", async (t, r) => {
  const error = await t.throwsAsync(r.eval('cat("bye"); quit(status = 4)'), { instanceOf: RError, code: 'R_EXITED' })
  t.like(error, { stdout: 'bye', data: { status: 4 } })
})

forBothWays('close stops pending calls, and refuses later ones', async (t, r) => {
  const pending = Promise.allSettled([r.eval('repeat {}'), r.eval('1')])
  await r[Symbol.asyncDispose]()
  t.deepEqual(
    (await pending).map(({ reason }) => reason.code),
    ['R_INTERRUPTED', 'R_INTERRUPTED'],
  )
  await t.throwsAsync(r.eval('1'), { code: 'R_EXITED', message: /closed/ })
})

forBothWays('output streams while the code runs', async (t, r, { scratch }) => {
  const seen = []
  const onOutput = (output) => seen.push(output) && scratch.write('work/seen', '')
  await r.eval('cat("first"); while (!file.exists("seen")) Sys.sleep(0.01); message("second")', { onOutput })
  t.deepEqual(seen, [
    { type: 'stdout', text: 'first' },
    { type: 'stderr', text: 'second\n' },
  ])
})

forBothWays('a slow listener holds R back, and gets one piece at a time', async (t, r, { scratch }) => {
  const code = 'for (i in 1:400) { cat(strrep("x", 1e5)); file.create(paste0("wrote-", i)) }'
  let [open, received, busy] = [false, 0, false]
  const onOutput = async ({ text }) => {
    t.false(busy)
    busy = true
    await waitFor(() => open)
    received += text.length
    busy = false
  }
  await t.throwsAsync(r.eval(code, { onOutput: () => new Promise(() => {}), timeout: 1000 }), { code: 'TIMEOUT' })
  t.false(scratch.has('work/wrote-200'))

  const result = r.eval(code, { onOutput })
  await waitFor(() => busy)
  open = true
  await result
  t.is(received, 4e7)
})

forBothWays('a stuck listener holds R no longer than its call lasts', async (t, r) => {
  const code = 'suspendInterrupts({ for (i in 1:400) cat(strrep("x", 1e5)); done <- TRUE })'
  const stop = new AbortController()
  const onOutput = () => new Promise(() => stop.abort())
  await t.throwsAsync(r.eval(code, { onOutput, signal: stop.signal }), { code: 'R_INTERRUPTED' })
  t.is((await r.eval('done', { timeout: 30_000 })).value, '[1] TRUE')
})

forBothWays("a listener's failure interrupts R, and is the call's", async (t, r) => {
  await t.throwsAsync(r.eval('cat("x"); repeat {}', { onOutput: () => JSON.parse('{') }), { instanceOf: SyntaxError })
  await t.throwsAsync(r.eval('readline()', { onInput: () => JSON.parse('{') }), { instanceOf: SyntaxError })
  t.is((await r.eval('1')).value, '[1] 1')
})

forBothWays('onInput answers readline(), menu() and browser()', async (t, r) => {
  const prompts = []
  const answering = (...answers) => ({ onInput: async (prompt) => prompts.push(prompt) && answers.shift() })
  t.is((await r.eval('readline("name? ")', answering('é語\nspare'))).value, '[1] "é語"')
  t.is((await r.eval('menu(c("a", "b"))', answering('2'))).value, '[1] 2')
  const browsed = await r.eval(
    'f <- function(n) { browser(); n }; f(1)',
    answering('nope', `n <- nchar("${'語'.repeat(3000)}")`, 'c'),
  )
  t.is(browsed.value, '[1] 3000')
  t.regex(browsed.stderr, /'nope' not found/)
  t.deepEqual(prompts.slice(0, 3), [
    { text: 'name? ', isCode: false },
    { text: 'Selection: ', isCode: false },
    { text: 'Browse[1]> ', isCode: true },
  ])

  await t.throwsAsync(r.eval('readline("who? ")', answering(null)), { code: 'R_ERROR', message: /who\?/ })
  t.like(await r.eval('f(1); 2', answering('nope', 'Q')), { value: null })
  for (const code of ['readline()', 'f(1)'])
    await t.throwsAsync(r.eval(code, { onInput: () => new Promise(() => {}), timeout: 200 }), {
      code: 'TIMEOUT',
      message: /was interrupted/,
    })
  t.like(await r.eval('sys.nframe()'), { value: '[1] 0', stdout: '', stderr: '' })
})

test("R's callbacks run though calls come with no pause", async (t) => {
  const { r, scratch } = await startOwn(t)
  await r.eval(`dyn.load("${scratch.compileNative()}"); done <- FALSE`)
  for (let count = 0; count < 2000; count++) await r.eval('1')
  await r.eval('.Call("when_idle", quote(done <- TRUE))')
  let calls = 1
  while ((await r.eval('done')).value !== '[1] TRUE' && calls < 100_000) calls++
  t.true(calls < 100_000)
})
