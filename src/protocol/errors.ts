import { type ErrorObject, standardCodes } from '../jsonrpc/envelope.js'

/** The errors of the original protocol, by name. Their `data` has no keys of ours unless the workspace has changed. */
const originalCodes = {
  ...standardCodes,
  R_BUSY: -32000,
  R_NOT_AT_PROMPT: -32001,
  INPUT_ALREADY_PENDING: -32002,
  USER_IS_TYPING: -32003,
  INCOMPLETE_INPUT: -32004,
  R_EVAL_NOT_ALLOWED: -32005,
  INPUT_NOT_APPROVED: -32006,
} as const

/** All the errors that a server sends. */
const wireCodes = {
  ...originalCodes,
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
  /** The API checks a value against a schema itself. */
  | 'SCHEMA_MISMATCH'
  | 'TRANSPORT_ERROR'
  | 'SESSION_NOT_FOUND'
  | 'SESSION_AMBIGUOUS'
  | 'EMPTY_RESPONSE'
  | 'PROTOCOL_ERROR'
  | 'NO_CODE_PROVIDED'
  | 'STDIN_READ_ERROR'
  | 'OUTPUT_ERROR'
  | 'STARTUP_FAILED'

/**
 * What became of the workspace that a failed call was meant for.
 * - `kept`: it is still there, with whatever the code did before it failed.
 * - `rolledBack`: it is back in an earlier state.
 * - `replaced`: R has been restarted, so the workspace is a fresh one.
 * - `gone`: R has ended, or can't be reached.
 */
export type WorkspaceStatus = 'kept' | 'rolledBack' | 'replaced' | 'gone'

const codesWithNoR: ErrorCode[] = ['R_EXITED', 'TRANSPORT_ERROR', 'SESSION_NOT_FOUND', 'STARTUP_FAILED']

/** Every failure that arf itself reports. Match on `code`, never on the message. */
export class ArfError extends Error {
  override readonly name: string = 'ArfError'
  readonly code: ErrorCode
  /** Details that depend on the code; docs/protocol.md lists them. */
  readonly data: Record<string, unknown> | undefined
  readonly workspace: WorkspaceStatus

  constructor(code: ErrorCode, message: string, data?: Record<string, unknown>, workspace?: WorkspaceStatus) {
    super(message)
    this.code = code
    this.data = data
    this.workspace = workspace ?? (codesWithNoR.includes(code) ? 'gone' : 'kept')
  }
}

/** The same error with other data. */
export function withData({ code, message, data, workspace }: ArfError, more: object): ArfError {
  return new ArfError(code, message, { ...data, ...more }, workspace)
}

export function toWire(error: unknown): ErrorObject {
  if (!(error instanceof ArfError)) return { code: wireCodes.INTERNAL_ERROR, message: `Internal error: ${error}` }
  const code = error.code in wireCodes ? wireCodes[error.code as WireCode] : wireCodes.INTERNAL_ERROR
  const { message, data, workspace } = error
  return { code, message, data: error.code in originalCodes && workspace === 'kept' ? data : { ...data, workspace } }
}

export function fromWire({ code, message, data }: ErrorObject): ArfError {
  const details = (data ?? undefined) as Record<string, unknown> | undefined
  const name = (Object.keys(wireCodes) as WireCode[]).find((known) => wireCodes[known] === code)
  const workspace = details?.workspace as WorkspaceStatus | undefined
  const timedOut = name === 'INTERNAL_ERROR' && details?.timeout_ms !== undefined
  return new ArfError(timedOut ? 'TIMEOUT' : (name ?? 'PROTOCOL_ERROR'), message, details, workspace)
}

export function tooLargeError(what: string, data: Record<string, unknown>): ArfError {
  return new ArfError('OUTPUT_TOO_LARGE', `The code ran, but ${what} passed the limit of ${data.limit} bytes`, data)
}
