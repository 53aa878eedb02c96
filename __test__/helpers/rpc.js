import { once } from 'node:events'
import { request } from 'node:http'
import { connect } from 'node:net'
import { buffer, text } from 'node:stream/consumers'

import { waitFor } from './wait.js'

/** Posts with Node's own client, which sends the body in chunks. Returns the body of the response. */
export async function post(socketPath, body, options) {
  const sent = request({ socketPath, method: 'POST', agent: false, ...options })
  sent.write(body)
  sent.end()
  const [response] = await once(sent, 'response')
  return text(response)
}

/** Returns the whole JSON-RPC reply. */
export async function rpc(socketPath, method, params, options) {
  return JSON.parse(await post(socketPath, JSON.stringify({ jsonrpc: '2.0', id: 1, method, params }), options))
}

/** Sends any bytes after the request's JSON. Returns the whole reply, with the bytes that followed it in `bytes`. */
export async function rpcWithBytes(socketPath, method, params, bytes) {
  const json = Buffer.from(JSON.stringify({ jsonrpc: '2.0', id: 1, method, params }))
  const body = bytes ? Buffer.concat([json, Buffer.of(0), bytes]) : json
  const [response] = await once(request({ socketPath, method: 'POST' }).end(body), 'response')
  const reply = await buffer(response)
  const end = reply.includes('\n') ? reply.indexOf('\n') : reply.length
  return { ...JSON.parse(reply.subarray(0, end)), bytes: reply.subarray(end + 1) }
}

/** The socket's file is no sign of this, since it appears a moment before the server listens. */
export function untilServing(socketPath) {
  return waitFor(
    () => rpc(socketPath, 'session', {}).catch(() => false),
    () => `a server at ${socketPath}`,
  )
}

/** Writes bytes as they are, and returns all that comes back until the server closes. */
export function sendRaw(path, bytes, { halfClose = false } = {}) {
  const socket = connect({ path })
  if (halfClose) socket.end(bytes)
  else socket.write(bytes)
  return text(socket)
}

export const bodyOf = (response) => JSON.parse(response.slice(response.indexOf('\r\n\r\n')))
