import { flags, types } from './format.js'
import type { RObject, RVector } from './r-object.js'

/** An array of at least this many bytes is returned as a view of itself, and is not copied. */
const LARGE_BYTES = 64 * 1024
/** Node 20 can't view more than 4 GiB as bytes, though an array of doubles may be larger. */
const PIECE_BYTES = 2 ** 30
/** The format's version, then those of the R that wrote it and the oldest that can read it. */
const VERSIONS = [2, 0x040200, 0x020300]

/** Writing a short string of ASCII byte by byte is quicker than a call into Node. */
const SHORT_CHARACTERS = 64

/** An object that stays as R serialized it, on its way through a server. */
export class Serialized {
  readonly pieces: Uint8Array[]

  constructor(pieces: Uint8Array[]) {
    this.pieces = pieces
  }

  get size(): number {
    return this.pieces.reduce((size, piece) => size + piece.length, 0)
  }
}

/** Returns the pieces that R's unserializer reads as this object. Large pieces are views of the object's own arrays. */
export function serialize(object: RObject): Uint8Array[] {
  const writer = new Writer()
  writer.object(object)
  return writer.end()
}

class Writer {
  readonly #pieces: Uint8Array[] = []
  #buffer = Buffer.allocUnsafe(256)
  #length = this.#buffer.write('B\n')

  constructor() {
    for (const version of VERSIONS) this.#integer(version)
  }

  object(object: RObject): void {
    if (object === null) return this.#integer(types.null)
    const { type, values, attributes } = object
    this.#integer(
      types[type] | (attributes.size > 0 ? flags.attributes : 0) | (attributes.has('class') ? flags.object : 0),
    )
    if (values.length < 2 ** 31) this.#integer(values.length)
    else for (const part of [-1, Math.floor(values.length / 2 ** 32), values.length | 0]) this.#integer(part)
    this.#values(object)

    for (const [name, value] of attributes) {
      this.#integer(types.pairlist | flags.tag)
      this.#integer(types.symbol)
      this.#string(name)
      this.object(value)
    }
    if (attributes.size > 0) this.#integer(types.null)
  }

  end(): Uint8Array[] {
    this.#flush(0)
    return this.#pieces
  }

  #values({ type, values }: RVector): void {
    if (type === 'list') for (const item of values) this.object(item)
    else if (type === 'character') for (let at = 0; at < values.length; at++) this.#string(values[at] as string | null)
    else if (values.byteLength < LARGE_BYTES) {
      const bytes = new Uint8Array(values.buffer, values.byteOffset, values.byteLength)
      this.#reserve(bytes.length).set(bytes, this.#length)
      this.#length += bytes.length
    } else {
      this.#flush(LARGE_BYTES)
      for (let start = 0; start < values.byteLength; start += PIECE_BYTES) {
        const size = Math.min(PIECE_BYTES, values.byteLength - start)
        this.#pieces.push(new Uint8Array(values.buffer, values.byteOffset + start, size))
      }
    }
  }

  /** Returns false, with nothing written, unless the text is ASCII. */
  #shortString(text: string): boolean {
    const buffer = this.#reserve(8 + text.length)
    const start = this.#length + 8
    for (let index = 0; index < text.length; index++) {
      const code = text.charCodeAt(index)
      if (code > 0x7f) return false
      buffer[start + index] = code
    }
    // Two integers, each of which fits in its first byte.
    for (let at = start - 7; at < start; at++) buffer[at] = 0
    buffer[start - 8] = types.string
    buffer[start - 4] = text.length
    this.#length = start + text.length
    return true
  }

  #string(text: string | null): void {
    if (text !== null && text.length <= SHORT_CHARACTERS && this.#shortString(text)) return
    const size = text === null ? -1 : Buffer.byteLength(text)
    this.#integer(types.string | (text === null ? 0 : flags.utf8))
    this.#integer(size)
    if (text !== null) this.#length = this.#reserve(size).write(text, this.#length) + this.#length
  }

  #integer(value: number): void {
    this.#length = this.#reserve(4).writeInt32LE(value, this.#length)
  }

  #reserve(size: number): Buffer {
    if (this.#length + size > this.#buffer.length) this.#flush(Math.max(size, LARGE_BYTES))
    return this.#buffer
  }

  #flush(nextSize: number): void {
    if (this.#length > 0) this.#pieces.push(this.#buffer.subarray(0, this.#length))
    this.#buffer = Buffer.allocUnsafe(nextSize)
    this.#length = 0
  }
}
