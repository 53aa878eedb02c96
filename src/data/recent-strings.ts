import { integerAt } from './format.js'

/** A slot holds a serialized string of up to this many 32-bit words, with its flags and its length. */
const SLOT_WORDS = 16
const MOST_SLOTS = 8192
/** A vector is taken to have few repeats once its misses have outnumbered its hits by this many. */
const MOST_NET_MISSES = 8192

/**
 * Recognizes a string that a vector has already had, by its bytes. Most of the time that reading strings takes is V8's, in making
 * them and then moving them from one generation to the next. A repeat that shares the first string costs neither.
 */
export class RecentStrings {
  readonly #words: Int32Array
  readonly #strings: (string | null | undefined)[]
  readonly #hashShift: number
  /** Where the string that was last missed belongs, or -1 if it can't be kept. */
  #missedSlot = -1
  #netMisses = 0

  constructor(vectorLength: number) {
    this.#hashShift = Math.clz32(Math.min(MOST_SLOTS, vectorLength / 4)) + 1
    const slots = 2 ** (32 - this.#hashShift)
    this.#words = new Int32Array(slots * SLOT_WORDS)
    this.#strings = Array<string | null | undefined>(slots).fill(undefined)
  }

  get isWorthAsking(): boolean {
    return this.#netMisses <= MOST_NET_MISSES
  }

  /** Returns the string that is serialized between these offsets, if it is known. If not, pass it to `keep`. */
  find(bytes: Uint8Array, start: number, end: number): string | null | undefined {
    this.#missedSlot = -1
    if (end - start > 4 * SLOT_WORDS) return undefined
    const last = (end - start - 1) >> 2
    let hash = 0
    for (let index = 1; index <= last; index++)
      hash = Math.imul(hash ^ (hash >>> 15) ^ wordAt(bytes, start + 4 * index, end), 0x9e3779b1)
    const slot = hash >>> this.#hashShift
    const words = this.#words
    let difference = 0
    for (let index = 0, at = slot * SLOT_WORDS; index <= last; index++, at++) {
      const word = wordAt(bytes, start + 4 * index, end)
      difference |= (words[at] as number) ^ word
      words[at] = word
    }
    const known = difference === 0 ? this.#strings[slot] : undefined
    this.#netMisses += known === undefined ? 1 : -1
    if (known === undefined) this.#missedSlot = slot
    return known
  }

  keep(text: string | null): void {
    if (this.#missedSlot !== -1) this.#strings[this.#missedSlot] = text
  }
}

/** A string's last word overlaps the one before it, so that no byte past the end is read. */
function wordAt(bytes: Uint8Array, at: number, end: number): number {
  return integerAt(bytes, Math.min(at, end - 4))
}
