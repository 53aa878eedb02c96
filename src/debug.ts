// The log that `NODE_DEBUG=arf*` prints to stderr. It holds no R code and no output, so that it can go in a bug report.
import { type DebugLogger, debuglog } from 'node:util'

export function createLog(area: string): DebugLogger {
  return debuglog(`arf:${area}`)
}

const log = createLog('ignored')

/** Logs an error that the caller has reason to carry on after. `action` says what failed, as in "removing a folder". */
export function logIgnored(action: string, error: unknown): undefined {
  log('%s: %s', action, error)
  return undefined
}

/** The same as a handler for `catch`. */
export function ignoring(action: string): (error: unknown) => undefined {
  return (error) => logIgnored(action, error)
}

/** For a promise that a caller may never await, whose rejection would otherwise end the process. */
export function mayGoUnawaited<Value>(promise: Promise<Value>, action: string): Promise<Value> {
  promise.catch((error: { code?: unknown; name?: unknown } | undefined) =>
    log('%s failed with %s', action, error?.code ?? error?.name),
  )
  return promise
}
