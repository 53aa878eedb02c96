import { statSync } from 'node:fs'
import { connect } from 'node:net'
import { resolve as resolvePath } from 'node:path'

import { parseMessage, type Params as WireParams, request } from '../jsonrpc/envelope.js'
import { stringifyJson } from '../jsonrpc/json.js'
import { ArfError, fromWire } from '../protocol/errors.js'
import type { Method, Params } from '../protocol/params.js'
import type { Results } from '../protocol/results.js'

export interface ExchangeOptions {
  /** How long to wait for the reply. Without it there is no limit. */
  waitMs?: number
}

/**
 * Sends one request on a connection of its own. With `Connection: close` the reply is simply all that follows the
 * head, which spares every `arf ipc` command the time that loading `node:http` takes.
 */
export async function exchange<M extends Method>(
  path: string,
  method: M,
  params: Params<M>,
  options: ExchangeOptions = {},
): Promise<Results[M]> {
  const body = stringifyJson(request(1, method, params as WireParams))
  const head = `POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: ${Buffer.byteLength(body)}\r\nConnection: close\r\n\r\n`
  const response = await roundTrip(path, head + body, options)
  return readResult(response.subarray(response.indexOf('\r\n\r\n') + 4)) as Results[M]
}

function roundTrip(path: string, text: string, { waitMs }: ExchangeOptions): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const fail = (cause: string) =>
      reject(new ArfError('TRANSPORT_ERROR', `Could not talk to the session at ${path}: ${cause}`))
    // Anyone can put a socket at a path in the temp folder, and would get our code and feed us results.
    if (belongsToAnotherUser(path)) return fail('the socket belongs to another user')

    const chunks: Buffer[] = []
    // Node takes an empty path to mean TCP.
    const socket = connect({ path: resolvePath(path), timeout: waitMs })
    socket.write(text)
    socket.on('data', (chunk) => chunks.push(chunk))
    socket.on('end', () => {
      resolve(Buffer.concat(chunks))
      // A server that refused a request for its size doesn't need the rest of it.
      socket.destroy()
    })
    socket.on('timeout', () => socket.destroy(new Error(`timed out after ${waitMs} ms`)))
    socket.on('error', (error) => fail(error.message))
  })
}

function belongsToAnotherUser(path: string): boolean {
  try {
    return process.geteuid !== undefined && statSync(path).uid !== process.geteuid()
  } catch {
    // Connecting reports this better.
    return false
  }
}

function readResult(body: Buffer): unknown {
  if (body.length === 0) throw new ArfError('PROTOCOL_ERROR', 'The session closed the connection without replying')
  const parsed = parseMessage(body)
  if (parsed.type === 'failure') throw fromWire(parsed.message.error)
  if (parsed.type !== 'success') {
    const cause = parsed.type === 'invalid' ? parsed.reply.error.message : `it is a ${parsed.type}`
    throw new ArfError('PROTOCOL_ERROR', `The reply is not a JSON-RPC response: ${cause}`)
  }
  if (parsed.message.result === null) throw new ArfError('EMPTY_RESPONSE', 'The session returned no result')
  return parsed.message.result
}
