import { readFileSync } from 'node:fs'

import { runToEnd, runUntilOutput, startMcp, WAIT_FOR_GO } from '../helpers/mcp.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const LONG = `cat("x", file = "log", append = TRUE); ${WAIT_FOR_GO}; cat("finished\\n")`

/** Cancels the call once `isReady` holds. */
async function cancel(t, { client, run }, code, isReady, reason) {
  const controller = new AbortController()
  const cancelled = t.throwsAsync(run(code, { signal: controller.signal }))
  await client.ping()
  await waitFor(isReady)
  controller.abort(reason)
  await cancelled
  await client.ping()
}

test("a wait_ms past the server's limit is cut to it", async (t) => {
  const { call, run, scratch, tools } = await startMcp(t, ['--wait', '200'])
  t.regex(tools[0].inputSchema.properties.wait_ms.description, /At most 200\b/)
  t.like(await call('r_eval', { code: LONG, wait_ms: 3_600_000 }), { status: 'running' })
  scratch.write('work/go', '')
  t.like(await runToEnd(run, ''), { status: 'done', output: 'finished\n' })
})

test("the client's timeout stops neither running code nor queued code", async (t) => {
  const { call, run, scratch } = await startMcp(t)
  for (const code of [LONG, '', 'cat("next\\n")', ''])
    await t.throwsAsync(call('r_eval', { code, wait_ms: 600_000 }, { timeout: 200 }), { message: /timed out/ })
  scratch.write('work/go', '')
  t.like(await run(''), { status: 'done', output: 'finished\nnext\n', dropped: [] })
})

test('code that is tried again after a timeout runs once', async (t) => {
  const mcp = await startMcp(t)
  const log = () => readFileSync(mcp.scratch.path('work/log'), 'utf8')
  for (const reason of [new DOMException('The operation was aborted', 'TimeoutError'), 'context deadline exceeded'])
    await cancel(t, mcp, LONG, () => mcp.scratch.has('work/log'), reason)
  mcp.scratch.write('work/go', '')
  const reply = await mcp.run(LONG)
  t.like(reply, { status: 'done', output: 'finished\n' })
  t.regex(reply.text, /It was not run again/)
  t.is(log(), 'x')
  await mcp.run(LONG)
  t.is(log(), 'xx')
})

test('a timeout after an answer leaves the code running, and the answer is not then run as code', async (t) => {
  const { run, scratch } = await startMcp(t)
  await run(`who <- readline(); ${WAIT_FOR_GO}; who`)
  await t.throwsAsync(run('Ada', { timeout: 200 }), { message: /timed out/ })
  scratch.write('work/go', '')
  t.like(await run('Ada'), { status: 'done', output: '[1] "Ada"\n' })
})

test('cancelling a call that only waits stops nothing', async (t) => {
  const mcp = await startMcp(t)
  for (const code of [LONG, 'cat("next\\n")']) await mcp.call('r_eval', { code, wait_ms: 0 })
  await cancel(t, mcp, '', () => mcp.scratch.has('work/log'))
  mcp.scratch.write('work/go', '')
  t.like(await mcp.run(''), { status: 'done', output: 'finished\nnext\n' })
})

test('a cancellation with no reason interrupts the code that the call sent', async (t) => {
  const { transport, run, scratch } = await startMcp(t)
  const send = (message) => transport.send({ jsonrpc: '2.0', ...message })
  await send({ id: 'mine', method: 'tools/call', params: { name: 'r_eval', arguments: { code: LONG } } })
  await waitFor(() => scratch.has('work/log'))
  await send({ method: 'notifications/cancelled', params: { requestId: 'mine' } })
  t.like(await runToEnd(run, ''), { status: 'interrupted' })
})

test('stopping a call that answered a prompt interrupts the code', async (t) => {
  const mcp = await startMcp(t)
  await mcp.run(`readline(); ${LONG}`)
  await cancel(t, mcp, 'yes', () => mcp.scratch.has('work/log'), 'AbortError: user-cancel')
  t.like(await mcp.run(''), { status: 'interrupted' })
})

test('a look that times out at the debugger leaves the code there', async (t) => {
  const { run, call } = await startMcp(t)
  await runUntilOutput(run, 'f <- function() { browser(); "finished" }; f()')
  await t.throwsAsync(call('r_help', { query: 'linear model fit' }, { timeout: 20 }), { message: /timed out/ })
  t.like(await runToEnd(run, 'c'), { status: 'done', output: '[1] "finished"\n' })
})
