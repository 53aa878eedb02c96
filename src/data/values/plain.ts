// R's values as ordinary JavaScript, which JSON can hold. It loses types and attributes; docs/data.md has the rules.
import { attributeItems, countRowNames, isVector, ownRowNames, ROW_NAME } from './attributes.js'
import { columnsOf, uniqueNames } from './columns.js'
import { dateAt, dayAt, itemReader } from './items.js'
import type { RItems, RValue, RVector } from './values.js'

export type Plain = null | boolean | number | string | Plain[] | { [name: string]: Plain }

type Read = (index: number) => Plain
type Names = (string | null)[] | undefined

const SECONDS: Record<string, number> = { secs: 1, mins: 60, hours: 3600, days: 86_400, weeks: 604_800 }

/** With `unboxes`, a vector of one item is that item. */
export function toPlain(value: unknown, unboxes: boolean): Plain {
  if (typeof value !== 'object' || value === null) return typeof value === 'bigint' ? String(value) : (value as Plain)
  if (value instanceof Date) return value.toJSON()
  if (isVector(value)) return fromVector(value, unboxes)
  if (!Array.isArray(value) && !ArrayBuffer.isView(value))
    return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, toPlain(field, unboxes)]))
  const items = value as RItems
  return unboxes && items.length === 1 && !isList(items)
    ? toPlain(items[0], true)
    : collect(items.length, undefined, (index) => toPlain(items[index], unboxes))
}

/** For a table: how many rows it has, and a function that makes one. */
export function plainRows(value: unknown): [length: number, Read] | undefined {
  if (!isVector(value) || !value.classes.includes('data.frame')) return undefined
  return [countRowNames(value) ?? 0, rowReader(value)]
}

function fromVector(vector: RVector, unboxes: boolean): Plain {
  const { classes } = vector
  const rows = plainRows(vector)
  if (rows) return collect(rows[0], undefined, rows[1])
  const [length, read] = readerOf(vector, unboxes)
  const dim = [...(attributeItems<Int32Array>(vector, 'dim') ?? [])]
  if (dim.length > 0) return fromArray(dim, sidesOf(vector), read)
  const names = classes.includes('POSIXlt') ? undefined : vector.names
  const isAtomic = !isList(vector.values) || classes.includes('POSIXlt') || classes.includes('numeric_version')
  return unboxes && isAtomic && length === 1 && !names && !classes.includes('AsIs')
    ? read(0)
    : collect(length, names, read)
}

/** Returns how many items a vector has, and a function that gives each as its class means it. */
function readerOf(vector: RVector, unboxes: boolean): [length: number, Read] {
  const { values, classes } = vector
  if (classes.includes('POSIXlt')) return clockTimes(vector)
  if (classes.includes('Date')) {
    // A table has few distinct days, and writing one out is slow.
    const known = new Map<unknown, string | null>()
    const learn = (index: number) => known.set(values[index], dayAt(vector, index)).get(values[index]) ?? null
    return [values.length, (index) => known.get(values[index]) ?? learn(index)]
  }
  if (classes.includes('POSIXct')) return [values.length, (index) => dateAt(vector, index)?.toJSON() ?? null]
  const read = itemReader(vector)
  if (read) return [values.length, (index) => toPlain(read(index), unboxes)]
  // R chooses a difftime's units by its data.
  const scale = classes.includes('difftime') ? SECONDS[attributeItems<string[]>(vector, 'units')?.[0] ?? ''] : undefined
  return [
    values.length,
    (index) => (scale && values[index] !== null ? Number(values[index]) * scale : toPlain(values[index], unboxes)),
  ]
}

/** A POSIXlt has a vector for each part of the clock, and often no offset from UTC. */
function clockTimes({ values }: RVector): [number, Read] {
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
  // R doesn't shorten the row numbers of a table with one or two rows.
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
  if (column.classes.includes('data.frame')) return rowReader(column)
  const [length, read] = readerOf(column, false)
  const [height = length, ...others] = attributeItems<Int32Array>(column, 'dim') ?? []
  if (others.length === 0) return read
  return (row) => fromArray(others, sidesOf(column).slice(1), (index) => read(row + height * index))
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
  if (names) return Object.fromEntries(uniqueNames(names).map((name, index) => [name, read(index)]))
  const items: Plain[] = []
  for (let index = 0; index < length; index++) items.push(read(index))
  return items
}

function sidesOf(array: RVector): Names[] {
  const sides = Object.values(attributeItems<RValue[]>(array, 'dimnames') ?? {}) as RValue[]
  return sides.map((side) => ((isVector(side) ? side.values : side) ?? undefined) as Names)
}

function isList(items: RItems): boolean {
  return (items as { rType?: string }).rType === 'list' || (typeof items[0] === 'object' && items[0] !== null)
}
