import { logIgnored } from './debug.js'

/**
 * Returns undefined if the action throws. Other processes write and remove files at any moment, so a failure
 * usually only means that the file is not there.
 */
export function attempt<T>(action: () => T): T | undefined {
  try {
    return action()
  } catch (error) {
    return logIgnored('an attempt', error)
  }
}
