import { HeapBudget, heapCosts } from '../capacity.js'
import { hasNA, withNulls } from '../doubles.js'
import { bigintsOf, isInteger64, NA_INTEGER64 } from '../integer64.js'
import { kindOfObject } from '../kind.js'
import { arrayFor, mapItems } from '../map-items.js'
import { NA_INTEGER, type RObject, type RVector as Vector } from '../r-object.js'
import { isList } from './attributes.js'
import { toPlain } from './plain.js'
import { recordOf } from './record.js'
import { inferType } from './to-r.js'
import { type RItems, type RType, type RValue, RVector, type Unboxed } from './values.js'
import { DataFrame, Dates, DateTimes, Factor, Matrix } from './vector-classes.js'

const TO_JSON: PropertyDescriptor = {
  value(this: RItems) {
    return toPlain(this, false)
  },
  writable: true,
  configurable: true,
}

export function fromR(object: RObject, heap = new HeapBudget()): RValue {
  if (object === null) return null
  const items = itemsOf(object, heap)
  // `DataFrame.from` would otherwise treat these like any other bigints, and might turn them into doubles.
  if (isInteger64(object))
    Object.defineProperty(items, 'rType', { value: 'integer64', writable: true, configurable: true })
  if (object.attributes.size === 0 || isBareInteger64(object)) return withToJson(items, object)
  const record = asRecord(object, items)
  if (record) return record
  const attributes = Object.fromEntries([...object.attributes].map(([name, value]) => [name, fromR(value, heap)]))
  return new (classFor(object))(items as never, attributes)
}

/** Turns each plain vector of length one into its item. */
export function unbox(value: RValue): Unboxed {
  if (value === null || value instanceof RVector || value instanceof Uint8Array) return value
  if (ArrayBuffer.isView(value)) return value.length === 1 ? (value[0] ?? null) : value
  if (!Array.isArray(value))
    return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, unbox(field)]))
  if (isList(value as RItems)) return (value as RValue[]).map(unbox)
  return value.length === 1 ? (value[0] ?? null) : value
}

/** JSON would write a typed array as an object with numbers for keys, and refuses bigints. */
function withToJson(items: RItems, vector: Vector): RItems {
  return Array.isArray(items) && !isInteger64(vector) ? items : Object.defineProperty(items, 'toJSON', TO_JSON)
}

function itemsOf(vector: Vector, heap: HeapBudget): RItems {
  const { type, values } = vector
  switch (type) {
    case 'raw':
      return values
    case 'double': {
      const bigints = isInteger64(vector) ? bigintsOf(values) : undefined
      if (!(bigints ? bigints.includes(NA_INTEGER64) : hasNA(values))) return bigints ?? values
      heap.spendOnArray(values.length, heapCosts.number)
      if (!bigints) return withRType(withNulls(values), type)
      const items = mapItems(bigints, (value) => (value === NA_INTEGER64 ? null : value))
      return withRType(items, 'integer64')
    }
    case 'integer':
    case 'logical': {
      if (type === 'integer' && !values.includes(NA_INTEGER)) return values
      heap.spendOnArray(values.length)
      return withRType(type === 'integer' ? integersWithNulls(values) : booleansWithNulls(values), type)
    }
    default:
      return withRType(type === 'list' ? values.map((item) => fromR(item, heap)) : values, type)
  }
}

function integersWithNulls(values: Int32Array): (number | null)[] {
  const items = arrayFor<number | null>(values.length)
  for (let at = 0; at < values.length; at++) items[at] = values[at] === NA_INTEGER ? null : (values[at] as number)
  return items
}

function booleansWithNulls(values: Int32Array): (boolean | null)[] {
  const items = arrayFor<boolean | null>(values.length)
  for (let at = 0; at < values.length; at++) items[at] = values[at] === NA_INTEGER ? null : values[at] !== 0
  return items
}

/** Names the type only where the items would suggest another. */
function withRType<Items extends unknown[]>(items: Items, rType: RType): Items {
  // The first item speaks for all of an atomic vector's.
  const first = rType === 'list' ? undefined : items.find((item) => item !== null)
  return inferType(first === undefined ? items : [first]) === rType ? items : Object.assign(items, { rType })
}

/** Bigints imply the class, so with no other attribute they need no `RVector` around them. */
function isBareInteger64(vector: Vector): boolean {
  const classes = vector.attributes.get('class')
  return (
    vector.attributes.size === 1 && classes?.values.length === 1 && classes.attributes.size === 0 && isInteger64(vector)
  )
}

/** A named list is a plain object, if an object can hold its names in their order. */
function asRecord({ type, attributes }: Vector, items: RItems): Record<string, RValue> | undefined {
  const names = attributes.get('names')
  if (type !== 'list' || attributes.size > 1 || names?.type !== 'character' || names.attributes.size > 0)
    return undefined
  const record = recordOf(names.values as string[], (index) => items[index] as RValue)
  const keys = Object.keys(record)
  return names.values.every((name, index) => name && name === keys[index]) ? record : undefined
}

function classFor(vector: Vector): new (values: never, attributes: Record<string, RValue>) => RVector {
  const { type, attributes } = vector
  const kind = kindOfObject(vector)
  // R lets any vector carry any class.
  const isNumeric = type === 'double' || type === 'integer'
  if (type === 'list' && kind === 'table') return DataFrame
  if (isNumeric && kind === 'factor') return Factor
  if (isNumeric && kind === 'date') return Dates
  if (isNumeric && kind === 'datetime') return DateTimes
  return attributes.get('dim')?.values.length === 2 ? Matrix : RVector
}
