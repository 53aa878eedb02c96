// Reading one item of a vector as the value that it stands for.
import type { Kind } from '../kind.js'
import { attributeItems, kindOfVector } from './attributes.js'
import type { Cell, RVector } from './values.js'

export const DAY_MS = 86_400_000

const READERS: { [Name in Kind]?: (vector: RVector, index: number) => Cell } = {
  factor: labelAt,
  date: dayAt,
  datetime: dateAt,
  clock: clockTimeAt,
  version: versionAt,
}

/** Returns a function that reads one item as its value, or undefined if an item means nothing without its class. */
export function itemReader(vector: RVector, kind = kindOfVector(vector)): ((index: number) => Cell) | undefined {
  const { values } = vector
  const read = READERS[kind]
  return kind === 'bare' ? (index) => values[index] ?? null : read && ((index) => read(vector, index))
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
