import { failure, type Id, parseMessage, type Request, success } from '../jsonrpc/envelope.js'
import { stringifyJson } from '../jsonrpc/json.js'
import { ArfError, toWire } from '../protocol/errors.js'
import type { Notice } from '../protocol/results.js'

/** The client of one request. */
export interface Peer {
  /** True once the client has left, or has been sent its reply. */
  readonly isGone: boolean
  /** Sends a line ahead of the reply. A returned promise settles once the client has caught up, or is gone. */
  notify(notice: Notice): Promise<void> | undefined
  /** Set by a handler that wants to know if the client leaves before the reply. */
  onLeft?: () => void
}

export type Method<Result = unknown> = (params: unknown, peer: Peer) => Result | Promise<Result>
export type Methods = ReadonlyMap<string, Method>

/** Returns the reply to a request's body, or '' for a notification, which is not run. It never rejects. */
export async function dispatch(methods: Methods, body: Uint8Array, peer: Peer): Promise<string> {
  const parsed = parseMessage(body)
  if (parsed.type === 'invalid') return stringifyJson(parsed.reply)
  if (parsed.type === 'notification') return ''
  const { id } = parsed.message
  if (parsed.type !== 'request')
    return errorReply(id, new ArfError('INVALID_REQUEST', 'Invalid request: "method" is missing'))
  try {
    return stringifyJson(success(parsed.message.id, await handle(methods, parsed.message, peer)))
  } catch (error) {
    return errorReply(id, error)
  }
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
