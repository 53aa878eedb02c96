import { type ErrorObject, standardCodes } from '../jsonrpc/envelope.js'

/** The errors that a server sends, by name. */
const wireCodes = {
  ...standardCodes,
  R_BUSY: -32000,
  R_NOT_AT_PROMPT: -32001,
  INPUT_ALREADY_PENDING: -32002,
  USER_IS_TYPING: -32003,
  INCOMPLETE_INPUT: -32004,
  R_EVAL_NOT_ALLOWED: -32005,
  INPUT_NOT_APPROVED: -32006,
  R_EXITED: -32010,
  R_INTERRUPTED: -32011,
  OUTPUT_TOO_LARGE: -32012,
  QUEUE_FULL: -32013,
  NO_MAPPING: -32014,
  NO_CHECKPOINT: -32015,
} as const

type WireCode = keyof typeof wireCodes

export type ErrorCode =
  | WireCode
  /** On the wire, `INTERNAL_ERROR` with `timeout_ms` in its data. */
  | 'TIMEOUT'
  /** On the wire, an R error is a result. */
  | 'R_ERROR'
  | 'TRANSPORT_ERROR'
  | 'SESSION_NOT_FOUND'
  | 'SESSION_AMBIGUOUS'
  | 'EMPTY_RESPONSE'
  | 'PROTOCOL_ERROR'
  | 'NO_CODE_PROVIDED'
  | 'STDIN_READ_ERROR'
  | 'OUTPUT_ERROR'
  | 'STARTUP_FAILED'

/** Every failure that arf itself reports. Match on `code`, never on the message. */
export class ArfError extends Error {
  override readonly name: string = 'ArfError'
  readonly code: ErrorCode
  /** Details that depend on the code; docs/protocol.md lists them. */
  readonly data: Record<string, unknown> | undefined

  constructor(code: ErrorCode, message: string, data?: Record<string, unknown>) {
    super(message)
    this.code = code
    this.data = data
  }
}

export function toWire(error: unknown): ErrorObject {
  if (!(error instanceof ArfError)) return { code: wireCodes.INTERNAL_ERROR, message: `Internal error: ${error}` }
  const code = error.code in wireCodes ? wireCodes[error.code as WireCode] : wireCodes.INTERNAL_ERROR
  return { code, message: error.message, data: error.data }
}

export function fromWire({ code, message, data }: ErrorObject): ArfError {
  const details = (data ?? undefined) as Record<string, unknown> | undefined
  const name = (Object.keys(wireCodes) as WireCode[]).find((known) => wireCodes[known] === code)
  const timedOut = name === 'INTERNAL_ERROR' && details?.timeout_ms !== undefined
  return new ArfError(timedOut ? 'TIMEOUT' : (name ?? 'PROTOCOL_ERROR'), message, details)
}

export function tooLargeError(what: string, data: Record<string, unknown>): ArfError {
  return new ArfError('OUTPUT_TOO_LARGE', `The code ran, but ${what} passed the limit of ${data.limit} bytes`, data)
}
