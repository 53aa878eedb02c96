// R has no 64-bit integers. The bit64 package, and with it data.table, DBI and arrow, keeps each one in the eight bytes
// of a double, and marks the vector with the class `integer64`.
import { DEEPEST_NESTING } from './no-mapping.js'
import { type RVector, vectorOf } from './r-object.js'

export const NA_INTEGER64 = -(2n ** 63n)

const LARGEST_EXACT = 2n ** 53n

/** Doubles hold every integer up to 2^53. They hold a few larger ones too, but JSON writes those with other digits. */
export function fitsDouble(integer: bigint | number): boolean {
  return integer >= -LARGEST_EXACT && integer <= LARGEST_EXACT
}

export function fitsInteger64(integer: bigint): boolean {
  return integer > NA_INTEGER64 && integer < -NA_INTEGER64
}

/**
 * Whether a column has a bigint that doubles can't hold. Only such a column becomes integer64 without being asked to, because
 * R's statistics misread that class: for 1, 2, 3 and 5, `mean()` is 2 and `var()` is 0.
 */
export function needsInteger64(items: readonly unknown[]): boolean {
  return items.some((item) => typeof item === 'bigint' && !fitsDouble(item))
}

/**
 * Applies the rule for columns to the cells of a list column, such as DuckDB's lists and structs. The bigints in plain arrays and
 * objects become numbers if doubles can hold all of them. The caller's cells are not changed.
 */
export function withBigintsAsNumbers(cells: unknown[]): unknown[] {
  const bigints: bigint[] = []
  // A value that holds itself, or is nested too deeply, is left for `set` to refuse.
  const enclosing = new Set<object>()
  const convert = (value: unknown): unknown => {
    if (typeof value === 'bigint') {
      bigints.push(value)
      return Number(value)
    }
    if (!isUntypedContainer(value) || enclosing.has(value) || enclosing.size > DEEPEST_NESTING) return value
    const countBefore = bigints.length
    enclosing.add(value)
    const copy = Array.isArray(value)
      ? value.map(convert)
      : Object.fromEntries(Object.entries(value).map(([name, field]) => [name, convert(field)]))
    enclosing.delete(value)
    return bigints.length > countBefore ? copy : value
  }
  const converted = cells.map(convert)
  return needsInteger64(bigints) ? cells : converted
}

function isUntypedContainer(value: unknown): value is object {
  if (Array.isArray(value)) return !('rType' in value)
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype
}

export function isInteger64({ type, attributes }: Pick<RVector, 'type' | 'attributes'>): boolean {
  const classes = type === 'double' ? attributes.get('class') : undefined
  return classes?.type === 'character' && classes.values.includes('integer64')
}

/** Views the same bytes, without a copy. */
export function bigintsOf(doubles: Float64Array): BigInt64Array {
  return new BigInt64Array(doubles.buffer, doubles.byteOffset, doubles.length)
}

/** Views the same bytes, without a copy. */
export function viewAsInteger64(bigints: BigInt64Array): RVector {
  const values = new Float64Array(bigints.buffer, bigints.byteOffset, bigints.length)
  return { type: 'double', values, attributes: new Map([['class', vectorOf('character', ['integer64']) ?? null]]) }
}

/** Takes bigints, safe integers and null for NA. Returns undefined if an item is anything else, or out of range. */
export function toInteger64(items: readonly unknown[]): RVector | undefined {
  const bigints = new BigInt64Array(items.length)
  for (let index = 0; index < items.length; index++) {
    const item = Number.isSafeInteger(items[index]) ? BigInt(items[index] as number) : items[index]
    if (item === null) bigints[index] = NA_INTEGER64
    else if (typeof item === 'bigint' && fitsInteger64(item)) bigints[index] = item
    else return undefined
  }
  return viewAsInteger64(bigints)
}
