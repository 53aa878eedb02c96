import { readFileSync } from 'node:fs'

import { startUnrestricted } from '../helpers/headless.js'
import { post } from '../helpers/rpc.js'
import { arfBin, root, Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const linesOf = (text) =>
  text
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line))

test('--stream prints lines as they come, and the result last', async (t) => {
  const { scratch } = await startUnrestricted(t)
  const client = scratch.spawn(process.execPath, [
    arfBin,
    'ipc',
    'eval',
    '--stream',
    'message("a"); while (!file.exists("go")) Sys.sleep(0.01); 1',
  ])
  await waitFor(() => client.out.includes('\n'))
  scratch.write('work/go', '')
  const lines = linesOf((await client.done).stdout)
  t.deepEqual(
    [lines[0], lines.at(-1)],
    [
      { type: 'stderr', text: 'a\n' },
      { type: 'result', stdout: '', stderr: 'a\n', value: '[1] 1', error: null, truncated: false },
    ],
  )
})

test('--details adds plots, warnings and the condition', async (t) => {
  const { scratch } = await startUnrestricted(t)
  const { json } = await scratch.arf([
    'ipc',
    'eval',
    '--details',
    'plot(1); warning("w"); f <- function() stop("e"); f()',
  ])
  t.like(json, {
    error: 'e',
    warnings: ['w'],
    condition: { call: 'f()', traceback: ['f()', 'stop("e")'] },
    outputs: [{ type: 'plot', index: 0 }, { type: 'stderr' }],
  })
  t.is(json.plots[0].data, readFileSync(json.plots[0].path, 'base64'))
})

test('a stream works on a connection that is kept alive', async (t) => {
  const r = await startUnrestricted(t)
  const body = JSON.stringify({ jsonrpc: '2.0', id: 7, method: 'evaluate', params: { code: 'cat("a")', stream: true } })
  const lines = linesOf(await post(r.socket, body, { headers: { connection: 'keep-alive' } }))
  t.like(lines, [
    { method: 'output', params: { type: 'stdout', text: 'a' } },
    { id: 7, result: { stdout: 'a' } },
  ])
})

test('a client that leaves at a prompt does not hang R', async (t) => {
  const r = await startUnrestricted(t)
  const { socket } = await r.enqueue('evaluate', { code: 'readline()', stream: ['prompt'] })
  socket.destroy()
  t.is(await r.value('1'), '[1] 1')
})

test('objects on the wire can be plain JSON, and bad ones are refused', async (t) => {
  const r = await startUnrestricted(t)
  await r.result('set', {
    name: 'x',
    value: { type: 'integer', values: [1, null], attributes: { names: { type: 'character', values: ['a', 'b'] } } },
  })
  t.is(await r.value('identical(x, c(a = 1L, b = NA))'), '[1] TRUE')
  for (const value of [
    undefined,
    1,
    { type: 'closure', values: [] },
    { type: 'double', base64: 'AAAA' },
    { type: 'raw', base64: 'A*A*' },
    { type: 'integer', values: ['1'] },
  ]) {
    t.like((await r.rpc('set', { name: 'x', value })).error, { code: -32602 }, JSON.stringify(value))
  }
})

test('the Python example runs', async (t) => {
  const r = await startUnrestricted(t)
  const { stdout, stderr } = await r.scratch.run('python3', [`${root}/examples/client.py`, r.socket])
  t.deepEqual([stdout, stderr], ['step 1\nstep 2\nstep 3\nsquares: [1.0, 4.0, 9.0]\n', ''])
})

test('the CI example passes on good data, and fails on bad', async (t) => {
  const scratch = new Scratch(t)
  const run = (csv) => scratch.run(process.execPath, [`${root}/examples/ci-job.js`, scratch.write('data.csv', csv)])
  t.like(await run('x,y\n1,2.1\n2,3.9\n3,6.2\n'), { code: 0, stdout: 'R squared: 0.995\nWrote fit.png\n' })
  t.true(scratch.has('work/fit.png'))
  const failed = await run('x\n1\n')
  t.is(failed.code, 1)
  t.regex(failed.stderr, /'y' not found.*lm\(/s)
})
