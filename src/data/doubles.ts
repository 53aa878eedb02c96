// R's NA is one of the many NaNs that a double can be, and JavaScript's numbers can't tell them apart.
import { mapItems } from './map-items.js'

/** The low and high 32 bits of R's `NA_real_` and `NaN`. `R_IsNA()` in R's src/main/arithmetic.c tests only the low half. */
const NA_BITS = [1954, 0x7ff0_0000] as const
const NAN_BITS = [0, 0x7ff8_0000] as const

/**
 * Maps an array from `withNulls` to the doubles that it came from, if any of their NaNs had other bits than the two above.
 * Arithmetic makes such NaNs, and the haven package uses their bits to record why a value is missing.
 */
const originals = new WeakMap<readonly unknown[], Float64Array>()

export function hasNA(values: Float64Array): boolean {
  // This native search is many times faster than the one below.
  if (!values.includes(NaN)) return false
  const words = wordsOf(values)
  return values.some((value, index) => Number.isNaN(value) && words[2 * index] === NA_BITS[0])
}

/** Returns the doubles with null for NA, as an array that `toDoubles` turns back into the same bits. */
export function withNulls(values: Float64Array): (number | null)[] {
  const words = wordsOf(values)
  let hasUnusualBits = false
  const items = mapItems(values, (value, index) => {
    if (!Number.isNaN(value)) return value
    const isNA = words[2 * index] === NA_BITS[0]
    const [low, high] = isNA ? NA_BITS : NAN_BITS
    hasUnusualBits ||= words[2 * index] !== low || words[2 * index + 1] !== high
    return isNA ? null : NaN
  })
  if (hasUnusualBits) originals.set(items, values)
  return items
}

/** Null is NA. An NA or NaN that is still at the index where `withNulls` put it gets its original bits back. */
export function toDoubles(items: readonly (number | null)[]): Float64Array {
  const values = new Float64Array(items as number[])
  const words = wordsOf(values)
  const original = originals.get(items)
  const originalWords = original && wordsOf(original)
  items.forEach((item, index) => {
    if (item !== null && !Number.isNaN(item)) return
    const at = 2 * index
    const isUnchanged =
      originalWords && Number.isNaN(original[index]) && (originalWords[at] === NA_BITS[0]) === (item === null)
    // A JavaScript NaN that was read from an NA can still have the NA's bits, so the right bits are always written.
    words.set(isUnchanged ? originalWords.subarray(at, at + 2) : item === null ? NA_BITS : NAN_BITS, at)
  })
  return values
}

function wordsOf(values: Float64Array): Uint32Array {
  return new Uint32Array(values.buffer, values.byteOffset, 2 * values.length)
}
