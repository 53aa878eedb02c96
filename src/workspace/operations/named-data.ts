// What `get`, `set`, `call` and `value` share: each moves R objects in one direction or both.
import { limitsForWorker } from '../../data/capacity.js'
import { assertValidObject, isValidRString } from '../../data/check.js'
import type { RObject } from '../../data/r-object.js'
import { Serialized, serialize } from '../../data/serialize.js'
import { unserialize } from '../../data/unserialize.js'
import { fromWireObject } from '../../data/wire.js'
import { ArfError } from '../../protocol/errors.js'
import { limits } from '../../protocol/limits.js'
import type { Schemas } from '../../protocol/schemas.js'
import type { ValueLimits } from '../output/collector.js'

export type Form = 'plain' | 'arrow'
/** A server passes large data through as bytes, so that no value can hold it up. */
export type Data = RObject | Serialized

export const returnsData = {
  returnsData: true,
  decode: (object: RObject): Data => object,
  valueFromJson: (_: unknown, bytes: Uint8Array[]): Data => unserialize(bytes),
} as const

export function formSchema(z: Schemas) {
  return z.enum(['plain', 'arrow']).nullish()
}

/** The server has turned bytes that came with a request into `Serialized`, and put that in the parameter `bytes`. */
export function givenData(json: unknown, bytes: unknown): Data {
  return bytes instanceof Serialized ? bytes : fromWireObject(json)
}

export function assertName(name: string): string {
  if (typeof name === 'string' && name && isValidRString(name)) return name
  throw new ArfError('INVALID_PARAMS', `${JSON.stringify(name)} is not a name`)
}

/** The fields that `given_value()` in the worker reads. */
export function sendingFields(data: Data): Record<string, RObject> {
  if (data instanceof Serialized) {
    const [only, ...others] = data.pieces
    const values = only && others.length === 0 ? only : Buffer.concat(data.pieces)
    return { serialized: { type: 'raw', values, attributes: new Map() } }
  }
  assertValidObject(data)
  return { value: data }
}

/** The fields that `expect_data()` in the worker reads. */
export function returningFields(form: Form | null | undefined, { valueBytes, staysSerialized }: ValueLimits) {
  return { form: form ?? null, limits: limitsForWorker(valueBytes, staysSerialized) }
}

/** For a client. It throws for a value that no server could accept, and a server whose own limit is lower refuses it itself. */
export function toBytes(data: Data): Uint8Array[] {
  if (!(data instanceof Serialized)) assertValidObject(data)
  const { pieces, size } = data instanceof Serialized ? data : new Serialized(serialize(data))
  const limit = limits.settableBytes
  if (size <= limit) return pieces
  const message = `Request too large: the value takes ${size} bytes, and no session's limit is above ${limit}`
  throw new ArfError('INVALID_REQUEST', message, { size, limit })
}

/** Data isn't code, so it shows as a comment. */
export function describeNamed(verb: string, name: string): string {
  return `# ${verb} ${JSON.stringify(name)}`
}
