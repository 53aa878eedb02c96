// What the items of a classed vector mean. R stores a day as a number and a label as a code, and any package can invent
// more such classes, so an item is shown as it is stored only if every one of its classes is known to allow that.
import { attributeItems } from './attributes.js'
import type { Cell, RVector } from './values.js'

export const DAY_MS = 86_400_000

/** The classes that change how R prints or subsets a vector, and not what its items are. */
const TRANSPARENT_CLASSES = new Set([
  'logical', 'integer', 'integer64', 'double', 'numeric', 'character', 'raw', 'list', 'matrix', 'array',
  'AsIs', 'noquote', 'table', 'xtabs', 'ftable', 'ts', 'mts', 'zoo', 'zooreg', 'xts', 'loadings', 'poly',
  'glue', 'fs_path', 'blob', 'vctrs_list_of', 'vctrs_vctr',
]) // prettier-ignore

/** Returns a function that reads one item as its value, or undefined if arf doesn't know what the class means. */
export function itemReader(vector: RVector): ((index: number) => Cell) | undefined {
  const { values, classes } = vector
  // zoo hides the class of what it holds, such as a factor's, in this attribute.
  if (vector.attributes.oclass) return undefined
  if (classes.every((name) => TRANSPARENT_CLASSES.has(name))) return (index) => values[index] ?? null
  // The classes below all count in ordinary numbers.
  if (classes.includes('integer64')) return undefined

  if (classes.includes('factor')) return (index) => labelAt(vector, index)
  if (classes.includes('Date')) return (index) => dayAt(vector, index)
  if (classes.includes('POSIXct')) return (index) => dateAt(vector, index)
  if (classes.includes('hms') || classes.includes('ITime')) return (index) => clockTimeAt(vector, index)
  if (classes.includes('numeric_version')) return (index) => versionAt(vector, index)
  return undefined
}

export function labelAt(factor: RVector, index: number): string | null {
  return attributeItems<string[]>(factor, 'levels')?.[numberAt(factor, index) - 1] ?? null
}

export function dayAt(days: RVector, index: number): string | null {
  return (
    toDate(Math.floor(numberAt(days, index)) * DAY_MS)
      ?.toISOString()
      .split('T')[0] ?? null
  )
}

export function dateAt(seconds: RVector, index: number): Date | null {
  return toDate(Math.round(numberAt(seconds, index) * 1000))
}

/** HH:MM:SS, to the microsecond. An hms is a duration too, so it can be negative or pass 24 hours. */
function clockTimeAt(seconds: RVector, index: number): string | null {
  const micros = Math.round(numberAt(seconds, index) * 1e6)
  if (!Number.isFinite(micros)) return null
  const whole = Math.floor(Math.abs(micros) / 1e6)
  const parts = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60, whole % 60]
  const fraction = `.${String(Math.abs(micros) % 1e6).padStart(6, '0')}`.replace(/\.?0*$/, '')
  return `${micros < 0 ? '-' : ''}${parts.map((part) => String(part).padStart(2, '0')).join(':')}${fraction}`
}

/** Each version is a vector of integers, which is empty for NA. */
function versionAt(versions: RVector, index: number): string | null {
  return (versions.values[index] as Int32Array | null)?.join('.') || null
}

/** NA is NaN. R lets any vector carry any class, so the item may be no number at all. */
function numberAt(vector: RVector, index: number): number {
  const item = vector.values[index] ?? NaN
  if (typeof item === 'number') return item
  throw new TypeError(`A vector of class ${vector.classes[0]} must hold numbers; use \`values\`, or convert it in R`)
}

function toDate(ms: number): Date | null {
  const date = new Date(ms)
  return Number.isNaN(date.getTime()) ? null : date
}
