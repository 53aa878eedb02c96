import { ArfError, type ErrorCode } from '../protocol/errors.js'
import type { Changes, Condition, EffectFields, Output, Plot } from '../protocol/results.js'
import { isCutShortError } from '../workspace/failures.js'
import type { EvalResult } from './types.js'

/** A call that R didn't complete. `code` says why: `R_ERROR`, `R_INTERRUPTED`, `TIMEOUT` or `R_EXITED`. */
export class RError extends ArfError {
  override readonly name: string = 'RError'
  /** The R condition's classes, for `R_ERROR`. */
  readonly classes: string[]
  /** The call that R blames. */
  readonly call: string | null
  /** The calls that led to the error, outermost first. */
  readonly traceback: string[]
  /** The few calls of the traceback that the user wrote, or that run the user's functions. */
  readonly ownCalls: string[]
  /** How many calls `ownCalls` leaves out. */
  readonly hiddenCalls: number
  /** The line on which the statement that failed begins, from 1. */
  readonly line: number | null
  /** The line on which that statement ends. */
  readonly lastLine: number | null
  /** The first line of the statements that never ran, or 0 if none of the code did. Null if the last one failed. */
  readonly unrunLine: number | null
  /** What the code did before it failed, with the option `changes`. */
  readonly changes: Changes | undefined
  /** Whether the code ran in the frame that the person at the console is debugging. */
  readonly inBrowser: boolean
  /** This field and the next four hold the output so far. */
  readonly stdout: string
  readonly stderr: string
  readonly warnings: string[]
  readonly plots: Plot[]
  readonly outputs: Output[]
  /** Whether the workspace went back to how it was before the call, by `atomic` or `recover`. */
  readonly rolledBack: boolean
  /** If the workspace has gone back, what did not survive. */
  readonly lost: string[]

  /** @internal */
  constructor(
    code: ErrorCode,
    message: string,
    known: Partial<Condition & EvalResult & EffectFields>,
    data?: Record<string, unknown>,
  ) {
    super(code, message, data, known.workspace)
    this.classes = known.classes ?? []
    this.call = known.call ?? null
    this.traceback = known.traceback ?? []
    this.ownCalls = known.own_calls ?? []
    this.hiddenCalls = known.hidden_calls ?? 0
    this.line = known.line ?? null
    this.lastLine = known.last_line ?? null
    this.unrunLine = known.unrun_line ?? null
    this.changes = known.changes
    this.inBrowser = known.inBrowser ?? false
    this.stdout = known.stdout ?? ''
    this.stderr = known.stderr ?? ''
    this.warnings = known.warnings ?? []
    this.plots = known.plots ?? []
    this.outputs = known.outputs ?? []
    this.rolledBack = known.rolled_back ?? false
    this.lost = known.lost ?? []
  }
}

/** Gives a failure that concerns R the same class, however the session was reached. */
export function asRError(error: unknown): unknown {
  if (!(error instanceof ArfError) || error instanceof RError) return error
  const { code, message, data, workspace } = error
  if (typeof data?.syntax_error === 'string')
    return new RError('R_ERROR', data.syntax_error, { classes: ['simpleError', 'error', 'condition'] })
  return isCutShortError(error) ? new RError(code, message, { ...data, workspace }, data) : error
}
