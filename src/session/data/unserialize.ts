import { isUtf8 } from 'node:buffer'

import { flags, HEADER_LENGTH, types, unmappedTypes } from './format.js'
import { noMapping, type Step, within } from './no-mapping.js'
import type { RObject, RVector } from './r-object.js'

/** Reads an object from the chunks that R's serializer wrote. Numbers are copied once, into their final array. */
export function unserialize(chunks: Buffer[]): RObject {
  if (chunks.length === 0) return null
  const reader = new Reader(chunks)
  reader.bytes(HEADER_LENGTH)
  return reader.object()
}

class Reader {
  readonly #chunks: Iterator<Buffer, undefined>
  /** What a later reference can point to. */
  readonly #symbols: string[] = []
  readonly #path: Step[] = []
  #chunk: Buffer = Buffer.alloc(0)
  #offset = 0

  constructor(chunks: Buffer[]) {
    this.#chunks = chunks.values()
  }

  object(head = this.#integer()): RObject {
    const type = head & 0xff
    if (type === types.null) return null
    const unmapped =
      type === types.reference ? 'a symbol or environment' : head & flags.s4 ? 'an S4 object' : unmappedTypes[type]
    if (unmapped) throw noMapping(unmapped, this.#path)

    const vector = this.#vector(type, this.#length())
    while (head & flags.attributes && (this.#integer() & 0xff) === types.pairlist) {
      const attribute = this.#symbol()
      const next = this.#integer()
      // A pointer or environment on the side, as data.table and readr attach, means nothing outside its process.
      if ((next & 0xff) === types.leftOut) this.#skipLeftOut()
      else
        vector.attributes.set(
          attribute,
          within(this.#path, { attribute }, () => this.object(next)),
        )
    }
    return vector
  }

  #skipLeftOut(): void {
    this.#integer()
    this.#vector(types.character, this.#length())
    this.#symbols.push('')
  }

  bytes(length: number): Buffer {
    if (this.#offset + length > this.#chunk.length) return this.#fill(Buffer.allocUnsafe(length))
    this.#offset += length
    return this.#chunk.subarray(this.#offset - length, this.#offset)
  }

  #vector(type: number, length: number): RVector {
    const attributes = new Map<string, RObject>()
    switch (type) {
      case types.logical:
        return { type: 'logical', values: this.#fill(new Int32Array(length)), attributes }
      case types.integer:
        return { type: 'integer', values: this.#fill(new Int32Array(length)), attributes }
      case types.double:
        return { type: 'double', values: this.#fill(new Float64Array(length)), attributes }
      case types.raw:
        return { type: 'raw', values: this.#fill(new Uint8Array(length)), attributes }
      case types.character:
        return { type: 'character', values: Array.from({ length }, () => this.#string()), attributes }
      case types.list:
        return {
          type: 'list',
          values: Array.from({ length }, (_, index) => within(this.#path, index, () => this.object())),
          attributes,
        }
      default:
        throw noMapping(`an R object of type ${type}`, this.#path)
    }
  }

  #length(): number {
    const length = this.#integer()
    return length === -1 ? this.#integer() * 2 ** 32 + (this.#integer() >>> 0) : length
  }

  #string(): string | null {
    const head = this.#integer()
    const length = this.#integer()
    if (length === -1) return null
    const bytes = this.bytes(length)
    const text = bytes.toString(head & flags.latin1 ? 'latin1' : 'utf8')
    if (text.includes('\uFFFD') && !isUtf8(bytes)) throw noMapping('a string that is not valid UTF-8', this.#path)
    // R reads Latin-1 as Windows-1252, and the two differ in this range.
    const isAmbiguous = head & flags.bytes || (head & flags.latin1 && /[\x80-\x9f]/.test(text))
    if (isAmbiguous) throw noMapping('a string of raw or Windows-1252 bytes, which enc2utf8() may convert', this.#path)
    return text
  }

  #symbol(): string {
    const head = this.#integer()
    const index =
      (head & 0xff) === types.reference ? head >>> 8 || this.#integer() : this.#symbols.push(this.#string() ?? '')
    return this.#symbols[index - 1] ?? ''
  }

  #integer(): number {
    if (this.#offset + 4 > this.#chunk.length) return this.bytes(4).readInt32LE()
    this.#offset += 4
    return this.#chunk.readInt32LE(this.#offset - 4)
  }

  #fill<T extends ArrayBufferView>(array: T): T {
    const target = new Uint8Array(array.buffer, array.byteOffset, array.byteLength)
    for (let filled = 0; filled < target.length;) {
      if (this.#offset === this.#chunk.length) {
        const { value } = this.#chunks.next()
        if (!value) throw new Error('the object that R sent was cut short')
        this.#chunk = value
        this.#offset = 0
      }
      const piece = this.#chunk.subarray(this.#offset, this.#offset + target.length - filled)
      target.set(piece, filled)
      filled += piece.length
      this.#offset += piece.length
    }
    return array
  }
}
