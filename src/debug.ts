// The log that `NODE_DEBUG=arf*` prints to stderr. It holds no R code, output or secrets, so that it can go in a bug report.
import type { EventEmitter } from 'node:events'
import { type DebugLoggerFunction, debuglog } from 'node:util'

export function createLog(area: string): DebugLoggerFunction {
  const logger = debuglog(`arf:${area}`)
  return logger.enabled ? logger : () => {}
}

const log = createLog('ignored')

/**
 * Gives a system call's message, or else the error's code, or else its name and where it was thrown. Any other message may
 * quote code, output or the content of a file.
 */
export function describeError(error: unknown): string {
  const { syscall, message, code, name, stack } = Object(error) as Partial<NodeJS.ErrnoException>
  if (syscall || code) return String(syscall ? message : code)
  return [name ?? typeof error, ...(String(stack).match(/^ {4}at .*:\d+:\d+\)?$/gm) ?? [])].join('\n')
}

/** Logs an error that the caller has reason to carry on after. `action` says what failed, as in "removing a folder". */
export function logIgnored(action: string, error: unknown): undefined {
  log('%s failed: %s', action, describeError(error))
  return undefined
}

/** The same as a handler for `catch`. */
export function ignoring(action: string): (error: unknown) => undefined {
  return (error) => logIgnored(action, error)
}

/** For a promise that a caller may never await, whose rejection would otherwise end the process. */
export function mayGoUnawaited<Value>(promise: Promise<Value>, action: string): Promise<Value> {
  promise.catch(ignoring(action))
  return promise
}

/** Keeps a stream's errors from ending the process. Only the first is logged, since the stream may be the log's own. */
export function ignoreErrors<Stream extends EventEmitter>(stream: Stream, action: string): Stream {
  let errors = 0
  return stream.on('error', (error) => errors++ === 0 && logIgnored(action, error))
}
