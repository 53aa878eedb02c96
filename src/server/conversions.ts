// The conversions of data that need a whole object in memory. For a large object they run on a thread of their own.
import type { ArrowOptions } from '../data/arrow/read.js'
import { NoRoomError, Room } from '../data/arrow/room.js'
import { writeArrow } from '../data/arrow/write.js'
import { assertValidObject } from '../data/check.js'
import { writePlain } from '../data/plain-writer.js'
import type { RObject } from '../data/r-object.js'
import { serialize } from '../data/serialize.js'
import { unserialize } from '../data/unserialize.js'
import { toR } from '../data/values/to-r.js'
import { frameFromArrow } from '../data/values/vector-classes.js'
import { fromWireObject } from '../data/wire.js'
import { type Parsed, parseMessage } from '../jsonrpc/envelope.js'
import { ArfError, toWire } from '../protocol/errors.js'

/** The parameter that holds data, by method. */
const DATA_PARAMETERS: Record<string, string> = { set: 'value', call: 'args' }

export const conversions = {
  toPlain: writePlain,
  toArrow: (pieces: Uint8Array[]): Uint8Array[] => [writeArrow(unserialize(pieces))],

  /** A few bytes of Arrow can make a large table. With `mostBytes`, this returns no pieces for one that takes more. */
  fromArrow(pieces: Uint8Array[], { mostBytes, ...options }: ArrowOptions & { mostBytes?: number } = {}): Uint8Array[] {
    try {
      return checkAndSerialize(toR(frameFromArrow(Buffer.concat(pieces), options, new Room(mostBytes))))
    } catch (error) {
      if (error instanceof NoRoomError && mostBytes !== undefined) return []
      throw error instanceof TypeError || error instanceof RangeError
        ? new ArfError('INVALID_PARAMS', error.message)
        : error
    }
  },

  /** Passing a parsed value between threads would take as long as parsing it, so the request's data is returned serialized. */
  parseRequest([body]: Uint8Array[]): { parsed: Parsed; data?: Uint8Array[] } {
    const parsed = parseMessage(body as Uint8Array)
    const { method = '', params, id = null } = parsed.type === 'request' ? parsed.message : {}
    const name = Object.hasOwn(DATA_PARAMETERS, method) ? DATA_PARAMETERS[method] : undefined
    if (!name || !params || Array.isArray(params) || !params[name]) return { parsed }
    try {
      const object = fromWireObject(params[name])
      if (name === 'args' && object?.type !== 'list')
        throw new ArfError('INVALID_PARAMS', 'Invalid params: args: expected an R list')
      delete params[name]
      return { parsed, data: checkAndSerialize(object) }
    } catch (error) {
      return { parsed: { type: 'invalid', reply: { jsonrpc: '2.0', id, error: toWire(error) } } }
    }
  },
}

function checkAndSerialize(object: RObject): Uint8Array[] {
  assertValidObject(object)
  return serialize(object)
}
