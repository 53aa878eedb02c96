import { ArfError, type Changes, type ErrorCode, type Output, type Plot, RError } from 'arf'

import { type, typeOf } from './exact.js'

declare const error: unknown

if (error instanceof ArfError) {
  typeOf(error.code).is<ErrorCode>()
  typeOf(error.data).is<Record<string, unknown> | undefined>()
  typeOf(error.workspace).is<'kept' | 'rolledBack' | 'replaced' | 'gone'>()
  // @ts-expect-error A misspelled code could never match.
  void (error.code === 'TIMED_OUT')
  // @ts-expect-error Only an `RError` has a traceback.
  void error.traceback
}

if (error instanceof RError) typeOf(error satisfies ArfError satisfies Error).is<RError>()

type<Omit<RError, keyof ArfError>>().is<{
  readonly classes: string[]
  readonly call: string | null
  readonly traceback: string[]
  readonly ownCalls: string[]
  readonly hiddenCalls: number
  readonly line: number | null
  readonly lastLine: number | null
  readonly unrunLine: number | null
  readonly changes: Changes | undefined
  readonly inBrowser: boolean
  readonly stdout: string
  readonly stderr: string
  readonly warnings: string[]
  readonly plots: Plot[]
  readonly outputs: Output[]
  readonly rolledBack: boolean
  readonly lost: string[]
}>()

type<ErrorCode>().is<
  | 'PARSE_ERROR'
  | 'INVALID_REQUEST'
  | 'METHOD_NOT_FOUND'
  | 'INVALID_PARAMS'
  | 'INTERNAL_ERROR'
  | 'R_BUSY'
  | 'R_NOT_AT_PROMPT'
  | 'INPUT_ALREADY_PENDING'
  | 'USER_IS_TYPING'
  | 'INCOMPLETE_INPUT'
  | 'R_EVAL_NOT_ALLOWED'
  | 'INPUT_NOT_APPROVED'
  | 'R_EXITED'
  | 'R_INTERRUPTED'
  | 'OUTPUT_TOO_LARGE'
  | 'QUEUE_FULL'
  | 'NO_MAPPING'
  | 'NO_CHECKPOINT'
  | 'TIMEOUT'
  | 'R_ERROR'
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
>()
