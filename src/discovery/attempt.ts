/** Other processes write and remove arf's files at any moment, so a failure only means "not there". */
export function attempt<T>(action: () => T): T | undefined {
  try {
    return action()
  } catch {
    return undefined
  }
}
