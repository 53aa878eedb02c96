import { flags, types } from './format.js'
import { PackedStrings } from './packed-strings.js'
import type { RObject, RVector } from './r-object.js'
import { type NumberArray, SMALL_ARRAY_BYTES, writeSmallArray } from './small-arrays.js'

/** An array of at least this many bytes is returned as a view of itself, and is not copied. */
const LARGE_BYTES = 64 * 1024
/** Node 20 can't view more than 4 GiB as bytes, though an array of doubles may be larger. */
const PIECE_BYTES = 2 ** 30
/** The format's version, then those of the R that wrote it and the oldest that can read it. */
const VERSIONS = [2, 0x040200, 0x020300]

/** Writing a short string of ASCII byte by byte is quicker than a call into Node. */
const SHORT_CHARACTERS = 64
/** A character vector of this many items is worth packing. */
const MANY_STRINGS = 64

/** Bytes for the worker, or strings that are packed as they are sent, so that R reads one block while Node makes the next. */
export type Piece = Uint8Array | PackedStrings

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
  return new Writer({ packsStrings: false }).write(object) as Uint8Array[]
}

/** The same, with long character vectors packed, which is quicker on both sides. Only the worker's channel can read this. */
export function serializeForWorker(object: RObject): Piece[] {
  return new Writer({ packsStrings: true }).write(object)
}

class Writer {
  readonly #packsStrings: boolean
  readonly #pieces: Piece[] = []
  #buffer = Buffer.allocUnsafe(512)
  #length = this.#buffer.write('B\n')

  constructor({ packsStrings }: { packsStrings: boolean }) {
    this.#packsStrings = packsStrings
  }

  write(object: RObject): Piece[] {
    for (const version of VERSIONS) this.#integer(version)
    this.#object(object)
    this.#flush()
    return this.#pieces
  }

  #object(object: RObject): void {
    if (object === null) return this.#integer(types.null)
    const { type, values, attributes } = object
    // R reads no attributes after what a hook has read.
    if (this.#packsStrings && type === 'character' && values.length >= MANY_STRINGS && attributes.size === 0)
      return this.#packedStrings(values)
    this.#integer(
      types[type] | (attributes.size > 0 ? flags.attributes : 0) | (attributes.has('class') ? flags.object : 0),
    )
    if (values.length < 2 ** 31) this.#integer(values.length)
    else for (const part of [-1, Math.floor(values.length / 2 ** 32), values.length | 0]) this.#integer(part)
    this.#values(object)
    if (attributes.size === 0) return

    for (const [name, value] of attributes) {
      this.#integer(types.pairlist | flags.tag)
      this.#integer(types.symbol)
      this.#string(name)
      this.#object(value)
    }
    this.#integer(types.null)
  }

  #values({ type, values }: RVector): void {
    if (type === 'list') for (const item of values) this.#object(item)
    else if (type === 'character') for (let at = 0; at < values.length; at++) this.#string(values[at] as string | null)
    else this.#bytes(values)
  }

  #bytes(values: NumberArray): void {
    const { byteLength } = values
    if (byteLength >= LARGE_BYTES) {
      this.#flush()
      for (let start = 0; start < byteLength; start += PIECE_BYTES) {
        const size = Math.min(PIECE_BYTES, byteLength - start)
        this.#pieces.push(new Uint8Array(values.buffer, values.byteOffset + start, size))
      }
      return
    }
    const buffer = this.#reserve(byteLength)
    if (byteLength <= SMALL_ARRAY_BYTES) writeSmallArray(values, buffer, this.#length)
    else buffer.set(new Uint8Array(values.buffer, values.byteOffset, byteLength), this.#length)
    this.#length += byteLength
  }

  #packedStrings(values: (string | null)[]): void {
    const blocks = new PackedStrings(values)
    // The two zeros are the names that R passes to the hook, of which there are none. See `InStringVec()` in R's src/main/serialize.c.
    for (const integer of [types.hooked, 0, 0, values.length, blocks.largestBlock]) this.#integer(integer)
    if (blocks.suitsStreaming) {
      this.#flush()
      this.#pieces.push(blocks)
    } else for (const block of blocks) this.#bytes(block)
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
    if (this.#length + size > this.#buffer.length) {
      this.#flush()
      this.#buffer = Buffer.allocUnsafe(Math.max(size, LARGE_BYTES))
    }
    return this.#buffer
  }

  /** Ends the current piece. The next one starts in what is left of the buffer. */
  #flush(): void {
    if (this.#length > 0) this.#pieces.push(this.#buffer.subarray(0, this.#length))
    this.#buffer = this.#buffer.subarray(this.#length)
    this.#length = 0
  }
}
