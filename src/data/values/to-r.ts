import { isInteger64, NA_INTEGER64, toInteger64, viewAsInteger64 } from '../integer64.js'
import { mapItems } from '../map-items.js'
import { noMapping, type PathSegment, within } from '../no-mapping.js'
import {
  listWithNames,
  NA_INTEGER,
  NO_ATTRIBUTES,
  type RObject,
  type RVector as Vector,
  vectorOf,
} from '../r-object.js'
import { type RType, RVector, type Typed } from './values.js'
import { DateTimes, isDates } from './vector-classes.js'

const typesOfItems: Record<string, RType> = {
  number: 'double',
  bigint: 'integer64',
  string: 'character',
  boolean: 'logical',
}

export function toR(value: unknown, path: PathSegment[] = []): RObject {
  if (value === null) return null
  if ((typeof value) in typesOfItems) return fromArray([value], path)
  if (value instanceof Date) return toR([value], path)
  if (isDates(value) && !('rType' in value)) return toR(DateTimes.from(value), path)
  if (Array.isArray(value)) return fromArray(value, path)

  const attributes = NO_ATTRIBUTES
  if (value instanceof Float64Array) return { type: 'double', values: value, attributes }
  if (value instanceof Uint8Array) return { type: 'raw', values: value, attributes }
  if (value instanceof Int32Array) {
    if (value.includes(NA_INTEGER)) throw noMapping(`the integer ${NA_INTEGER}, which R would read as NA`, path)
    return { type: 'integer', values: value, attributes }
  }
  if (value instanceof BigInt64Array) {
    if (value.includes(NA_INTEGER64)) throw noMapping(`the bigint ${NA_INTEGER64}, which R would read as NA`, path)
    return viewAsInteger64(value)
  }
  if (value instanceof RVector) return withAttributes(value, path)
  if (typeof value === 'object' && [Object.prototype, null].includes(Object.getPrototypeOf(value))) {
    const record = value as Record<string, unknown>
    const names: string[] = []
    const values: RObject[] = []
    for (const name of Object.keys(record)) {
      const field = record[name]
      if (field === undefined) continue
      names.push(name)
      values.push(within(path, name, () => toR(field, path)))
    }
    // An array that has grown has spare room, which a copy drops.
    return listWithNames(values.slice(), names.slice())
  }
  throw noMapping(`a JavaScript ${typeof value === 'object' ? value.constructor?.name : typeof value}`, path)
}

/** The R type that an array gets unless it names one. */
export function inferType(items: readonly unknown[]): RType {
  const first = items.find((item) => item !== null)
  if (first === undefined) return items.length > 0 && !items.includes(undefined) ? 'logical' : 'list'
  const kind = typeof first
  for (let at = 0; at < items.length; at++) if (typeof items[at] !== kind && items[at] !== null) return 'list'
  return typesOfItems[kind] ?? 'list'
}

function fromArray(
  items: unknown[] & { rType?: RType },
  path: PathSegment[],
  names?: readonly (string | null)[],
): Vector {
  const type = items.rType ?? inferType(items)
  if (type === 'list') {
    return {
      type,
      values: mapItems(items, (item, index) => within(path, names?.[index] || index, () => toR(item, path))),
      attributes: NO_ATTRIBUTES,
    }
  }
  const vector = type === 'integer64' ? toInteger64(items) : vectorOf(type, items)
  const expected = type === 'integer64' ? 'an exact integer within ±(2^63 - 1)' : type
  if (!vector) throw noMapping(`an array with an item that is not ${expected} or null`, path)
  return vector
}

function withAttributes({ values, attributes, names }: RVector, path: PathSegment[]): Vector {
  const bare = Array.isArray(values) && !isDates(values) ? fromArray(values, path, names) : toR(values, path)
  if (!bare) throw noMapping('an RVector whose values are null', path)
  const converted = new Map<string, RObject>()
  const vector = { type: bare.type, values: bare.values, attributes: converted } as Vector
  for (const attribute of Object.keys(attributes))
    converted.set(attribute, toAttribute(attribute, attributes[attribute], path))
  // Bigints and Dates bring a class of their own.
  for (const [attribute, held] of bare.attributes) if (!converted.has(attribute)) converted.set(attribute, held)

  // In either case R would take the bits of one kind of number for the other kind.
  if (isInteger64(bare) && !isInteger64(vector)) throw noMapping('bigints with a class that lacks integer64', path)
  if (!isInteger64(bare) && isInteger64(vector)) throw noMapping('numbers with the class integer64; use bigints', path)
  return vector
}

/** Nested tables repeat these attributes in every cell, and a copy of each for each cell would take most of the time and memory. */
const lastAttributes = new Map<string, { items: unknown[]; rType: unknown; object: RObject } | undefined>(
  ['names', 'class', 'levels', 'row.names'].map((name) => [name, undefined]),
)
const LONGEST_REPEATED = 100

function toAttribute(attribute: string, held: unknown, path: PathSegment[]): RObject {
  const items = Array.isArray(held) && held.length <= LONGEST_REPEATED ? (held as Typed<unknown>) : undefined
  const last = lastAttributes.get(attribute)
  if (
    items &&
    last?.items.length === items.length &&
    last.rType === items.rType &&
    last.items.every((item, at) => item === items[at])
  )
    return last.object
  const object = within(path, { attribute }, () => toR(held, path))
  if (items && lastAttributes.has(attribute) && (object?.type === 'character' || object?.type === 'integer'))
    lastAttributes.set(attribute, { items: [...items], rType: items.rType, object })
  return object
}
