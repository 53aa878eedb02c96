import { invalid, SubprocessError } from './error.js'

/** The longest delay that `setTimeout` accepts. */
const LONGEST_MS = 2 ** 31 - 1

/** Limits on one wait. Whichever comes first ends it. */
export interface WaitOptions {
  /** Milliseconds from now. */
  timeout?: number
  /** A moment on the clock of `performance.now()`, for several waits that share one budget. */
  deadline?: number
  signal?: AbortSignal
}

/** Returns the moment at which the wait ends. It throws if the signal or the given deadline has already ended it. */
export function deadlineOf({ timeout, deadline = Infinity, signal }: WaitOptions, defaultTimeout = Infinity): number {
  const now = performance.now()
  const isWithinReach = (ms: unknown) => ms === Infinity || (typeof ms === 'number' && ms <= LONGEST_MS)
  if (timeout !== undefined && !(isWithinReach(timeout) && timeout >= 0))
    throw invalid('timeout', 'from 0 to 2^31 - 1 ms, or Infinity', timeout)
  if (!isWithinReach(deadline - now)) throw invalid('deadline', 'a time on the clock of performance.now()', deadline)
  if (signal?.aborted) throw aborted(signal)
  if (deadline <= now) throw timedOut()
  return Math.min(deadline, now + (timeout ?? (deadline === Infinity ? defaultTimeout : Infinity)))
}

/** Calls `giveUp` at the deadline or on abort, unless the returned function is called first. */
export function limitWait(
  deadline: number,
  signal: AbortSignal | undefined,
  giveUp: (error: SubprocessError) => void,
): () => void {
  const cancel = () => {
    clearTimeout(timer)
    clearImmediate(lastLook)
    signal?.removeEventListener('abort', end)
  }
  const end = () => {
    cancel()
    giveUp(signal?.aborted ? aborted(signal) : timedOut())
  }
  // Timers run before Node reads, and what is awaited may have arrived while this process was busy.
  let lastLook: NodeJS.Immediate | undefined
  const endAfterReading = () => (lastLook = setImmediate(end))
  const timer =
    deadline === Infinity
      ? undefined
      : setTimeout(endAfterReading, Math.max(0, Math.ceil(deadline - performance.now())))
  signal?.addEventListener('abort', end)
  return cancel
}

export function timedOut(): SubprocessError {
  return new SubprocessError('timeout', 'The wait timed out')
}

export function aborted(signal: AbortSignal): SubprocessError {
  return new SubprocessError('aborted', 'The wait was aborted', { cause: signal.reason })
}
