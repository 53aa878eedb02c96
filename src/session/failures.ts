import { ArfError } from '../protocol/errors.js'
import type { ExitStatus } from '../subprocess/supervision.js'

type Data = Record<string, unknown>

export function describeExit(status: ExitStatus | null): string {
  if (!status) return 'R ended because its guard process was killed'
  return status.signal ? `R was killed by ${status.signal}` : `R exited with status ${status.code}`
}

export function exitedError(status: ExitStatus | null, output?: Data): ArfError {
  const data = { status: status?.code ?? null, signal: status?.signal ?? null, ...output }
  return new ArfError('R_EXITED', `${describeExit(status)}, and its workspace is gone`, data)
}

/** For a request that never reached R. */
export function notRunError(cause: string): ArfError {
  return new ArfError('R_EXITED', `${cause}, so the request was not run`, { started: false })
}

export function interruptedError(data: Data): ArfError {
  const message = !data.started
    ? 'The request was dropped before it ran'
    : data.running
      ? 'R has not obeyed the interrupt, and is still running; a restart would end it'
      : 'The evaluation was interrupted'
  return new ArfError('R_INTERRUPTED', message, data)
}

export function tooLargeError(what: string, data: Data): ArfError {
  return new ArfError('OUTPUT_TOO_LARGE', `The code ran, but ${what} passed the limit of ${data.limit} bytes`, data)
}
