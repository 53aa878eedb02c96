import { setImmediate } from 'node:timers/promises'

import { Serialized } from '../data/serialize.js'
import { WireWriter } from '../data/wire-writer.js'
import { type Id, success } from '../jsonrpc/envelope.js'
import { stringifyJson } from '../jsonrpc/json.js'
import type { Form } from '../workspace/operations/named-data.js'
import { convert } from './convert.js'

const SLICE_BYTES = 64 * 1024
/** How long the work goes on before other clients get a turn. */
const TURN_MS = 10

type AddToReply = (piece: string | Uint8Array) => void

/** A result with the user's data in it. The data may be large, so it is written a slice at a time. */
export class DataResult {
  readonly #fields: object
  readonly #data: Serialized
  readonly #form: Form | 'serialized' | undefined

  constructor(fields: object, data: Serialized, form: Form | 'serialized' | undefined) {
    this.#fields = fields
    this.#data = data
    this.#form = form
  }

  /** Passes the start of the reply to `addToReply`, and returns the rest. */
  async write(id: Id, addToReply: AddToReply): Promise<string> {
    const form = this.#form
    const { pieces } = this.#data
    if (form === 'arrow' || form === 'serialized') {
      const bytes = new Serialized(form === 'arrow' ? await convert('toArrow', pieces) : pieces)
      addToReply(`${stringifyJson(success(id, { ...this.#fields, bytes: bytes.size }))}\n`)
      await inSlices(bytes.pieces, addToReply)
      return ''
    }
    addToReply(`${stringifyJson(success(id, this.#fields)).slice(0, -'}}'.length)},"object":`)
    if (form === 'plain') await inSlices(await convert('toPlain', pieces), addToReply)
    else {
      const writer = new WireWriter(addToReply)
      await inSlices(pieces, (slice) => writer.push(slice))
      writer.end()
    }
    return '}}'
  }
}

/** Empties `pieces` as it goes, so that the pieces that have been written can be garbage collected. */
async function inSlices(pieces: Uint8Array[], take: (slice: Buffer) => void): Promise<void> {
  let turnEnd = performance.now() + TURN_MS
  for (let piece = pieces.reverse().pop(); piece; piece = pieces.pop()) {
    for (let start = 0; start < piece.length; start += SLICE_BYTES) {
      take(Buffer.from(piece.buffer, piece.byteOffset + start, Math.min(SLICE_BYTES, piece.length - start)))
      if (performance.now() < turnEnd) continue
      await setImmediate()
      turnEnd = performance.now() + TURN_MS
    }
  }
}
