import { logIgnored } from './debug.js'

/**
 * Returns undefined if `work` throws. Other processes write and remove files at any moment, so a failure
 * usually only means that the file is not there. A system call's error names the call and its path, so only other work
 * needs an `action` for the log.
 */
export function attempt<T>(work: () => T, action = 'a system call'): T | undefined {
  try {
    return work()
  } catch (error) {
    return logIgnored(action, error)
  }
}
