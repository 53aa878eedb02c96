import { isUtf8 } from 'node:buffer'

import { addon } from '../native/addon.js'
import { allocate, assertStringFits, HeapBudget, heapCosts } from './capacity.js'
import { flags, HEADER_LENGTH, types, unmappedTypes } from './format.js'
import { DEEPEST_NESTING, noMapping, type Step } from './no-mapping.js'
import type { RObject, RVector } from './r-object.js'

/** A step that yields whenever it needs the next chunk. */
type Reading<T> = Generator<void, T>

const HUGE_BYTES = 4 * 1024 * 1024

const arrayTypes = {
  [types.logical]: ['logical', Int32Array],
  [types.integer]: ['integer', Int32Array],
  [types.double]: ['double', Float64Array],
  [types.raw]: ['raw', Uint8Array],
} as const

/** Reads what R's serializer writes, as it arrives. No chunk is kept, and numbers go straight to their final array. */
export class Unserializer {
  /** The symbols read so far. R writes a repeated symbol as an index into this list. */
  readonly #symbols: string[] = []
  readonly #path: Step[] = []
  readonly #heap = new HeapBudget()
  #reading: Reading<RObject> | undefined
  #outcome: { object: RObject } | { error: unknown } | undefined
  #chunk!: Buffer
  #offset = 0

  push(chunk: Buffer): void {
    if (this.#outcome) return
    this.#chunk = chunk
    this.#offset = 0
    try {
      const step = (this.#reading ??= this.#whole()).next()
      if (step.done) this.#outcome = { object: step.value }
    } catch (error) {
      this.#outcome = { error }
    }
  }

  /** Returns null if nothing was sent, and throws for what has no mapping or is too large for JavaScript. */
  end(): RObject {
    if (!this.#reading) return null
    if (!this.#outcome) throw new Error('the object that R sent was cut short')
    if ('error' in this.#outcome) throw this.#outcome.error
    return this.#outcome.object
  }

  *#whole(): Reading<RObject> {
    yield* this.#fill(new Uint8Array(HEADER_LENGTH))
    return yield* this.#object(yield* this.#integer())
  }

  *#object(head: number): Reading<RObject> {
    const type = head & 0xff
    if (type === types.null) return null
    const unmapped =
      type === types.reference ? 'a symbol or environment' : head & flags.s4 ? 'an S4 object' : unmappedTypes[type]
    if (unmapped) throw noMapping(unmapped, this.#path)

    const vector = yield* this.#vector(type)
    while (head & flags.attributes && ((yield* this.#integer()) & 0xff) === types.pairlist) {
      const attribute = yield* this.#symbol()
      const next = yield* this.#integer()
      // An attribute that holds a pointer or an environment, as data.table and readr add, is dropped. It means nothing
      // outside R's process.
      if ((next & 0xff) === types.leftOut) yield* this.#skipLeftOut()
      else vector.attributes.set(attribute, yield* this.#within({ attribute }, next))
    }
    return vector
  }

  *#within(step: Step, head: number): Reading<RObject> {
    if (this.#path.push(step) > DEEPEST_NESTING)
      throw noMapping(`nesting more than ${DEEPEST_NESTING} deep`, this.#path)
    const object = yield* this.#object(head)
    this.#path.pop()
    return object
  }

  *#skipLeftOut(): Reading<void> {
    yield* this.#integer()
    yield* this.#vector(types.character)
    this.#symbols.push('')
  }

  *#vector(type: number): Reading<RVector> {
    let length = yield* this.#integer()
    if (length === -1) length = (yield* this.#integer()) * 2 ** 32 + ((yield* this.#integer()) >>> 0)
    const attributes = new Map<string, RObject>()
    this.#heap.spend(heapCosts.vector)
    if (type === types.character || type === types.list) this.#heap.spendOnArray(length)
    if (type === types.character) {
      const values: (string | null)[] = []
      while (values.length < length) values.push(this.#stringAtHand() ?? (yield* this.#string()))
      return { type: 'character', values, attributes }
    }
    if (type === types.list) {
      const values: RObject[] = []
      while (values.length < length) values.push(yield* this.#within(values.length, yield* this.#integer()))
      return { type: 'list', values, attributes }
    }
    if (!(type in arrayTypes)) throw noMapping(`an R object of type ${type}`, this.#path)
    const [name, ArrayType] = arrayTypes[type as keyof typeof arrayTypes]
    return {
      type: name,
      values: yield* this.#fill(allocate<ArrayBufferView>(ArrayType, length)),
      attributes,
    } as RVector
  }

  /**
   * The fast path for a string that lies whole in the current chunk, as nearly all do. Reading each through a generator
   * would take several times as long.
   */
  #stringAtHand(): string | undefined {
    const [chunk, start] = [this.#chunk, this.#offset + 8]
    const end = start <= chunk.length ? start + chunk.readInt32LE(start - 4) : Infinity
    if (end < start || end > chunk.length) return undefined
    this.#offset = end
    return this.#decode(chunk.readInt32LE(start - 8), chunk, start, end)
  }

  *#string(): Reading<string | null> {
    const [head, length] = [yield* this.#integer(), yield* this.#integer()]
    if (length === -1) return null
    assertStringFits(length)
    return this.#decode(head, yield* this.#fill(Buffer.allocUnsafe(length)), 0, length)
  }

  #decode(head: number, bytes: Buffer, start: number, end: number): string {
    // A string of one character costs no heap, since V8 shares those.
    if (end - start > 1) this.#heap.spend(heapCosts.string + end - start)
    const text = bytes.toString(head & flags.latin1 ? 'latin1' : 'utf8', start, end)
    if (text.includes('\uFFFD') && !isUtf8(bytes.subarray(start, end)))
      throw noMapping('a string that is not valid UTF-8', this.#path)
    // R reads Latin-1 as Windows-1252, and the two differ in this range.
    const isAmbiguous = head & flags.bytes || (head & flags.latin1 && /[\x80-\x9f]/.test(text))
    if (isAmbiguous) throw noMapping('a string of raw or Windows-1252 bytes, which enc2utf8() may convert', this.#path)
    return text
  }

  *#symbol(): Reading<string> {
    const head = yield* this.#integer()
    if ((head & 0xff) !== types.reference)
      return this.#symbols[this.#symbols.push((yield* this.#string()) ?? '') - 1] ?? ''
    return this.#symbols[(head >>> 8 || (yield* this.#integer())) - 1] ?? ''
  }

  *#integer(): Reading<number> {
    if (this.#offset + 4 > this.#chunk.length) return (yield* this.#fill(Buffer.allocUnsafe(4))).readInt32LE()
    this.#offset += 4
    return this.#chunk.readInt32LE(this.#offset - 4)
  }

  *#fill<T extends ArrayBufferView>(array: T): Reading<T> {
    const target = new Uint8Array(array.buffer, array.byteOffset, array.byteLength)
    if (target.length >= HUGE_BYTES) addon().preferHugePages(target)
    for (let filled = 0; filled < target.length;) {
      if (this.#offset === this.#chunk.length) yield
      const piece = this.#chunk.subarray(this.#offset, this.#offset + target.length - filled)
      target.set(piece, filled)
      filled += piece.length
      this.#offset += piece.length
    }
    return array
  }
}
