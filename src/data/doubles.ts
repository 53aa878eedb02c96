// R's NA is one of the many NaNs that a double can be, and JavaScript's numbers can't tell them apart.
import { arrayFor } from './map-items.js'

/** The low and high 32 bits of R's `NA_real_` and `NaN`. `R_IsNA()` in R's src/main/arithmetic.c tests only the low half. */
const NA_BITS = [1954, 0x7ff0_0000] as const
const NAN_BITS = [0, 0x7ff8_0000] as const

/**
 * Maps an array from `withNulls` to the doubles that it came from, if any of their NaNs had other bits than the two above.
 * Arithmetic makes such NaNs, and the haven package uses their bits to record why a value is missing.
 */
const originals = new WeakMap<readonly unknown[], Float64Array>()

export function hasNA(values: Float64Array): boolean {
  let words: Uint32Array | undefined
  for (let index = 0; index < values.length; index++)
    if (Number.isNaN(values[index]) && (words ??= wordsOf(values))[2 * index] === NA_BITS[0]) return true
  return false
}

/** Returns the doubles with null for NA, as an array that `toDoubles` turns back into the same bits. */
export function withNulls(values: Float64Array): (number | null)[] {
  const words = wordsOf(values)
  const items = arrayFor<number | null>(values.length)
  let hasUnusualBits = false
  for (let index = 0; index < values.length; index++) {
    const value = values[index] as number
    if (!Number.isNaN(value)) {
      items[index] = value
      continue
    }
    const isNA = words[2 * index] === NA_BITS[0]
    const usual = isNA ? NA_BITS : NAN_BITS
    hasUnusualBits ||= words[2 * index] !== usual[0] || words[2 * index + 1] !== usual[1]
    items[index] = isNA ? null : NaN
  }
  if (hasUnusualBits) originals.set(items, values)
  return items
}

/**
 * Null is NA. An NA or NaN that is still at the index where `withNulls` put it gets its original bits back. Returns undefined if
 * an item is neither a number nor null.
 */
export function toDoubles(items: readonly unknown[]): Float64Array | undefined {
  const values = new Float64Array(items.length)
  const original = originals.get(items)
  const originalWords = original && wordsOf(original)
  let words: Uint32Array | undefined
  for (let index = 0; index < values.length; index++) {
    const item = items[index]
    if (typeof item === 'number' && !Number.isNaN(item)) {
      values[index] = item
      continue
    }
    if (item !== null && typeof item !== 'number') return undefined
    const at = 2 * index
    const isUnchanged =
      originalWords && Number.isNaN(original[index]) && (originalWords[at] === NA_BITS[0]) === (item === null)
    // A JavaScript NaN that was read from an NA can still have the NA's bits, so the right bits are always written.
    const bits = isUnchanged ? originalWords.subarray(at, at + 2) : item === null ? NA_BITS : NAN_BITS
    words ??= wordsOf(values)
    words[at] = bits[0]
    words[at + 1] = bits[1]
  }
  return values
}

function wordsOf(values: Float64Array): Uint32Array {
  return new Uint32Array(values.buffer, values.byteOffset, 2 * values.length)
}
