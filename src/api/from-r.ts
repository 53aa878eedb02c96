import { NA_INTEGER, type RObject, type RVector as Vector, strings, withNulls } from '../session/data/r-object.js'
import { inferType } from './to-r.js'
import {
  DataFrame,
  Dates,
  DateTimes,
  Factor,
  Matrix,
  type RItems,
  type RType,
  type RValue,
  RVector,
  type Unboxed,
} from './values.js'

export function fromR(object: RObject): RValue {
  if (object === null) return null
  const items = itemsOf(object)
  if (object.attributes.size === 0) return items
  const record = asRecord(object, items)
  if (record) return record
  const attributes = Object.fromEntries([...object.attributes].map(([name, value]) => [name, fromR(value)]))
  return new (classFor(object))(items as never, attributes)
}

/** Turns each plain vector of length one into its item. */
export function unbox(value: RValue): Unboxed {
  if (value === null || value instanceof RVector || value instanceof Uint8Array) return value
  if (ArrayBuffer.isView(value)) return value.length === 1 ? (value[0] ?? null) : value
  if (!Array.isArray(value))
    return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, unbox(field)]))
  if (('rType' in value ? value.rType : inferType(value)) === 'list') return (value as RValue[]).map(unbox)
  return value.length === 1 ? (value[0] ?? null) : value
}

function itemsOf({ type, values }: Vector): RItems {
  switch (type) {
    case 'raw':
      return values
    case 'double':
      return labelled(type, withNulls(values)) ?? values
    case 'integer':
      return values.includes(NA_INTEGER)
        ? labelled(
            type,
            Array.from(values, (value) => (value === NA_INTEGER ? null : value)),
          )
        : values
    case 'logical':
      return labelled(
        type,
        Array.from(values, (value) => (value === NA_INTEGER ? null : value !== 0)),
      )
    case 'character':
      return labelled(type, values)
    case 'list':
      return labelled(type, values.map(fromR))
  }
}

/** Names the type only where the items would suggest another. */
function labelled<Items extends unknown[] | undefined>(rType: RType, items: Items): Items {
  return items && inferType(items) !== rType ? Object.assign(items, { rType }) : items
}

/** A named list is a plain object, if an object can hold its names in their order. */
function asRecord({ type, attributes }: Vector, items: RItems): Record<string, RValue> | undefined {
  const names = attributes.get('names')
  if (type !== 'list' || attributes.size > 1 || names?.type !== 'character' || names.attributes.size > 0)
    return undefined
  const record: Record<string, RValue> = Object.fromEntries(names.values.map((name, index) => [name, items[index]]))
  const keys = Object.keys(record)
  return names.values.every((name, index) => name && name === keys[index]) ? record : undefined
}

function classFor({ type, attributes }: Vector): new (values: never, attributes: Record<string, RValue>) => RVector {
  const classes = strings(attributes.get('class') ?? null)
  const isNumeric = type === 'double' || type === 'integer'
  if (type === 'list' && classes.includes('data.frame')) return DataFrame
  if (isNumeric && classes.includes('factor')) return Factor
  if (isNumeric && classes.includes('Date')) return Dates
  if (isNumeric && classes.includes('POSIXct')) return DateTimes
  return attributes.get('dim')?.values.length === 2 ? Matrix : RVector
}
