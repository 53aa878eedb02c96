import { ArfError } from '../protocol/errors.js'
import { isInteger64, toInteger64 } from './integer64.js'
import { DEEPEST_NESTING } from './no-mapping.js'
import { type RObject, type RVector, vectorOf } from './r-object.js'

/** An R object as JSON. docs/protocol.md describes it. */
type WireObject = null | {
  type: RVector['type']
  /** For logical, integer, double and raw: the vector's little-endian bytes. */
  base64?: string
  values?: unknown[]
  attributes?: Record<string, WireObject>
}

const arrayTypes = { logical: Int32Array, integer: Int32Array, double: Float64Array, raw: Uint8Array }

/** Builds an R object from JSON, and checks its shape, since it may come from any client. */
export function fromWireObject(json: unknown, depth = 0): RObject {
  if (json === null) return null
  const { type, base64, values, attributes = {} } = (json ?? {}) as NonNullable<WireObject>
  if (depth > DEEPEST_NESTING) throw invalid('it is nested too deeply')
  if (typeof attributes !== 'object' || attributes === null) throw invalid('"attributes" must be an object')

  const held = new Map<string, RObject>()
  for (const [name, value] of Object.entries(attributes)) held.set(name, fromWireObject(value, depth + 1))

  let vector: RVector | undefined
  if (typeof base64 === 'string' && Object.hasOwn(arrayTypes, type)) {
    const ArrayType = arrayTypes[type as keyof typeof arrayTypes]
    const bytes = new Uint8Array(Buffer.from(base64, 'base64'))
    // Node skips what it can't decode, which would shift every number after it.
    const isWhole =
      bytes.length === Buffer.byteLength(base64, 'base64') && bytes.length % ArrayType.BYTES_PER_ELEMENT === 0
    if (isWhole) vector = { type, values: new ArrayType(bytes.buffer), attributes: held } as RVector
  } else if (Array.isArray(values)) {
    if (type === 'list')
      vector = { type, values: values.map((item) => fromWireObject(item, depth + 1)), attributes: held }
    else if (isInteger64({ type, attributes: held })) vector = toInteger64(values)
    // JSON writes a double such as 1e20 with all of its digits, which `parseJson` reads as a bigint.
    else
      vector =
        vectorOf(type, values) ??
        vectorOf(
          type,
          values.map((item) => (typeof item === 'bigint' ? Number(item) : item)),
        )
  }
  if (!vector) throw invalid('it needs a "type", and "values" or "base64" to suit')
  vector.attributes = held
  return vector
}

function invalid(cause: string): ArfError {
  return new ArfError('INVALID_PARAMS', `Invalid R object: ${cause}`)
}
