// Minimal clients, shared by arf and the programs that it is compared with, so that a client's cost favours neither.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { connect } from 'node:net'

function evaluateRequest(headers) {
  const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'evaluate', params: { code: '1+1' } })
  return `POST / HTTP/1.1\r\nHost: localhost\r\n${headers}Content-Length: ${body.length}\r\n\r\n${body}`
}

function check(response) {
  assert.equal(JSON.parse(response.slice(response.indexOf('{'))).result.value, '[1] 2')
}

/** Returns a function that evaluates `1+1` on one kept-alive connection. */
export function keepAlive(rig, path) {
  const socket = connect(path).setEncoding('utf8')
  rig.atEnd(() => socket.destroy())
  return () => new Promise((resolve) => socket.once('data', resolve).write(evaluateRequest(''))).then(check)
}

export async function evaluateOnce(path) {
  const socket = connect(path).setEncoding('utf8')
  let response = ''
  socket.on('data', (text) => (response += text)).write(evaluateRequest('Connection: close\r\n'))
  await once(socket, 'end')
  check(response)
}

/** Returns a function that calls a tool of an MCP server, and returns its text with `<image>` for each image. */
export async function openMcp(rig, command, args, options) {
  const server = rig.spawn(command, args, options)
  let id = 0
  const send = (message) => server.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`)
  const ask = async (method, params) => {
    send({ id: ++id, method, params })
    for (;;) {
      const reply = JSON.parse(await server.nextLine())
      if (reply.id === id) return reply.result
    }
  }
  await ask('initialize', {
    protocolVersion: '2025-06-18',
    capabilities: {},
    clientInfo: { name: 'bench', version: '1' },
  })
  send({ method: 'notifications/initialized' })
  const call = async (name, input) =>
    (await ask('tools/call', { name, arguments: input })).content.map(({ text }) => text ?? '<image>').join('')
  return Object.assign(call, { stop: server.stop })
}
