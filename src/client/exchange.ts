import { statSync } from 'node:fs'
import { connect, type Socket } from 'node:net'
import { resolve } from 'node:path'

import { parseMessage, type Params as WireParams, request } from '../jsonrpc/envelope.js'
import { FrameDecoder } from '../jsonrpc/frames.js'
import { stringifyJson } from '../jsonrpc/json.js'
import { ArfError, fromWire } from '../protocol/errors.js'
import type { Params } from '../protocol/params.js'
import type { Notice, Results } from '../protocol/results.js'
import type { Address } from './address.js'

export interface ExchangeOptions {
  /** How long the server may be silent. Without it there is no limit. */
  waitMs?: number
  /** Aborting it hangs up. */
  signal?: AbortSignal
  /** Gets what a streaming request says before its reply. Reading waits for a returned promise. */
  onNotice?(notice: Notice): Promise<unknown> | void
}

export function exchange<Method extends keyof Params>(
  address: string | Address,
  method: Method,
  params: Params[Method],
  options?: ExchangeOptions,
): Promise<Results[Method]> {
  return exchangeJson(address, method, params, options) as Promise<Results[Method]>
}

/**
 * Sends one request on a connection of its own. With `Connection: close` the response is a head, a blank line and
 * then lines of JSON, which spares every `arf ipc` command the time that loading `node:http` takes.
 */
export async function exchangeJson(
  address: string | Address,
  method: string,
  params: object,
  options: ExchangeOptions = {},
): Promise<unknown> {
  const path = typeof address === 'string' ? address : await address()
  return new Promise((succeed, fail) => {
    const { waitMs, signal, onNotice } = options
    const body = stringifyJson(request(1, method, params as WireParams))
    // Anyone can put a socket at a path in the temp folder, and would get our code and feed us results.
    if (belongsToAnotherUser(path)) throw transportError(path, 'the socket belongs to another user')

    // Node takes an empty path to mean TCP.
    const socket = connect({ path: resolve(path), timeout: waitMs, signal })
    socket.write(
      `POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: ${Buffer.byteLength(body)}\r\nConnection: close\r\n\r\n${body}`,
    )
    socket.on('timeout', () => {
      // Timers run before Node reads, and the reply may have arrived while this process was busy.
      const { bytesRead, connecting } = socket
      const isSilent = () => socket.bytesRead === bytesRead && socket.connecting === connecting && !socket.isPaused()
      setImmediate(() => isSilent() && socket.destroy(new Error(`timed out after ${waitMs} ms`)))
    })
    socket.on('error', ({ code, message }: NodeJS.ErrnoException) =>
      fail(transportError(path, code === 'ENOENT' ? 'the socket was never there, or has been removed' : message)),
    )
    readLines(socket, (line) => {
      const parsed = line && parseMessage(line)
      if (parsed?.type === 'notification') return onNotice?.(parsed.message as object as Notice)
      // This also drops any unsent part of the request, which a server that refused it for its size doesn't need.
      socket.destroy()
      const failure = failureIn(parsed)
      if (failure) fail(failure)
      else if (parsed?.type === 'success') succeed(parsed.message.result)
    })
  })
}

/** Calls `take` with each line of the body, and with undefined after the last. */
function readLines(socket: Socket, take: (line: Buffer | undefined) => Promise<unknown> | void): void {
  const decoder = new FrameDecoder({ maxFrameBytes: Infinity })
  let isInBody = false
  let stalls = 0
  const resume = () => --stalls === 0 && socket.resume()
  socket.on('data', (chunk) => {
    for (const line of decoder.push(chunk)) {
      const stall = isInBody ? take(line) : undefined
      isInBody ||= line.length <= '\r'.length
      if (stall) {
        stalls++
        socket.pause()
        stall.then(resume, resume)
      }
    }
  })
  socket.on('end', () => {
    const last = decoder.end()
    if (last) take(last)
    take(undefined)
  })
}

function failureIn(parsed: ReturnType<typeof parseMessage> | undefined): ArfError | undefined {
  if (!parsed) return new ArfError('PROTOCOL_ERROR', 'The session closed the connection without replying')
  if (parsed.type === 'failure') return fromWire(parsed.message.error)
  if (parsed.type === 'success')
    return parsed.message.result === null ? new ArfError('EMPTY_RESPONSE', 'The session returned no result') : undefined
  const cause = parsed.type === 'invalid' ? parsed.reply.error.message : `it is a ${parsed.type}`
  return new ArfError('PROTOCOL_ERROR', `The reply is not a JSON-RPC response: ${cause}`)
}

function belongsToAnotherUser(path: string): boolean {
  try {
    return process.geteuid !== undefined && statSync(path).uid !== process.geteuid()
  } catch {
    // If the path can't be examined, connecting fails too, and gives a clearer error.
    return false
  }
}

function transportError(path: string, cause: string): ArfError {
  return new ArfError('TRANSPORT_ERROR', `Could not talk to the session at ${path}: ${cause}`)
}
