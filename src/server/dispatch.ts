import { failure, type Id, parseMessage, type Request, success } from '../jsonrpc/envelope.js'
import { stringifyJson } from '../jsonrpc/json.js'
import { ArfError, toWire } from '../protocol/errors.js'
import { type CheckedParams, type Method, paramSchemas } from '../protocol/params.js'
import type { Notice, Results } from '../protocol/results.js'

/** The client of one request. */
export interface Peer {
  /** It has left, or has had its reply. */
  readonly isGone: boolean
  /** Sends a line ahead of the reply. A returned promise settles once the client has caught up, or is gone. */
  notify(notice: Notice): Promise<void> | undefined
  /** Set by a handler that wants to know if the client leaves before the reply. */
  onLeft?: () => void
}

export type Handlers = {
  [M in Method]: (params: CheckedParams<M>, peer: Peer) => Results[M] | Promise<Results[M]>
}

/** Returns the reply to a request's body, or '' for a notification, which is not run. It never rejects. */
export async function dispatch(handlers: Handlers, body: Uint8Array, peer: Peer): Promise<string> {
  const parsed = parseMessage(body)
  if (parsed.type === 'invalid') return stringifyJson(parsed.reply)
  if (parsed.type === 'notification') return ''
  const { id } = parsed.message
  if (parsed.type !== 'request')
    return errorReply(id, new ArfError('INVALID_REQUEST', 'Invalid request: "method" is missing'))
  try {
    return stringifyJson(success(parsed.message.id, await handle(handlers, parsed.message, peer)))
  } catch (error) {
    return errorReply(id, error)
  }
}

export function errorReply(id: Id | null, error: unknown): string {
  const { code, message, data } = toWire(error)
  return stringifyJson(failure(id, code, message, data))
}

function handle(handlers: Handlers, { method, params }: Request, peer: Peer): unknown {
  if (!Object.hasOwn(paramSchemas, method))
    throw new ArfError('METHOD_NOT_FOUND', `Method not found: ${method.slice(0, 100)}`)
  // Some clients spell "no parameters" as an empty array.
  const named = Array.isArray(params) && params.length === 0 ? undefined : params
  const checked = paramSchemas[method as Method].safeParse(named ?? {})
  if (!checked.success) {
    const causes = checked.error.issues.map(({ path, message }) => `${path.join('.') || 'params'}: ${message}`)
    throw new ArfError('INVALID_PARAMS', `Invalid params: ${causes.slice(0, 5).join('; ')}`)
  }
  return handlers[method as Method](checked.data as never, peer)
}
