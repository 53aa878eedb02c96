/**
 * Like `{ ...base, ...changes }`, for code that every request runs. Node 20 takes 2 µs for each key that follows a leading spread
 * and is new to it, and gives each result a shape of its own, which slows down whatever reads it.
 */
export function merged<Base extends object, Changes extends object>(
  base: Base,
  changes: Changes,
): Omit<Base, keyof Changes> & Changes {
  return Object.assign({}, base, changes)
}
