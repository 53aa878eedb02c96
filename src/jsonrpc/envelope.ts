import { parseJson } from './json.js'

/** A `bigint` holds an integer id past 2^53. */
export type Id = string | number | bigint
export type Params = Record<string, unknown> | unknown[]

export interface Request {
  jsonrpc: '2.0'
  id: Id
  method: string
  params?: Params
}

export interface Notification {
  jsonrpc: '2.0'
  method: string
  params?: Params
}

export interface Success {
  jsonrpc: '2.0'
  id: Id
  result: unknown
}

export interface Failure {
  jsonrpc: '2.0'
  /** Null when the request's id couldn't be read. */
  id: Id | null
  error: ErrorObject
}

export interface ErrorObject {
  code: number
  message: string
  data?: unknown
}

export type Message = Request | Notification | Success | Failure

/** A message and its kind. For an invalid one, `reply` is what a server should answer. */
export type Parsed =
  | { type: 'request'; message: Request }
  | { type: 'notification'; message: Notification }
  | { type: 'success'; message: Success }
  | { type: 'failure'; message: Failure }
  | { type: 'invalid'; reply: Failure }

/** The error codes that JSON-RPC 2.0 defines. */
export const standardCodes = {
  PARSE_ERROR: -32700,
  INVALID_REQUEST: -32600,
  METHOD_NOT_FOUND: -32601,
  INVALID_PARAMS: -32602,
  INTERNAL_ERROR: -32603,
} as const

const utf8 = new TextDecoder('utf-8', { fatal: true })

export function request(id: Id, method: string, params?: Params): Request {
  return { jsonrpc: '2.0', id, method, ...(params && { params }) }
}

export function notification(method: string, params?: Params): Notification {
  return { jsonrpc: '2.0', method, ...(params && { params }) }
}

export function success(id: Id, result: unknown): Success {
  return { jsonrpc: '2.0', id, result: result ?? null }
}

export function failure(id: Id | null, code: number, message: string, data?: unknown): Failure {
  return { jsonrpc: '2.0', id, error: { code, message, ...(data !== undefined && { data }) } }
}

/** Parses and validates one message. It never throws. */
export function parseMessage(input: string | Uint8Array): Parsed {
  let value: unknown
  try {
    value = parseJson(typeof input === 'string' ? input : utf8.decode(input))
  } catch (error) {
    const reply = failure(null, standardCodes.PARSE_ERROR, `Parse error: ${(error as Error).message}`)
    return { type: 'invalid', reply }
  }
  return validateMessage(value)
}

/** Says what kind of message a parsed value is. A null `id` marks a notification, and null `params` mean none. */
export function validateMessage(value: unknown): Parsed {
  if (!isRecord(value)) {
    return invalid(null, Array.isArray(value) ? 'batches are not supported' : 'a message must be an object')
  }
  const id = value.id ?? null
  if (id !== null && !isId(id)) return invalid(null, '"id" must be a string or a number')
  if (value.jsonrpc !== '2.0') return invalid(id, '"jsonrpc" must be "2.0"')

  const { method, params = null, error } = value
  const roles = ['method', 'result', 'error'].filter((key) => Object.hasOwn(value, key))
  if (roles.length !== 1) return invalid(id, 'a message has exactly one of "method", "result" and "error"')

  if (roles[0] === 'method') {
    if (typeof method !== 'string') return invalid(id, '"method" must be a string')
    if (typeof params !== 'object') return invalid(id, '"params" must be an object or an array')
    const given = (params ?? undefined) as Params | undefined
    if (id === null) return { type: 'notification', message: notification(method, given) }
    return { type: 'request', message: request(id, method, given) }
  }
  if (roles[0] === 'result') {
    return id === null ? invalid(id, 'a result needs an "id"') : { type: 'success', message: success(id, value.result) }
  }
  if (!isRecord(error) || !Number.isInteger(error.code) || typeof error.message !== 'string') {
    return invalid(id, '"error" needs an integer "code" and a string "message"')
  }
  return { type: 'failure', message: failure(id, error.code as number, error.message, error.data) }
}

function invalid(id: Id | null, cause: string): Parsed {
  return { type: 'invalid', reply: failure(id, standardCodes.INVALID_REQUEST, `Invalid request: ${cause}`) }
}

function isId(value: unknown): value is Id {
  return typeof value === 'string' || typeof value === 'bigint' || Number.isFinite(value)
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}
