import { isUtf8 } from 'node:buffer'

import { assertStringFits } from './capacity.js'
import { flags, HEADER_LENGTH, integerAt, types, unmappedTypes } from './format.js'
import { DEEPEST_NESTING, noMappingAt } from './no-mapping.js'

/** A parser that yields whenever it needs the next chunk. */
export type Reading<T> = Generator<void, T>

/** V8 copies a slice of up to this many characters. A longer one keeps the whole text alive. */
const LONGEST_COPIED = 12

export const arrayTypes = {
  [types.logical]: ['logical', Int32Array],
  [types.integer]: ['integer', Int32Array],
  [types.double]: ['double', Float64Array],
  [types.raw]: ['raw', Uint8Array],
} as const

/**
 * Reads what R's serializer writes, as it arrives, and keeps no chunk. A subclass says what becomes of each object. The worker
 * has checked the value and named any place that has no mapping, but R is not trusted, so the reader checks again.
 */
export abstract class Reader<Result> {
  protected chunk!: Buffer
  protected offset = 0
  /** The symbols read so far. R writes a repeated symbol as an index into this list. */
  readonly #symbols: string[] = []
  #depth = 0
  #reading: Reading<Result> | undefined
  #outcome: { result: Result } | { error: unknown } | undefined
  /** The current chunk decoded as Latin-1, from which ASCII strings are sliced. It is made on first use. */
  #chunkText: string | undefined

  push(chunk: Buffer): void {
    if (this.#outcome) return
    this.chunk = chunk
    this.offset = 0
    this.#chunkText = undefined
    try {
      const step = (this.#reading ??= this.#whole()).next()
      if (step.done) this.#outcome = { result: step.value }
    } catch (error) {
      this.#outcome = { error }
    }
  }

  /** Returns null if nothing was sent, and throws for what has no mapping or is too large for JavaScript. */
  end(): Result | null {
    if (!this.#reading) return null
    if (!this.#outcome) throw new Error('the object that R sent was cut short')
    if ('error' in this.#outcome) throw this.#outcome.error
    return this.#outcome.result
  }

  /** `head` is the integer that starts an object. */
  protected abstract object(head: number): Reading<Result>

  /** Returns a vector's type. Call it before reading the vector, and call `leave` after reading the attributes. */
  protected enter(head: number): number {
    const type = head & 0xff
    const isVector = type in arrayTypes || type === types.character || type === types.list
    if (head & flags.s4 || !isVector)
      throw noMappingAt(head & flags.s4 ? 'an S4 object' : (unmappedTypes[type] ?? `an R object of type ${type}`), '')
    if (this.#depth++ > DEEPEST_NESTING) throw noMappingAt(`nesting more than ${DEEPEST_NESTING} deep`, '')
    return type
  }

  protected leave(): void {
    this.#depth--
  }

  protected *length(): Reading<number> {
    const length = this.bufferedInteger() ?? (yield* this.integer())
    return length === -1 ? (yield* this.integer()) * 2 ** 32 + ((yield* this.integer()) >>> 0) : length
  }

  /** Returns the name and the head of a vector's next attribute, or undefined after the last. */
  protected *attribute(): Reading<[name: string, head: number] | undefined> {
    while (((this.bufferedInteger() ?? (yield* this.integer())) & 0xff) === types.pairlist) {
      const name = yield* this.#symbol()
      const head = this.bufferedInteger() ?? (yield* this.integer())
      if ((head & 0xff) !== types.hooked) return [name, head]
      // An attribute that holds a pointer or an environment, as data.table and readr add, is dropped. It means nothing
      // outside R's process.
      yield* this.integer()
      for (let count = yield* this.integer(); count > 0; count--) yield* this.string()
      this.#symbols.push('')
    }
    return undefined
  }

  /** Where the next string ends, if it lies whole in the current chunk, as nearly all do. Otherwise it is -1. */
  protected bufferedStringEnd(): number {
    const start = this.offset + 8
    if (start > this.chunk.length) return -1
    const end = start + Math.max(integerAt(this.chunk, start - 4), 0)
    return end > this.chunk.length ? -1 : end
  }

  /**
   * The fast path for a string that lies whole in the current chunk. Reading each through a generator would take several times as
   * long. `isOneOfMany` makes it worth turning the whole chunk into text.
   */
  protected bufferedString(isOneOfMany: boolean, end = this.bufferedStringEnd()): string | null | undefined {
    if (end === -1) return undefined
    const { chunk } = this
    const start = this.offset + 8
    this.offset = end
    if (integerAt(chunk, start - 4) === -1) return null
    const head = integerAt(chunk, start - 8)
    if (head & flags.ascii && (isOneOfMany || end - start <= LONGEST_COPIED))
      return (this.#chunkText ??= chunk.toString('latin1')).slice(start, end)
    return this.decode(head, chunk, start, end)
  }

  protected *string(): Reading<string | null> {
    const [head, length] = [yield* this.integer(), yield* this.integer()]
    if (length === -1) return null
    assertStringFits(length)
    return this.decode(head, yield* this.fill(Buffer.allocUnsafe(length)), 0, length)
  }

  protected decode(head: number, bytes: Buffer, start: number, end: number): string {
    const text = bytes.toString(head & flags.latin1 ? 'latin1' : 'utf8', start, end)
    if (text.includes('\uFFFD') && !isUtf8(bytes.subarray(start, end)))
      throw noMappingAt('a string that is not valid UTF-8', '')
    return text
  }

  /** The fast path for an integer that lies whole in the current chunk. */
  protected bufferedInteger(): number | undefined {
    if (this.offset + 4 > this.chunk.length) return undefined
    this.offset += 4
    return integerAt(this.chunk, this.offset - 4)
  }

  protected *integer(): Reading<number> {
    return this.bufferedInteger() ?? (yield* this.fill(Buffer.allocUnsafe(4))).readInt32LE()
  }

  protected *fill<T extends ArrayBufferView>(array: T): Reading<T> {
    const target = new Uint8Array(array.buffer, array.byteOffset, array.byteLength)
    for (let filled = 0; filled < target.length;) {
      while (this.offset === this.chunk.length) yield
      const piece = this.chunk.subarray(this.offset, this.offset + target.length - filled)
      target.set(piece, filled)
      filled += piece.length
      this.offset += piece.length
    }
    return array
  }

  *#whole(): Reading<Result> {
    yield* this.fill(new Uint8Array(HEADER_LENGTH))
    return yield* this.object(yield* this.integer())
  }

  *#symbol(): Reading<string> {
    const head = this.bufferedInteger() ?? (yield* this.integer())
    if ((head & 0xff) !== types.reference)
      return this.#symbols[this.#symbols.push((yield* this.string()) ?? '') - 1] ?? ''
    return this.#symbols[(head >>> 8 || (yield* this.integer())) - 1] ?? ''
  }
}
