// The errors for a request that R didn't see through.
import { ArfError, type ErrorCode } from '../protocol/errors.js'
import type { SetbackFields } from '../protocol/results.js'
import type { Exit } from '../worker/listeners.js'

/** How far a request got, and its output so far. docs/protocol.md explains the fields. */
export type Progress = { started: false } | { started: true; running: boolean; [output: string]: unknown }

/** A request that R never began has no output. */
export function exitedError({ status, cause }: Exit, output: Record<string, unknown> | undefined): ArfError {
  const data = { status: status?.code ?? null, signal: status?.signal ?? null, ...output }
  if (!output) return notRunError(`${cause} and its workspace is gone`, data)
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

/** The workspace has gone back. */
export interface Setback {
  /** The earlier requests that were undone as well, latest first. */
  undone: string[]
  lost: string[]
  /** The workspace's new identity, if other clients have reason to know. */
  startedAt?: string
}

/** The fields that a reply or an error's data gains. */
export function setbackFields({ undone, lost, startedAt }: Setback): SetbackFields {
  return { rolled_back: true, undone, lost, ...(startedAt && { started_at: startedAt }) }
}

/** `cause` is a sentence with no full stop. Without `data`, the error concerns no request. */
export function setbackError(
  code: ErrorCode,
  cause: string,
  setback: Setback,
  data?: Record<string, unknown>,
): ArfError {
  const { undone, lost } = setback
  const hasRun = data !== undefined && data.started !== false
  const moment = undone.length > 0 ? `before \`${undone.at(-1)}\`` : hasRun ? 'before this request' : 'just before that'
  const sentences = [
    cause,
    `The workspace is back as it was ${moment}, but files that R wrote are not`,
    lost.length > 0 && `Lost: ${lost.join('; ')}`,
    data?.started === false && 'This request was not run',
  ]
  return new ArfError(code, `${sentences.filter(Boolean).join('. ')}.`, { ...data, ...setbackFields(setback) })
}
