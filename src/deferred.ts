export interface Deferred<T> {
  promise: Promise<T>
  resolve(value: T): void
  reject(reason: unknown): void
}

/** `Promise.withResolvers`, which Node 20 lacks. */
export function deferred<T = void>(): Deferred<T> {
  const result = {} as Deferred<T>
  result.promise = new Promise<T>((resolve, reject) => {
    result.resolve = resolve
    result.reject = reject
  })
  return result
}
