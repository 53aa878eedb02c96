export interface Deferred<T> {
  promise: Promise<T>
  /** Whether `resolve` or `reject` has been called, after which both do nothing. */
  isSettled: boolean
  resolve(value: T): void
  reject(reason: unknown): void
}

/** `Promise.withResolvers`, which Node 20 lacks. */
export function deferred<T = void>(): Deferred<T> {
  const result = { isSettled: false } as Deferred<T>
  result.promise = new Promise<T>((resolve, reject) => {
    result.resolve = (value) => {
      result.isSettled = true
      resolve(value)
    }
    result.reject = (reason) => {
      result.isSettled = true
      reject(reason)
    }
  })
  return result
}
