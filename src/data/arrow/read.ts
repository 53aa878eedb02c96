import { constants, isAscii } from 'node:buffer'

import type { Batch, Column as ArrowColumn, Field } from '@uwdata/flechette'

import { fitsDouble, fitsInteger64 } from '../integer64.js'
import { arrayFor } from '../map-items.js'
import { NA_INTEGER } from '../r-object.js'
import type { Column } from '../values/row-columns.js'
import { withDictionariesFirst } from './file-order.js'
import { flechette, R_CLASS_KEY } from './library.js'

const INT64_CHOICES = ['auto', 'double', 'integer64'] as const

export interface ArrowOptions {
  /**
   * What a column of 64-bit integers becomes. With `auto`, the default, it is doubles if every value is within ±2^53 and it did
   * not leave R as integer64. `double` rounds larger values.
   */
  int64?: (typeof INT64_CHOICES)[number]
}

type Count = number | bigint
type DictionaryBatch = Batch<unknown> & { dictionary: ArrowColumn<string | null> }

/** Reads Arrow IPC, as a stream or a file. */
export function readArrow(bytes: Uint8Array, { int64 = 'auto' }: ArrowOptions): [name: string, Column][] {
  if (!(bytes instanceof Uint8Array)) throw new TypeError('Arrow IPC must be given as a Uint8Array')
  if (!INT64_CHOICES.includes(int64))
    throw new TypeError(`int64 must be one of ${INT64_CHOICES.join(', ')}, not ${String(int64)}`)
  let table
  try {
    // The library views the bytes in place, which needs them to start at a multiple of eight.
    const aligned = bytes.byteOffset % 8 === 0 ? bytes : new Uint8Array(bytes)
    // The library's own conversions round times to the millisecond, and read the decimal 1.14 as 1.1400000000000001.
    const asStored = { useBigInt: true, useBigIntTimestamp: true, useDecimalInt: true }
    table = flechette().tableFromIPC(withDictionariesFirst(aligned), asStored)
  } catch (cause) {
    throw new TypeError(`The bytes are not whole, uncompressed Arrow IPC: ${(cause as Error).message}`, { cause })
  }
  if (table.numCols === 0) throw new TypeError('The bytes are not Arrow IPC with any column')
  return table.schema.fields.map((field, index) => [field.name, readColumn(field, table.getChildAt(index), int64)])
}

function readColumn(field: Field, column: ArrowColumn<unknown>, int64: ArrowOptions['int64']): Column {
  const { Type } = flechette()
  const { type } = field
  const items = <Item>(convert?: (item: never) => Item) => readItems(column, convert)
  switch (type.typeId) {
    case Type.Null:
    case Type.Bool:
      return { type: 'logical', items: items() }
    case Type.Int: {
      if (type.bitWidth === 64) return fromBigints(field, items(), int64)
      // R's integers stop one short of Arrow's.
      const numbers = items<number>()
      const fits = type.signed ? !numbers.includes(NA_INTEGER) : numbers.every((item) => (item ?? 0) < 2 ** 31)
      return { type: fits ? 'integer' : 'double', items: numbers }
    }
    case Type.Float:
      return { type: 'double', items: items() }
    case Type.Decimal:
      // Databases keep ids in decimals with no fraction, and DuckDB gives a sum of integers as one.
      if (type.scale === 0) return fromBigints(field, items(BigInt), int64)
      return { type: 'double', items: items(decimalReader(type.scale)) }
    case Type.Utf8:
    case Type.LargeUtf8:
    case Type.Utf8View:
      return { type: 'character', items: items() }
    case Type.Dictionary: {
      if (![Type.Utf8, Type.LargeUtf8, Type.Utf8View].some((id) => id === type.dictionary.typeId)) break
      const dictionaries = new Set(column.data.map((batch) => (batch as DictionaryBatch).dictionary))
      const levels = [...new Set([...dictionaries].flatMap((labels) => [...labels]))].filter((label) => label !== null)
      const labels = items()
      if (labels.includes(undefined)) throw columnError(field, 'has an index past the end of its Arrow dictionary')
      return { type: 'factor', items: labels, levels, isOrdered: type.ordered }
    }
    case Type.Date:
      return { type: 'date', items: items((milliseconds: number) => milliseconds / 86_400_000) }
    case Type.Timestamp:
      return { type: 'datetime', items: items(secondsReader(type.unit)), timeZone: type.timezone || 'UTC' }
    case Type.Duration:
      return { type: 'duration', items: items(secondsReader(type.unit)) }
    case Type.Time:
      return { type: 'clock', items: items(secondsReader(type.unit)) }
  }
  const typeName = Object.entries(Type).find(([, id]) => id === type.typeId)?.[0]
  throw columnError(field, `has the Arrow type ${typeName}, which has no mapping`)
}

function readItems<Item>({ data, length }: ArrowColumn<unknown>, convert?: (item: never) => Item): (Item | null)[] {
  const items = arrayFor<Item | null>(length)
  let at = 0
  for (const batch of data) {
    const read = valueReader(batch)
    const validity = batch.nullCount ? batch.validity : undefined
    for (let index = 0; index < batch.length; index++) {
      const isNull = validity && !((validity[index >> 3] as number) & (1 << (index & 7)))
      const item = isNull ? null : read(index)
      items[at++] = item === null || !convert ? (item as Item | null) : convert(item as never)
    }
  }
  return items
}

/** The library decodes each string by itself, which takes several times as long as slicing one decoded text. */
function valueReader(batch: Batch<unknown>): (index: number) => unknown {
  const { type, values, offsets } = batch as Batch<unknown> & { values: Uint8Array; offsets: Int32Array }
  if (type.typeId !== flechette().Type.Utf8 || values.length > constants.MAX_STRING_LENGTH || !isAscii(values))
    return (index) => batch.value(index)
  const text = Buffer.from(values.buffer, values.byteOffset, values.length).toString('latin1')
  return (index) => text.slice(offsets[index], offsets[index + 1])
}

function fromBigints(field: Field, items: (bigint | null)[], int64: ArrowOptions['int64']): Column {
  const wasInteger64 = field.metadata?.get(R_CLASS_KEY) === 'integer64'
  if (int64 === 'double' || (int64 === 'auto' && !wasInteger64 && items.every((item) => fitsDouble(item ?? 0n))))
    return { type: 'double', items: items.map((item) => (item === null ? null : Number(item))) }
  const unfit = items.find((item) => !fitsInteger64(item ?? 0n))
  if (unfit === undefined) return { type: 'integer64', items }
  const advice = `Cast the column to text before you write the Arrow, or round it with int64: "double"`
  throw columnError(field, `has ${unfit}, and R's integer64 holds only ±(2^63 - 1). ${advice}`)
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

function columnError({ name }: Field, problem: string): TypeError {
  return new TypeError(`The column ${JSON.stringify(name)} ${problem}`)
}
