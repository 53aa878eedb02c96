import { Serialized } from '../data/serialize.js'
import { failure, type Id, parseMessage, type Request, success } from '../jsonrpc/envelope.js'
import { stringifyJson } from '../jsonrpc/json.js'
import { ArfError, toWire } from '../protocol/errors.js'
import type { Notice } from '../protocol/results.js'
import { convert, LARGEST_IN_PLACE } from './convert.js'
import { DataResult } from './data-result.js'

/** The client of one request. */
export interface Peer {
  /** True once the client has left, or has been sent its reply. */
  readonly isGone: boolean
  /** The process that connected, if the system can name it. */
  readonly pid: number | undefined
  /** Sends a line ahead of the reply. A returned promise settles once the client has caught up, or is gone. */
  notify(notice: Notice): Promise<void> | undefined
  /** Adds a piece to the start of the reply, or with null drops those that were added. */
  stage(piece: string | Uint8Array | null): void
  /** Set by a handler that wants to know if the client leaves before the reply. */
  onLeft?: () => void
}

export type Method<Result = unknown> = (params: unknown, peer: Peer) => Result | Promise<Result>
export type Methods = ReadonlyMap<string, Method>

/** Returns the reply to a request's body, or '' for a notification, which is not run. It never rejects. */
export async function dispatch(methods: Methods, body: Buffer, peer: Peer): Promise<string> {
  let id: Id | null = null
  try {
    // JSON has no NUL, so one marks the start of the bytes that come with it.
    const end = body.indexOf(0)
    const json = end === -1 ? body : body.subarray(0, end)
    // A small request is taken up at once, so that requests keep the order in which they arrived.
    const { parsed, data } =
      json.length > LARGEST_IN_PLACE ? await convert('parseRequest', [json]) : { parsed: parseMessage(json) }
    if (parsed.type === 'invalid') return stringifyJson(parsed.reply)
    if (parsed.type === 'notification') return ''
    id = parsed.message.id
    if (parsed.type !== 'request') throw new ArfError('INVALID_REQUEST', 'Invalid request: "method" is missing')

    const bytes = end === -1 ? data : await readBytes(parsed.message, body.subarray(end + 1))
    const params = bytes ? { ...parsed.message.params, bytes: new Serialized(bytes) } : parsed.message.params
    const result = await handle(methods, { ...parsed.message, params }, peer)
    if (result instanceof DataResult) return await result.write(parsed.message.id, (piece) => peer.stage(piece))
    return stringifyJson(success(parsed.message.id, result))
  } catch (error) {
    peer.stage(null)
    return errorReply(id, error)
  }
}

/** Returns them as R serializes an object. */
function readBytes({ method, params }: Request, bytes: Buffer): Uint8Array[] | Promise<Uint8Array[]> {
  const { bytes: format, columns, int64 } = (params ?? {}) as Record<string, unknown>
  if (format === 'serialized') return [bytes]
  if (format === 'arrow' && method === 'set')
    return convert('fromArrow', [bytes], { columns: columns ?? undefined, int64: int64 ?? undefined })
  throw new ArfError(
    'PARSE_ERROR',
    'Parse error: bytes follow the JSON, and the parameter "bytes" names no format for them',
  )
}

export function errorReply(id: Id | null, error: unknown): string {
  const { code, message, data } = toWire(error)
  return stringifyJson(failure(id, code, message, data))
}

function handle(methods: Methods, { method: name, params }: Request, peer: Peer): unknown {
  const method = methods.get(name)
  if (!method) throw new ArfError('METHOD_NOT_FOUND', `Method not found: ${name.slice(0, 100)}`)
  // Some clients spell "no parameters" as an empty array.
  return method(!params || (Array.isArray(params) && params.length === 0) ? {} : params, peer)
}
