import type { CleanupReceipt } from './receipt.js'

export type SubprocessErrorCode =
  | 'invalid_argument'
  | 'not_found'
  | 'spawn_failed'
  | 'guard_unavailable'
  | 'timeout'
  | 'aborted'
  | 'closed'
  | 'backpressure'
  | 'write_too_large'
  | 'frame_too_large'
  | 'output_too_large'
  | 'reader_conflict'
  | 'cleanup_failed'

interface Details {
  cause?: unknown
  receipt?: CleanupReceipt
  started?: boolean
}

/** Every failure of this library. Match on `code`, never on the message. */
export class SubprocessError extends Error {
  override readonly name = 'SubprocessError'
  readonly code: SubprocessErrorCode
  /** For `cleanup_failed`: what was and wasn't confirmed. */
  readonly receipt: CleanupReceipt | undefined
  /** For a write: whether part of it had been sent. If not, none of it ever will be. */
  readonly started: boolean | undefined

  constructor(code: SubprocessErrorCode, message: string, details: Details = {}) {
    super(message, details)
    this.code = code
    this.receipt = details.receipt
    this.started = details.started
  }
}

export function invalid(name: string, expected: string, received: unknown): SubprocessError {
  const shown = typeof received === 'string' ? JSON.stringify(received) : String(received)
  return new SubprocessError('invalid_argument', `${name} must be ${expected}, not ${shown}`)
}

/** Returns the option, which must be a whole number from `least` up, or its default. */
export function countOption(name: string, value: number | undefined, otherwise: number, least = 1): number {
  if (value === undefined) return otherwise
  if (!Number.isInteger(value) || value < least || value >= 2 ** 31)
    throw invalid(name, `an integer from ${least} to 2^31 - 1`, value)
  return value
}
