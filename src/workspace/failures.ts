// The errors for a request that R did not complete. Each gives only the cause, and `effect.ts` adds the rest.
import { ArfError } from '../protocol/errors.js'
import type { Exit } from '../worker/listeners.js'
import { errorWithEffect, type WorkspaceEffect } from './effect.js'

/** How far a request got, and its output so far. docs/protocol.md explains the fields. */
export type Progress = { started: false } | { started: true; running: boolean; [output: string]: unknown }

export const NOT_STARTED: Progress = { started: false }

/** What is said of an answer that a checkpoint has given. */
export const STALE = 'R is busy, so this is from before the code that it is running.'

export function isCutShortError(error: unknown): boolean {
  return error instanceof ArfError && ['R_EXITED', 'R_INTERRUPTED', 'TIMEOUT'].includes(error.code)
}

export function exitedError({ status, cause }: Exit, progress: Progress): ArfError {
  return new ArfError('R_EXITED', cause, { status: status?.code ?? null, signal: status?.signal ?? null, ...progress })
}

/** For a request that is refused because of what has become of the workspace. */
export function notRunError(cause: string, effect: WorkspaceEffect): ArfError {
  return errorWithEffect(new ArfError('R_EXITED', cause, NOT_STARTED), effect)
}

/** For a call to a session or pool that its caller has closed. */
export function closedError(cause: string, workspace: 'kept' | 'gone'): ArfError {
  return new ArfError('R_EXITED', `${cause}, so the request was not run`, NOT_STARTED, workspace)
}

export function interruptedError(progress: Progress, message?: string): ArfError {
  message ??= !progress.started
    ? 'The request was dropped before it ran'
    : progress.running
      ? 'R has not obeyed the interrupt, and is still running; a restart would end it'
      : 'The evaluation was interrupted'
  return new ArfError('R_INTERRUPTED', message, progress)
}

/** `detail` says what became of the request, if the progress doesn't say it all. */
export function timeoutError(timeoutMs: number | undefined, progress: Progress, detail?: string): ArfError {
  detail ??= !progress.started ? 'was not run' : progress.running ? 'R is still running it' : 'was interrupted'
  const message = `The request timed out after ${timeoutMs} ms, and ${detail}`
  return new ArfError('TIMEOUT', message, { timeout_ms: timeoutMs, ...progress })
}
