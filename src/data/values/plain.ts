// R's values as ordinary JavaScript, which JSON can hold. The conversion loses types and attributes; docs/data.md has the rules.
import { type Kind, SECONDS_PER_UNIT } from '../kind.js'
import { arrayFor } from '../map-items.js'
import { attributeItems, countRowNames, isList, isVector, kindOfVector, ownRowNames, ROW_NAME } from './attributes.js'
import { columnsOf, uniqueNames } from './columns.js'
import { dayAt, itemReader } from './items.js'
import { recordOf } from './record.js'
import type { RItems, RValue, RVector } from './values.js'

export type Plain = null | boolean | number | string | Plain[] | { [name: string]: Plain }

type Read = (index: number) => Plain
type Names = (string | null)[] | undefined

/** With `unboxes`, a vector of one item is that item. */
export function toPlain(value: unknown, unboxes: boolean): Plain {
  if (typeof value !== 'object' || value === null) return typeof value === 'bigint' ? String(value) : (value as Plain)
  if (value instanceof Date) return value.toJSON()
  if (isVector(value)) return fromVector(value, unboxes)
  if (!Array.isArray(value) && !ArrayBuffer.isView(value)) {
    const fields = Object.values(value)
    return recordOf(Object.keys(value), (index) => toPlain(fields[index], unboxes))
  }
  const items = value as RItems
  return unboxes && items.length === 1 && !isList(items)
    ? toPlain(items[0], true)
    : collect(items.length, undefined, (index) => toPlain(items[index], unboxes))
}

/** Returns a table's number of rows and a function that makes one row, or undefined for any other value. */
export function plainRows(value: unknown): [length: number, Read] | undefined {
  return isVector(value) && kindOfVector(value) === 'table' ? readerOf(value, 'table', false) : undefined
}

function fromVector(vector: RVector, unboxes: boolean): Plain {
  const kind = kindOfVector(vector)
  const [length, read] = readerOf(vector, kind, unboxes)
  if (kind === 'table') return collect(length, undefined, read)
  const dim = [...(attributeItems<Int32Array>(vector, 'dim') ?? [])]
  if (dim.length > 0) return fromArray(dim, dimnamesOf(vector), read)
  const names = kind === 'posixlt' ? undefined : vector.names
  const isSingle = unboxes && length === 1 && !names && !vector.classes.includes('AsIs')
  const isScalar = isSingle && (kind === 'posixlt' || kind === 'version' || !isList(vector.values))
  return isScalar ? read(0) : collect(length, names, read)
}

/** Returns how many items or rows a vector has, and a function that gives the plain value of each. */
function readerOf(vector: RVector, kind: Kind, unboxes: boolean): [length: number, Read] {
  const { values } = vector
  if (kind === 'table') return [countRowNames(vector) ?? 0, rowReader(vector)]
  if (kind === 'posixlt') return posixltReader(vector)
  if (kind === 'date') {
    // A table has few distinct days, and writing one out is slow.
    const known = new Map<unknown, string | null>()
    const learn = (index: number) => known.set(values[index], dayAt(vector, index)).get(values[index]) ?? null
    return [values.length, (index) => known.get(values[index]) ?? learn(index)]
  }
  // R chooses a difftime's units by its data, so they are always turned into seconds.
  const scale = kind === 'duration' && SECONDS_PER_UNIT[attributeItems<string[]>(vector, 'units')?.[0] ?? '']
  if (scale) return [values.length, (index) => (values[index] === null ? null : Number(values[index]) * scale)]
  const read = itemReader(vector, kind) ?? ((index: number) => values[index])
  return [values.length, (index) => toPlain(read(index), unboxes)]
}

/** A POSIXlt has a vector for each part of the clock, and often no offset from UTC. */
function posixltReader({ values }: RVector): [number, Read] {
  const parts = (values as RValue[])
    .slice(0, 6)
    .map((part) => (isVector(part) ? part.values : part) as (number | null)[])
  const read = (index: number) => {
    const [second, minute, hour, day, month, year] = parts.map((part) => part[index % part.length] ?? NaN) as number[]
    const time = new Date(0)
    time.setUTCFullYear(1900 + (year as number), month, day)
    time.setUTCHours(hour as number, minute, 0, Math.round(1000 * (second as number)))
    return (time.toJSON() as string | null)?.slice(0, -1) ?? null
  }
  return [Math.max(...parts.map(({ length }) => length)), read]
}

/** A cell's shape follows from its column's class, and never from its data, so nothing in a list column is unboxed. */
function rowReader(frame: RVector): Read {
  const rowNames = ownRowNames(frame)
  const columns = Object.entries(columnsOf(frame as RVector<RValue[]>)).map(([name, column]): [string, Read] => [
    name,
    cellReader(column),
  ])
  // R stores the row numbers of a table with one or two rows in full, as if they were names.
  const areNumbers = rowNames && rowNames.length <= 2 && [...rowNames].every((name, row) => name === row + 1)
  if (rowNames && !areNumbers && !columns.some(([name]) => name === ROW_NAME))
    columns.unshift([ROW_NAME, (row) => String(rowNames[row])])
  // The copy has every key already, so even `__proto__` is assigned like any other.
  const blank = Object.fromEntries(columns.map(([name]) => [name, null]))
  return (row) => {
    const record: Record<string, Plain> = { ...blank }
    for (const column of columns) record[column[0]] = column[1](row) ?? null
    return record
  }
}

function cellReader(column: RValue): Read {
  if (!isVector(column)) {
    const items = (Array.isArray(column) || ArrayBuffer.isView(column) ? column : Object.values(column ?? {})) as RItems
    return (row) => toPlain(items[row], false)
  }
  const [length, read] = readerOf(column, kindOfVector(column), false)
  const [height = length, ...others] = attributeItems<Int32Array>(column, 'dim') ?? []
  if (others.length === 0) return read
  return (row) => fromArray(others, dimnamesOf(column).slice(1), (index) => read(row + height * index))
}

/** Each dimension is an object if it has names. A matrix with column names is a table instead, since its rows are in order. */
function fromArray([size = 0, ...others]: number[], [names, ...otherNames]: Names[], read: Read): Plain {
  if (others.length === 0) return collect(size, names, read)
  const slice = (at: number) => fromArray(others, otherNames, (index) => read(at + size * index))
  if (others.length > 1 || !otherNames[0]) return collect(size, names, slice)
  return collect(size, undefined, (at) => ({
    ...(names && { [ROW_NAME]: names[at] ?? null }),
    ...(slice(at) as object),
  }))
}

function collect(length: number, names: Names, read: Read): Plain {
  if (names) return recordOf(uniqueNames(names), read)
  const items = arrayFor<Plain>(length)
  for (let index = 0; index < length; index++) items[index] = read(index)
  return items
}

function dimnamesOf(array: RVector): Names[] {
  const dimnames = Object.values(attributeItems<RValue[]>(array, 'dimnames') ?? {}) as RValue[]
  return dimnames.map((names) => ((isVector(names) ? names.values : names) ?? undefined) as Names)
}
