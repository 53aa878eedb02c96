import { addon } from '../native/addon.js'
import { allocate, HeapBudget, heapCosts } from './capacity.js'
import { flags, types } from './format.js'
import { arrayFor } from './map-items.js'
import { NO_ATTRIBUTES, type RObject, type RVector } from './r-object.js'
import { arrayTypes, Reader, type Reading } from './reader.js'
import { RecentStrings } from './recent-strings.js'
import { readSmallArray, SMALL_ARRAY_BYTES } from './small-arrays.js'

const HUGE_BYTES = 4 * 1024 * 1024
const MANY_STRINGS = 1000

export function unserialize(pieces: Iterable<Uint8Array>): RObject {
  const unserializer = new Unserializer()
  for (const { buffer, byteOffset, length } of pieces) unserializer.push(Buffer.from(buffer, byteOffset, length))
  return unserializer.end()
}

/** Builds the object that R has serialized. Numbers go straight to their final array. */
export class Unserializer extends Reader<RObject> {
  protected heap = new HeapBudget()

  protected *object(head: number): Reading<RObject> {
    if ((head & 0xff) === types.null) return null
    const vector = yield* this.#vector(this.enter(head), yield* this.length())
    if (head & flags.attributes) {
      const attributes = (vector.attributes = new Map<string, RObject>())
      for (let attribute; (attribute = yield* this.attribute());)
        attributes.set(attribute[0], yield* this.object(attribute[1]))
    }
    this.leave()
    return vector
  }

  *#vector(type: number, length: number): Reading<RVector> {
    const attributes = NO_ATTRIBUTES
    this.heap.spend(heapCosts.vector)
    if (type === types.character || type === types.list) this.heap.spendOnArray(length)
    if (type === types.character) {
      const values = arrayFor<string | null>(length)
      const recent = length >= MANY_STRINGS ? new RecentStrings(length) : undefined
      for (let at = 0; (at = this.#takeBufferedStrings(values, at, length, recent)) < length; at++)
        values[at] = this.#spendOnString(yield* this.string())
      return { type: 'character', values, attributes }
    }
    if (type === types.list) {
      const values = arrayFor<RObject>(length)
      for (let at = 0; at < length; at++)
        values[at] = yield* this.object(this.bufferedInteger() ?? (yield* this.integer()))
      return { type: 'list', values, attributes }
    }
    const [name, ArrayType] = arrayTypes[type as keyof typeof arrayTypes]
    const bytes = length * ArrayType.BYTES_PER_ELEMENT
    if (length >= 0 && bytes <= SMALL_ARRAY_BYTES && this.offset + bytes <= this.chunk.length) {
      const values = readSmallArray(this.chunk, this.offset, length, ArrayType.BYTES_PER_ELEMENT)
      this.offset += bytes
      return { type: name, values, attributes } as RVector
    }
    const values = allocate<ArrayBufferView>(ArrayType, length)
    if (bytes >= HUGE_BYTES) addon().preferHugePages(new Uint8Array(values.buffer))
    return { type: name, values: yield* this.fill(values), attributes } as RVector
  }

  /** Returns the index of the first string that isn't whole in the current chunk. V8 runs this loop far faster than it would inside a generator. */
  #takeBufferedStrings(values: (string | null)[], from: number, length: number, recent?: RecentStrings): number {
    const repeats = recent?.isWorthAsking ? recent : undefined
    for (let at = from; at < length; at++) {
      const end = this.bufferedStringEnd()
      if (end === -1) return at
      let text = repeats?.find(this.chunk, this.offset, end)
      if (text === undefined) {
        text = this.#spendOnString(this.bufferedString(recent !== undefined, end) as string | null)
        repeats?.keep(text)
      }
      this.offset = end
      values[at] = text
    }
    return length
  }

  #spendOnString(text: string | null): string | null {
    // A string of one character costs no heap, since V8 shares those.
    if (text !== null && text.length > 1) this.heap.spend(heapCosts.string + text.length)
    return text
  }
}
