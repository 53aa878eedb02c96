// Turning Arrow's columns into R's.
import type { Batch, Column as ArrowColumn, Field } from '@uwdata/flechette'

import { heapCosts } from '../capacity.js'
import { fitsDouble, fitsInteger64 } from '../integer64.js'
import { NA_INTEGER } from '../r-object.js'
import { type Column, type Fields, pickItems, sliceColumn, type TableColumn } from '../values/column.js'
import type { RValue } from '../values/values.js'
import { assertWhole, byteCount, lengthOf, readItems, readRanges, readStrings } from './batches.js'
import { flechette } from './library.js'
import { geometryOf, prototypeOf, wasInteger64 } from './metadata.js'
import { openArrow } from './open.js'
import type { Room } from './room.js'

const INT64_CHOICES = ['auto', 'double', 'integer64'] as const
const DAY_SECONDS = 86_400

export interface ArrowOptions {
  /** The names of the columns to read, in the order that you want. The others are not unpacked, and may have any type. */
  columns?: readonly string[]
  /**
   * What a column of 64-bit integers becomes. With `auto`, the default, it is doubles if every value is within ±2^53 and it did
   * not leave R as integer64. `double` rounds larger values.
   */
  int64?: (typeof INT64_CHOICES)[number]
}

interface Reading {
  int64: ArrowOptions['int64']
  room: Room
  /** Makes one cell of a list column. */
  toValue(column: Column): RValue
}

type Count = number | bigint
type Batches = readonly Batch<unknown>[]
type DictionaryBatch = Batch<unknown> & { dictionary: ArrowColumn<unknown> }

/** Reads Arrow IPC, as a stream or a file. */
export function readArrow(
  bytes: Uint8Array,
  { columns, int64 = 'auto' }: ArrowOptions,
  room: Room,
  toValue: Reading['toValue'],
): TableColumn {
  if (!(bytes instanceof Uint8Array)) throw new TypeError('Arrow IPC must be given as a Uint8Array')
  if (!INT64_CHOICES.includes(int64))
    throw new TypeError(`int64 must be one of ${INT64_CHOICES.join(', ')}, not ${String(int64)}`)
  if (
    columns !== undefined &&
    !(Array.isArray(columns) && columns.length > 0 && columns.every((name) => typeof name === 'string'))
  )
    throw new TypeError('columns must be an array of one or more names')
  const stored = openArrow(bytes, columns && [...new Set(columns)], room)
  const height = lengthOf(stored[0]?.batches ?? [])
  const fields: Fields = stored.map(({ field, batches }) => {
    try {
      if (lengthOf(batches) !== height) throw new TypeError('is not as long as the others')
      return [field.name, readColumn(field, batches, { int64, room, toValue })]
    } catch (cause) {
      throw cause instanceof TypeError
        ? new TypeError(`The column ${JSON.stringify(field.name)} ${cause.message}`, { cause })
        : cause
    }
  })
  return { type: 'table', fields, height }
}

/** Throws a `TypeError` whose message follows the column's name. */
function readColumn(field: Field, batches: Batches, reading: Reading): Column {
  for (const batch of batches) assertWhole(batch)
  reading.room.claimItems(lengthOf(batches))
  const column = readByType(field, batches, reading)
  const prototype = prototypeOf(field)
  // A program that casts a column may leave its metadata behind.
  const fits = prototype?.type === (column.type === 'table' ? 'list' : column.type)
  return fits ? { ...column, attributes: prototype.attributes } : column
}

function readByType(field: Field, batches: Batches, reading: Reading): Column {
  const { Type } = flechette()
  const { type } = field
  const { room } = reading
  const items = <Item>(convert?: (item: never) => Item) => {
    room.claimHeap(heapCosts.number * lengthOf(batches.filter(({ nullCount }) => nullCount > 0)))
    return readItems(batches, convert)
  }
  switch (type.typeId) {
    case Type.Null:
    case Type.Bool:
      return { type: 'logical', items: readItems(batches) }
    case Type.Int: {
      if (type.bitWidth === 64) return readBigints(field, batches, reading)
      // R's integers stop one short of Arrow's.
      const numbers = readItems<number>(batches)
      const fits = type.signed ? !numbers.includes(NA_INTEGER) : numbers.every((item) => (item ?? 0) < 2 ** 31)
      return { type: fits ? 'integer' : 'double', items: numbers }
    }
    case Type.Float:
      return { type: 'double', items: items() }
    case Type.Decimal:
      // Databases keep ids in decimals with no fraction, and DuckDB gives a sum of integers as one.
      if (type.scale === 0) return readBigints(field, batches, reading)
      return { type: 'double', items: items(decimalReader(type.scale)) }
    case Type.Utf8:
    case Type.LargeUtf8:
    case Type.Utf8View:
      room.claimHeap(heapCosts.string * lengthOf(batches) + byteCount(batches))
      return { type: 'character', items: readStrings(batches) }
    case Type.Binary:
    case Type.LargeBinary:
    case Type.BinaryView:
    case Type.FixedSizeBinary:
      room.claimHeap(heapCosts.vector * lengthOf(batches))
      room.claimUnpacked(type.typeId === Type.BinaryView ? byteCount(batches) : 0)
      // Each is a copy, since the caller may change the bytes that it gave.
      return {
        type: 'list',
        items: readItems(batches, (bytes: Uint8Array) => new Uint8Array(bytes)),
        attributes: geometryOf(field),
      }
    case Type.Dictionary:
      return readDictionary({ ...field, type: type.dictionary }, batches as DictionaryBatch[], type.ordered, reading)
    case Type.Date:
      return { type: 'date', items: items((milliseconds: number) => milliseconds / (1000 * DAY_SECONDS)) }
    case Type.Timestamp:
      return { type: 'datetime', items: items(secondsReader(type.unit)), timeZone: type.timezone || 'UTC' }
    case Type.Duration:
      return { type: 'duration', items: items(secondsReader(type.unit)) }
    case Type.Time:
      return { type: 'clock', items: items(secondsReader(type.unit)) }
    case Type.Interval:
      return readIntervals(batches, type.unit, room)
    case Type.Struct:
      return readStruct(type.children, batches, reading)
    case Type.List:
    case Type.LargeList:
    case Type.FixedSizeList:
    case Type.Map:
      return readList(type.children[0], batches, reading)
    case Type.Union:
      return readUnion(type.children, batches, reading)
  }
  throw new TypeError(
    `has the Arrow type ${Object.entries(Type).find(([, id]) => id === type.typeId)?.[0]}, which has no mapping`,
  )
}

function childrenOf(batches: Batches, index: number): Batches {
  return batches.map(({ children }) => children?.[index] as Batch<unknown>)
}

function readStruct(children: Field[], batches: Batches, reading: Reading): Column {
  const height = lengthOf(batches)
  const fields: Fields = children.map((child, index) => {
    const parts = childrenOf(batches, index)
    if (parts.some(({ length }, at) => length !== batches[at]?.length))
      throw new TypeError('has Arrow fields that differ in length')
    return [child.name, readColumn(child, parts, reading)]
  })
  const table: Column = { type: 'table', fields, height }
  if (batches.every(({ nullCount }) => nullCount === 0)) return table
  // The fields of a null struct may hold anything.
  return pickItems(
    table,
    readItems(batches, undefined, (_, start) => (index) => start + index),
  )
}

/** A map is a list of structs, each with a key and a value. */
function readList(child: Field, batches: Batches, reading: Reading): Column {
  const all = readColumn(child, childrenOf(batches, 0), reading)
  reading.room.claimHeap(cellBytes(all) * lengthOf(batches) + heapCosts.item * lengthOf(childrenOf(batches, 0)))
  return { type: 'list', items: readRanges(batches, (from, to) => reading.toValue(sliceColumn(all, from, to))) }
}

function readUnion(children: Field[], batches: Batches, reading: Reading): Column {
  const members = children.map((child, index) => readColumn(child, childrenOf(batches, index), reading))
  reading.room.claimHeap(Math.max(0, ...members.map(cellBytes)) * lengthOf(batches))
  const starts = members.map(() => 0)
  const items = readItems<RValue>(batches, undefined, (batch) => {
    const {
      typeIds,
      typeMap,
      offsets,
      children: parts = [],
    } = batch as Batch<unknown> & { typeIds: Int8Array; typeMap: Record<number, number> }
    const bases = parts.map(({ length }, member) => ((starts[member] as number) += length) - length)
    return (index) => {
      const member = typeMap[typeIds[index] as number] ?? -1
      const at = offsets ? Number(offsets[index]) : index
      if (!(at >= 0 && at < (parts[member]?.length ?? 0)))
        throw new TypeError('has an index past the end of its Arrow union')
      const from = (bases[member] as number) + at
      return reading.toValue(sliceColumn(members[member] as Column, from, from + 1))
    }
  })
  return { type: 'list', items }
}

/** The heap that one cell of a list takes, besides its items. Each cell has its own copy of a factor's levels when it is sent. */
function cellBytes(column: Column): number {
  const own = heapCosts.vector * (column.attributes ? 2 : 1)
  if (column.type === 'table')
    return column.fields.reduce((sum, [, field]) => sum + cellBytes(field), own + 2 * heapCosts.vector)
  return own + heapCosts.item * (column.levels?.length ?? 0)
}

function readDictionary(
  field: Field,
  batches: readonly DictionaryBatch[],
  isOrdered: boolean,
  reading: Reading,
): Column {
  // A stream can add to a dictionary between batches, or replace it.
  const parts = [...new Set(batches.flatMap(({ dictionary }) => dictionary.data))]
  const starts = new Map<unknown, number>()
  parts.reduce((start, part) => (starts.set(part, start), start + part.length), 0)
  const values = readColumn(field, parts, reading)
  // pandas writes the intervals of `cut()` as a dictionary of flat structs. Anything deeper could repeat data without bound.
  const fields = values.type === 'table' ? values.fields : []
  if (
    fields.some(([, { type }]) => type === 'table' || type === 'list') ||
    (values.type === 'list' && 'children' in field.type)
  )
    throw new TypeError('has an Arrow dictionary of lists or nested structs, which has no mapping')
  reading.room.claimHeap(heapCosts.item * fields.length * lengthOf(batches))
  const places = readItems<number>(batches, undefined, (batch) => {
    const { dictionary, values: keys } = batch as DictionaryBatch
    const start = starts.get(dictionary.data[0]) ?? 0
    return (index) => {
      const key = Number(keys?.[index])
      if (!(key >= 0 && key < dictionary.length))
        throw new TypeError('has an index past the end of its Arrow dictionary')
      return start + key
    }
  })
  if (values.type !== 'character') {
    const picked = pickItems(values, places)
    if (picked.type === 'list')
      reading.room.claimUnpacked(
        picked.items.reduce<number>((sum, bytes) => sum + ((bytes as Uint8Array | null)?.length ?? 0), 0),
      )
    return picked
  }
  const levels = [...new Set(values.items)].filter((label) => typeof label === 'string')
  const codeOf = new Map<unknown, number>(levels.map((label, at) => [label, at + 1]))
  const codes = values.items.map((label) => codeOf.get(label) ?? null)
  return pickItems({ type: 'factor', items: codes, levels, isOrdered }, places)
}

/** A month has no fixed length, so an interval with any months can't be a difftime. */
function readIntervals(batches: Batches, unit: number, room: Room): Column {
  const { YEAR_MONTH, DAY_TIME } = flechette().IntervalUnit
  room.claimHeap(heapCosts.vector * lengthOf(batches))
  const intervals = readItems(batches, (item: number & [number, number, number]) =>
    unit === YEAR_MONTH
      ? [item, 0, 0]
      : unit === DAY_TIME
        ? [0, item[0], item[1] / 1e3]
        : [item[0], item[1], item[2] / 1e9],
  ) as ([months: number, days: number, seconds: number] | null)[]
  if (intervals.every((parts) => !parts?.[0]))
    return { type: 'duration', items: intervals.map((parts) => parts && parts[1] * DAY_SECONDS + parts[2]) }
  const fields: Fields = ['months', 'days', 'seconds'].map((name, at) => [
    name,
    { type: 'double', items: intervals.map((parts) => parts && parts[at]) },
  ])
  return { type: 'table', fields, height: intervals.length }
}

function readBigints(field: Field, batches: Batches, { int64, room }: Reading): Column {
  room.claimHeap(heapCosts.number * lengthOf(batches))
  if (int64 === 'double' || (int64 === 'auto' && !wasInteger64(field))) {
    const numbers = readItems(batches, Number)
    if (int64 === 'double' || numbers.every((item) => Number.isSafeInteger(item ?? 0)))
      return { type: 'double', items: numbers }
    // A larger integer can round to 2^53, which doubles do hold.
    if (readItems(batches, fitsDouble).every((fits) => fits !== false)) return { type: 'double', items: numbers }
  }
  const items = readItems(batches, BigInt)
  const unfit = items.find((item) => !fitsInteger64(item ?? 0n))
  if (unfit === undefined) return { type: 'integer64', items }
  const advice = `Cast the column to text before you write the Arrow, or round it with int64: "double"`
  throw new TypeError(`has ${unfit}, and R's integer64 holds only ±(2^63 - 1). ${advice}`)
}

/** Returns a function that gives the double nearest to a decimal, which is the one that R reads from the same digits. */
function decimalReader(scale: number): (digits: Count) => number {
  const divisor = Number(`1e${scale}`)
  // A division rounds only once if both sides are exact, and 10^22 is the last power of ten that is.
  const canDivide = scale > 0 && scale <= 22
  return (digits) => (canDivide && fitsDouble(digits) ? Number(digits) / divisor : Number(`${digits}e${-scale}`))
}

/** Arrow numbers its units from 0, for seconds, to 3, for nanoseconds. */
function secondsReader(unit: number): (count: Count) => number {
  const perSecond = 1000 ** unit
  const divisor = BigInt(perSecond)
  return (count) => {
    const rounded = Number(count)
    if (Number.isSafeInteger(rounded)) return rounded / perSecond
    // Rounding the count first would make the same instant differ from one unit to another.
    return Number((count as bigint) / divisor) + Number((count as bigint) % divisor) / perSecond
  }
}
