import { once } from 'node:events'
import { Agent, request } from 'node:http'
import { connect } from 'node:net'
import { text } from 'node:stream/consumers'

import { startHeadless, startUnrestricted } from '../helpers/headless.js'
import { bodyOf, post, sendRaw } from '../helpers/rpc.js'
import { test } from '../helpers/test.js'

const evaluate = (code, id = 1) => JSON.stringify({ jsonrpc: '2.0', id, method: 'evaluate', params: { code } })
const http = (body, headers = '') =>
  `POST / HTTP/1.1\r\n${headers}Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`

test('bare JSON and HTTP both work, half-closed or not', async (t) => {
  const r = await startUnrestricted(t)
  for (const halfClose of [false, true]) {
    for (const bytes of [
      evaluate('1 + 1'),
      `\uFEFF ${evaluate('1 + 1')}\r\n`,
      http(evaluate('1 + 1'), 'Connection: close\r\n'),
    ]) {
      const response = await sendRaw(r.socket, bytes, { halfClose })
      t.regex(response, /^HTTP\/1.1 200 OK\r\nContent-Type: application\/json\r\n/)
      t.deepEqual(bodyOf(response), {
        jsonrpc: '2.0',
        id: 1,
        result: { stdout: '', stderr: '', value: '[1] 2', error: null },
      })
    }
  }
})

test('a connection is kept alive, and pipelined requests are answered in order', async (t) => {
  const r = await startUnrestricted(t)
  const agent = new Agent({ keepAlive: true })
  t.teardown(() => agent.destroy())
  const reused = []
  for (const code of ['1', '2']) {
    const sent = request({ socketPath: r.socket, method: 'POST', agent }).end(evaluate(code))
    await text((await once(sent, 'response'))[0])
    reused.push(sent.reusedSocket)
  }
  t.deepEqual(reused, [false, true])

  const responses = await sendRaw(r.socket, [1, 2, 3].map((id) => http(evaluate('1', id))).join(''), {
    halfClose: true,
  })
  t.deepEqual(responses.match(/"id":\d/g), ['"id":1', '"id":2', '"id":3'])
})

test('curl can send a large body', async (t) => {
  const r = await startUnrestricted(t)
  const input = evaluate(`nchar("${'x'.repeat(3e6)}")`)
  const args = [
    '-sSv',
    '--expect100-timeout',
    '600',
    '--unix-socket',
    r.socket,
    '--data-binary',
    '@-',
    'http://localhost/',
  ]
  const { stdout, stderr } = await r.scratch.run('curl', args, { input })
  t.regex(stderr, /100 Continue/)
  t.is(JSON.parse(stdout).result.value, '[1] 3000000')
})

test('ids come back exactly', async (t) => {
  const r = await startHeadless(t)
  for (const id of ['9007199254740993', '-1742601600123456789', '"text"', '0', '1.5']) {
    t.true((await post(r.socket, `{"jsonrpc":"2.0","id":${id},"method":"interrupt"}`)).includes(`"id":${id},`))
  }
})

test('a notification is not run and gets no reply', async (t) => {
  const r = await startUnrestricted(t)
  t.is(await post(r.socket, evaluate('ran <- TRUE', null)), '')
  t.is(await r.value('exists("ran")'), '[1] FALSE')
})

test('each bad request gets its error, and the next one works', async (t) => {
  const r = await startHeadless(t)
  const call = (method, params) => JSON.stringify({ jsonrpc: '2.0', id: 1, method, params })
  const cases = [
    ['{"jsonrpc":', -32700, /Parse error/],
    ['', -32700, /Parse error/],
    [Buffer.from(evaluate('"\xff"'), 'latin1'), -32700, /utf-8/],
    [`${'['.repeat(1e5)}${']'.repeat(1e5)}`, -32600, /batches/],
    ['{"id":1,"method":"session"}', -32600, /jsonrpc/],
    ['{"jsonrpc":"2.0","id":1}', -32600, /method/],
    ['{"jsonrpc":"2.0","id":1,"result":1}', -32600, /method/],
    [call('nope'), -32601, /nope/],
    [call('constructor'), -32601, /constructor/],
    [call('evaluate'), -32602, /code/],
    [call('evaluate', { code: 1 }), -32602, /code: .*string/],
    [call('evaluate', { code: '"\ud800"' }), -32602, /surrogate/],
    [call('evaluate', { code: '1', visible: 'yes' }), -32602, /visible/],
    [call('evaluate', { code: '1', timeout_ms: 86_400_001 }), -32602, /timeout_ms/],
    [evaluate(`${'('.repeat(10_000)}1${')'.repeat(10_000)}`), -32005, /overflow/],
    [evaluate('('.repeat(10_000)), -32005, /overflow/],
    [evaluate('x'.repeat(17 * 1024 * 1024)), -32600, /too large/],
  ]
  for (const [body, code, message] of cases) {
    const { error } = bodyOf(
      await sendRaw(
        r.socket,
        Buffer.concat([
          Buffer.from(`POST / HTTP/1.0\r\nContent-Length: ${Buffer.byteLength(body)}\r\n\r\n`),
          Buffer.from(body),
        ]),
      ),
    )
    t.is(error.code, code, String(body).slice(0, 80))
    t.regex(error.message, message)
    t.is(await r.value('1'), '[1] 1')
  }
  for (const bytes of ['nonsense\n', '{"open": "quote\n', 'POST / HTTP/1.1\r\nContent-Length: x\r\n\r\n']) {
    t.like(bodyOf(await sendRaw(r.socket, bytes)), { id: null, error: { code: -32700 } })
  }
})

test('clients that vanish disturb no one', async (t) => {
  const r = await startUnrestricted(t)
  const whole = http(evaluate('cat(strrep("x", 5e6))'))
  for (const bytes of ['', whole.slice(0, 10), whole.slice(0, -10), whole]) {
    const socket = connect({ path: r.socket })
    await new Promise((resolve) => socket.write(bytes, resolve))
    socket.destroy()
    t.like(await r.evaluate('1'), { stdout: '', value: '[1] 1' })
  }
})
