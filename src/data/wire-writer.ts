import { StringDecoder } from 'node:string_decoder'

import { tooLargeError } from '../protocol/errors.js'
import { flags, types } from './format.js'
import { arrayTypes, Reader, type Reading } from './reader.js'

/** A JavaScript client holds a reply in one string, which has room for 2^29 - 24 characters. */
const REPLY_BYTES = 500_000_000
/** How much of a long array or string is converted at a time. Base64 needs a multiple of three. */
const SLICE_BYTES = 48 * 1024

/**
 * Turns R's serialization into the socket's JSON for an R object, without ever holding the object. A list of a million small
 * vectors would take forty times its serialized size as JavaScript objects.
 */
export class WireWriter extends Reader<void> {
  readonly #onText: (text: string) => void
  #text = ''
  #length = 0

  constructor(onText: (text: string) => void) {
    super()
    this.#onText = onText
  }

  override end(): void {
    if (super.end() === null) this.#write('null')
    this.#flush()
  }

  protected *object(head: number): Reading<void> {
    if ((head & 0xff) === types.null) return this.#write('null')
    const [type, length] = [this.enter(head), yield* this.length()]
    if (type === types.character || type === types.list) {
      this.#write(`{"type":"${type === types.list ? 'list' : 'character'}","values":[`)
      for (let index = 0; index < length; index++) {
        if (index > 0) this.#write(',')
        const text = type === types.character ? this.bufferedString(false) : undefined
        if (text !== undefined) this.#write(JSON.stringify(text))
        else yield* type === types.list ? this.object(yield* this.integer()) : this.#longString()
      }
      this.#write(']')
    } else {
      const [name, { BYTES_PER_ELEMENT }] = arrayTypes[type as keyof typeof arrayTypes]
      this.#write(`{"type":"${name}","base64":"`)
      yield* this.#inSlices(length * BYTES_PER_ELEMENT, (bytes) => bytes.toString('base64'))
      this.#write('"')
    }
    let count = 0
    for (let attribute; head & flags.attributes && (attribute = yield* this.attribute()); count++) {
      this.#write(`${count === 0 ? ',"attributes":{' : ','}${JSON.stringify(attribute[0])}:`)
      yield* this.object(attribute[1])
    }
    this.#write(count > 0 ? '}}' : '}')
    this.leave()
  }

  *#longString(): Reading<void> {
    const [head, length] = [yield* this.integer(), yield* this.integer()]
    if (length === -1) return this.#write('null')
    const decoder = new StringDecoder(head & flags.latin1 ? 'latin1' : 'utf8')
    this.#write('"')
    yield* this.#inSlices(length, (bytes) => JSON.stringify(decoder.write(bytes)).slice(1, -1))
    this.#write('"')
  }

  *#inSlices(length: number, convert: (bytes: Buffer) => string): Reading<void> {
    for (let left = length; left > 0; left -= SLICE_BYTES) {
      const size = Math.min(left, SLICE_BYTES)
      const isBuffered = this.offset + size <= this.chunk.length
      this.#write(
        convert(
          isBuffered
            ? this.chunk.subarray(this.offset, (this.offset += size))
            : yield* this.fill(Buffer.allocUnsafe(size)),
        ),
      )
    }
  }

  #write(text: string): void {
    if ((this.#text += text).length >= SLICE_BYTES) this.#flush()
  }

  #flush(): void {
    if ((this.#length += this.#text.length) > REPLY_BYTES)
      throw tooLargeError('its value, as JSON,', { size: this.#length, limit: REPLY_BYTES })
    this.#onText(this.#text)
    this.#text = ''
  }
}
