import { flags, HEADER_LENGTH, types } from './format.js'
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
  readonly #symbols: string[] = []
  #chunk: Buffer = Buffer.alloc(0)
  #offset = 0

  constructor(chunks: Buffer[]) {
    this.#chunks = chunks.values()
  }

  object(): RObject {
    const head = this.#integer()
    if ((head & 0xff) === types.null) return null
    const vector = this.#vector(head & 0xff, this.#length())
    if (head & flags.attributes) {
      while ((this.#integer() & 0xff) === types.pairlist) vector.attributes.set(this.#symbol(), this.object())
    }
    return vector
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
        return { type: 'list', values: Array.from({ length }, () => this.object()), attributes }
      default:
        throw new Error(`R sent an object of type ${type}, which is not plain data`)
    }
  }

  #length(): number {
    const length = this.#integer()
    return length === -1 ? this.#integer() * 2 ** 32 + (this.#integer() >>> 0) : length
  }

  #string(): string | null {
    const head = this.#integer()
    const length = this.#integer()
    return length === -1 ? null : this.bytes(length).toString(head & flags.latin1 ? 'latin1' : 'utf8')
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
