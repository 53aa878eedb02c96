// What a vector's class means. R stores a day as a number and a label as a code, and any package can invent more such classes.
// Plain values, a table's cells and Arrow all ask `kindOf`, so that they agree on what a vector holds.
import { type RVector, strings } from './r-object.js'

/** The first class here that a vector has decides its kind, so hms is ahead of difftime, which it inherits from. */
const KINDS = [
  ['data.frame', 'table'], ['factor', 'factor'], ['Date', 'date'], ['POSIXct', 'datetime'], ['POSIXlt', 'posixlt'],
  ['hms', 'clock'], ['ITime', 'clock'], ['difftime', 'duration'], ['numeric_version', 'version'], ['vctrs_rcrd', 'record'],
] as const // prettier-ignore

/** The classes that change how R prints or subsets a vector, and not what its items mean. */
const BARE_CLASSES = new Set([
  'logical', 'integer', 'integer64', 'double', 'numeric', 'character', 'raw', 'list', 'matrix', 'array',
  'AsIs', 'noquote', 'table', 'xtabs', 'ftable', 'ts', 'mts', 'zoo', 'zooreg', 'xts', 'loadings', 'poly',
  'glue', 'fs_path', 'blob', 'vctrs_list_of', 'vctrs_vctr',
]) // prettier-ignore

/** The items of a `bare` vector are its values. Those of an `unknown` one may mean anything. */
export type Kind = (typeof KINDS)[number][1] | 'bare' | 'unknown'

/** For each of a difftime's `units`. */
export const SECONDS_PER_UNIT: Record<string, number> = { secs: 1, mins: 60, hours: 3600, days: 86_400, weeks: 604_800 }

/** `hasOclass` is for zoo, which hides the class of what it holds, such as a factor's, in the attribute `oclass`. */
export function kindOf(classes: readonly string[], hasOclass: boolean): Kind {
  if (hasOclass) return 'unknown'
  if (classes.every((name) => BARE_CLASSES.has(name))) return 'bare'
  // Dates, times and the other kinds count in ordinary numbers.
  if (classes.includes('integer64')) return 'unknown'
  return KINDS.find(([name]) => classes.includes(name))?.[1] ?? 'unknown'
}

export function kindOfObject({ attributes }: RVector): Kind {
  return kindOf(strings(attributes.get('class') ?? null), attributes.has('oclass'))
}
