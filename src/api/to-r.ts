import { noMapping, type Step, within } from '../session/data/no-mapping.js'
import { NA_INTEGER, namedList, type RObject, type RVector as Vector, vectorOf } from '../session/data/r-object.js'
import { DateTimes, isDates, type RType, RVector } from './values.js'

const typesOfItems: Record<string, RType> = { number: 'double', string: 'character', boolean: 'logical' }

export function toR(value: unknown, path: Step[] = []): RObject {
  if (value === null) return null
  if ((typeof value) in typesOfItems || value instanceof Date) return toR([value], path)
  if (isDates(value) && !('rType' in value)) return toR(DateTimes.from(value), path)
  if (Array.isArray(value)) return fromArray(value, path)

  const attributes = new Map<string, RObject>()
  if (value instanceof Float64Array) return { type: 'double', values: value, attributes }
  if (value instanceof Uint8Array) return { type: 'raw', values: value, attributes }
  if (value instanceof Int32Array) {
    if (value.includes(NA_INTEGER)) throw noMapping(`the integer ${NA_INTEGER}, which R would read as NA`, path)
    return { type: 'integer', values: value, attributes }
  }
  if (value instanceof RVector) {
    const vector = toR(value.values, path) as Vector
    for (const [attribute, held] of Object.entries(value.attributes))
      vector.attributes.set(
        attribute,
        within(path, { attribute }, () => toR(held, path)),
      )
    return vector
  }
  if (typeof value === 'object' && [Object.prototype, null].includes(Object.getPrototypeOf(value))) {
    const fields = Object.entries(value).filter(([, field]) => field !== undefined)
    return namedList(fields.map(([name, field]) => [name, within(path, name, () => toR(field, path))]))
  }
  throw noMapping(`a JavaScript ${typeof value === 'object' ? value.constructor?.name : typeof value}`, path)
}

/** The R type that an array gets unless it names one. */
export function inferType(items: readonly unknown[]): RType {
  const first = items.find((item) => item !== null)
  if (first === undefined) return items.length > 0 && !items.includes(undefined) ? 'logical' : 'list'
  const isUniform = items.every((item) => item === null || typeof item === typeof first)
  return (isUniform && typesOfItems[typeof first]) || 'list'
}

function fromArray(items: unknown[] & { rType?: RType }, path: Step[]): Vector {
  const type = items.rType ?? inferType(items)
  if (type === 'list') {
    return {
      type,
      values: Array.from(items, (item, index) => within(path, index, () => toR(item, path))),
      attributes: new Map(),
    }
  }
  const vector = vectorOf(type, items)
  if (!vector) throw noMapping(`an array with an item that is not ${type} or null`, path)
  return vector
}
