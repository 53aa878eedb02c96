import { addon } from '../native/addon.js'
import { allocate, HeapBudget, heapCosts } from './capacity.js'
import { flags, types } from './format.js'
import type { RObject, RVector } from './r-object.js'
import { arrayTypes, Reader, type Reading } from './reader.js'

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
    while (head & flags.attributes) {
      const attribute = yield* this.attribute()
      if (!attribute) break
      vector.attributes.set(attribute[0], yield* this.object(attribute[1]))
    }
    this.leave()
    return vector
  }

  *#vector(type: number, length: number): Reading<RVector> {
    const attributes = new Map<string, RObject>()
    this.heap.spend(heapCosts.vector)
    if (type === types.character || type === types.list) this.heap.spendOnArray(length)
    if (type === types.character) {
      const values = arrayFor<string | null>(length)
      for (let at = 0; (at = this.#takeBufferedStrings(values, at, length)) < length; at++)
        values[at] = this.#spendOnString(yield* this.string())
      return { type: 'character', values, attributes }
    }
    if (type === types.list) {
      const values: RObject[] = []
      while (values.length < length) values.push(yield* this.object(yield* this.integer()))
      return { type: 'list', values, attributes }
    }
    const [name, ArrayType] = arrayTypes[type as keyof typeof arrayTypes]
    const values = allocate<ArrayBufferView>(ArrayType, length)
    if (values.byteLength >= HUGE_BYTES) addon().preferHugePages(new Uint8Array(values.buffer))
    return { type: name, values: yield* this.fill(values), attributes } as RVector
  }

  /** Returns the index of the first string that isn't whole in the current chunk. V8 runs this loop far faster than it would inside a generator. */
  #takeBufferedStrings(values: (string | null)[], from: number, length: number): number {
    for (let at = from; at < length; at++) {
      const text = this.bufferedString(length >= MANY_STRINGS)
      if (text === undefined) return at
      values[at] = this.#spendOnString(text)
    }
    return length
  }

  #spendOnString(text: string | null): string | null {
    // A string of one character costs no heap, since V8 shares those.
    if (text !== null && text.length > 1) this.heap.spend(heapCosts.string + text.length)
    return text
  }
}

/** An array that has its length from the start is never copied as it fills. Past 2^25 items, V8 would store it as a dictionary. */
function arrayFor<Item>(length: number): Item[] {
  return Array<Item>(length <= 2 ** 25 ? length : 0)
}
