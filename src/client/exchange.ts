import { statSync } from 'node:fs'
import { connect, type Socket } from 'node:net'
import { resolve } from 'node:path'

import { logIgnored } from '../debug.js'
import { parseMessage, type Params as WireParams, request } from '../jsonrpc/envelope.js'
import { stringifyJson } from '../jsonrpc/json.js'
import { ArfError, fromWire } from '../protocol/errors.js'
import type { Params } from '../protocol/params.js'
import type { Notice, Results } from '../protocol/results.js'
import type { Address } from './address.js'

export interface ExchangeOptions {
  /** How long the server may be silent. By default there is no limit. */
  waitMs?: number
  /** Aborting this signal closes the connection. */
  signal?: AbortSignal
  /** An object as R serializes it, to send after the request's JSON. */
  bytes?: Uint8Array[]
  /** Gets each piece of the bytes that follow the reply. */
  onBytes?(piece: Buffer): void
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
  const path = typeof address === 'string' ? address : address.path()
  return new Promise((succeed, fail) => {
    const { waitMs, signal, onNotice, bytes, onBytes } = options
    const body = stringifyJson(request(1, method, params as WireParams)) + (bytes ? '\0' : '')
    const length = (bytes ?? []).reduce((size, piece) => size + piece.length, Buffer.byteLength(body))
    // Anyone can put a socket at a path in the temp folder, and would get our code and feed us results.
    if (belongsToAnotherUser(path)) throw transportError(path, 'the socket belongs to another user')

    // Node takes an empty path to mean TCP.
    const socket = connect({ path: resolve(path), timeout: waitMs, signal })
    socket.write(
      `POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: ${length}\r\nConnection: close\r\n\r\n${body}`,
    )
    for (const piece of bytes ?? []) socket.write(piece)
    socket.on('timeout', () => {
      // Timers run before Node reads, and the reply may have arrived while this process was busy.
      const { bytesRead, connecting } = socket
      const isSilent = () => socket.bytesRead === bytesRead && socket.connecting === connecting && !socket.isPaused()
      setImmediate(() => isSilent() && socket.destroy(new Error(`timed out after ${waitMs} ms`)))
    })
    socket.on('error', (cause: NodeJS.ErrnoException) => {
      const { code, message, syscall } = cause
      const problem = code === 'ENOENT' ? 'the socket was never there, or has been removed' : message
      // The session may be making its socket again. Nothing was sent, so a second try can't run anything twice.
      if (syscall === 'connect' && typeof address !== 'string')
        succeed(address.whenListening().then((ready) => exchangeJson(ready, method, params, options)))
      else fail(Object.assign(transportError(path, problem), { cause }))
    })
    readLines(socket, (line, rest) => {
      const parsed = line && parseMessage(line)
      if (parsed?.type === 'notification') return onNotice?.(parsed.message as object as Notice)
      const failure = failureIn(parsed)
      const result = parsed?.type === 'success' ? (parsed.message.result as { bytes?: number }) : undefined
      const finish = (error?: ArfError) => {
        // This also drops any unsent part of the request, which a server that refused it for its size doesn't need.
        socket.destroy()
        if (error) fail(error)
        else succeed(result)
      }
      if (failure || !onBytes || !result?.bytes) return finish(failure)

      let left = result.bytes
      const take = (chunk: Buffer) => {
        onBytes(chunk.subarray(0, left))
        if ((left -= chunk.length) <= 0) finish()
      }
      socket.removeAllListeners('data').removeAllListeners('end').on('data', take)
      socket.on('end', () => finish(transportError(path, 'its reply was cut short')))
      take(rest)
    })
  })
}

/**
 * Calls `take` with each line of the body and what follows it in the same chunk, and with no line after the last. It stops once
 * something else has taken over the socket.
 */
function readLines(socket: Socket, take: (line: Buffer | undefined, rest: Buffer) => Promise<unknown> | void): void {
  const unfinished: Buffer[] = []
  let isInBody = false
  let drains = 0
  const resume = () => --drains === 0 && socket.resume()
  const onData = (chunk: Buffer) => {
    for (let end = chunk.indexOf('\n'); end !== -1; end = chunk.indexOf('\n')) {
      const line = Buffer.concat([...unfinished.splice(0), chunk.subarray(0, end)])
      chunk = chunk.subarray(end + 1)
      const drain = isInBody ? take(line, chunk) : undefined
      if (socket.destroyed || !socket.listeners('data').includes(onData)) return
      isInBody ||= line.length <= '\r'.length
      if (drain) {
        drains++
        socket.pause()
        drain.then(resume, resume)
      }
    }
    unfinished.push(chunk)
  }
  socket.on('data', onData)
  socket.on('end', () => {
    const last = Buffer.concat(unfinished)
    if (last.length > 0) take(last, Buffer.alloc(0))
    take(undefined, Buffer.alloc(0))
  })
}

function failureIn(parsed: ReturnType<typeof parseMessage> | undefined): ArfError | undefined {
  if (!parsed)
    return new ArfError('PROTOCOL_ERROR', 'The session closed the connection without replying', undefined, 'gone')
  if (parsed.type === 'failure') return fromWire(parsed.message.error)
  if (parsed.type === 'success')
    return parsed.message.result === null ? new ArfError('EMPTY_RESPONSE', 'The session returned no result') : undefined
  const cause = parsed.type === 'invalid' ? parsed.reply.error.message : `it is a ${parsed.type}`
  return new ArfError('PROTOCOL_ERROR', `The reply is not a JSON-RPC response: ${cause}`)
}

export function belongsToAnotherUser(path: string): boolean {
  try {
    return process.geteuid !== undefined && statSync(path).uid !== process.geteuid()
  } catch (error) {
    // If the path can't be examined, connecting fails too, and gives a clearer error.
    logIgnored("checking a socket's owner", error)
    return false
  }
}

function transportError(path: string, cause: string): ArfError {
  return new ArfError('TRANSPORT_ERROR', `Could not talk to the session at ${path}: ${cause}`)
}
