// The errors for a request that R didn't see through.
import { ArfError } from '../protocol/errors.js'
import type { Exit } from '../worker/listeners.js'

/** How far a request got, and its output so far. docs/protocol.md explains the fields. */
export type Progress = { started: false } | { started: true; running: boolean; [output: string]: unknown }

export function exitedError({ status, cause }: Exit, output: Record<string, unknown>): ArfError {
  const data = { status: status?.code ?? null, signal: status?.signal ?? null, ...output }
  return new ArfError('R_EXITED', `${cause}, and its workspace is gone`, data)
}

/** For a request that never reached R. */
export function notRunError(cause: string, data?: Record<string, unknown>): ArfError {
  return new ArfError('R_EXITED', `${cause}, so the request was not run`, { started: false, ...data })
}

export function interruptedError(progress: Progress): ArfError {
  const message = !progress.started
    ? 'The request was dropped before it ran'
    : progress.running
      ? 'R has not obeyed the interrupt, and is still running; a restart would end it'
      : 'The evaluation was interrupted'
  return new ArfError('R_INTERRUPTED', message, progress)
}

/** `sequel` says what became of the request, if the progress doesn't say it all. */
export function timeoutError(timeoutMs: number | undefined, progress: Progress, sequel?: string): ArfError {
  sequel ??= !progress.started ? 'was not run' : progress.running ? 'R is still running it' : 'was interrupted'
  const message = `The request timed out after ${timeoutMs} ms, and ${sequel}`
  return new ArfError('TIMEOUT', message, { timeout_ms: timeoutMs, ...progress })
}
