import type { RValue, RVector } from './values.js'

interface CachedColumns {
  names: readonly (string | null)[]
  values: readonly RValue[]
  columns: Readonly<Record<string, RValue>>
}

/**
 * Caches each frame's columns. Checking that a frame is unchanged is far quicker than making its names unique
 * again.
 */
const cache = new WeakMap<RVector, CachedColumns>()

/** A frame's columns by their unique names. The object is frozen, since a column added to it would never reach R. */
export function columnsOf(frame: RVector<RValue[]>): Readonly<Record<string, RValue>> {
  const { values, names = [] } = frame
  const cached = cache.get(frame)
  if (cached && areSame(cached.values, values) && areSame(cached.names, names)) return cached.columns

  const keys = uniqueNames(values.map((_, index) => (index < names.length ? (names[index] ?? null) : '')))
  const columns = Object.freeze(Object.fromEntries(keys.map((key, index) => [key, values[index] ?? null])))
  cache.set(frame, { names: [...names], values: [...values], columns })
  return columns
}

/**
 * Does what R's `make.names(unique = TRUE)` does to names that are repeated, empty or NA, and leaves the rest alone:
 * `a`, `a`, an empty name and NA become `a`, `a.1`, `X` and `NA.`.
 */
export function uniqueNames(names: readonly (string | null)[]): string[] {
  const unique = names.map((name) => (name === null ? 'NA.' : name || 'X'))
  const taken = new Set(unique)
  const nextSuffixes = new Map<string, number>()
  // As in R, a name that was given goes ahead of one that was made up.
  const indexes = [...names.keys()]
  for (const index of [...indexes.filter((at) => names[at]), ...indexes.filter((at) => !names[at])]) {
    const name = unique[index] as string
    let suffix = nextSuffixes.get(name)
    if (suffix !== undefined) {
      while (taken.has(`${name}.${suffix}`)) suffix++
      taken.add((unique[index] = `${name}.${suffix}`))
    }
    nextSuffixes.set(name, (suffix ?? 0) + 1)
  }
  return unique
}

function areSame(before: readonly unknown[], now: readonly unknown[]): boolean {
  if (before.length !== now.length) return false
  for (let index = 0; index < now.length; index++) if (before[index] !== now[index]) return false
  return true
}
