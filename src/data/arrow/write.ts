import type { Column, DataType } from '@uwdata/flechette'

import { noMappingAt } from '../no-mapping.js'
import { items, NA_INTEGER, numbers, type RObject, type RVector, strings } from '../r-object.js'
import { flechette, R_CLASS_KEY } from './library.js'

const MICROSECONDS: Record<string, number> = { secs: 1e6, mins: 6e7, hours: 3.6e9, days: 8.64e10, weeks: 6.048e11 }
/** These classes leave the items as they are. */
const TRANSPARENT_CLASSES = ['AsIs', 'ts', 'table', 'numeric', 'integer', 'logical']

interface Layout {
  type: DataType
  values: ArrayBufferView
  offsets?: Int32Array
  /** One for each item that is NA. */
  missing: Uint8Array
}

/** Returns a table as an Arrow IPC stream. `pack_table()` in the worker has prepared its strings and time zones. */
export function writeArrow(table: RObject): Uint8Array {
  if (!table || !classesOf(table).includes('data.frame')) throw noMappingAt('anything but a data frame in Arrow', '')
  const { tableFromColumns, tableToIPC } = flechette()
  const height = Math.abs(numbers(table.attributes.get('row.names') ?? null)[1] ?? 0)
  const names = strings(table.attributes.get('names') ?? null)
  const columns = items(table).map((column, at): [string, Column<unknown>] => {
    const name = names[at] ?? ''
    const refuse = (what: string): never => {
      throw noMappingAt(`${what} in Arrow`, /^[a-z][\w.]*$/i.test(name) ? `$${name}` : `[[${JSON.stringify(name)}]]`)
    }
    return [name, toColumn(column ?? refuse('NULL'), height, refuse)]
  })
  const arrowTable = tableFromColumns(columns)
  for (const [at, field] of arrowTable.schema.fields.entries())
    if (classesOf(items(table)[at] as RVector).includes('integer64'))
      field.metadata = new Map([[R_CLASS_KEY, 'integer64']])
  return tableToIPC(arrowTable, { format: 'stream' }) as Uint8Array
}

function toColumn(vector: RVector, length: number, refuse: (what: string) => never): Column<unknown> {
  if (vector.type !== 'list' && vector.values.length !== length) refuse('a matrix column')
  const layout = layOut(vector, refuse)
  if (!('dictionary' in layout.type)) return columnOf(layout)
  const levels = strings(vector.attributes.get('levels') ?? null)
  const type = layout.type.dictionary
  // The library would write no dictionary at all for an empty column, and other readers refuse that.
  const dictionary =
    levels.length > 0
      ? flechette().columnFromArray(levels, type)
      : columnOf({ type, values: new Uint8Array(), offsets: Int32Array.of(0), missing: new Uint8Array() })
  return columnOf(layout, { dictionary })
}

function columnOf({ missing, ...layout }: Layout, extras = {}): Column<unknown> {
  const { batchType, Column } = flechette()
  const { length } = missing
  const validity = new Uint8Array(missing.includes(1) ? (length + 7) >> 3 : 0).fill(0xff)
  let nullCount = 0
  for (let index = missing.indexOf(1); index !== -1 && index < length; index++) {
    nullCount += missing[index] as number
    ;(validity[index >> 3] as number) ^= (missing[index] as number) << (index & 7)
  }
  const Batch = batchType(layout.type, { useBigInt: true }) as new (layout: object) => Column<unknown>['data'][number]
  return new Column([Object.assign(new Batch({ ...layout, length, nullCount, validity }), extras)])
}

function layOut(vector: RVector, refuse: (what: string) => never): Layout {
  const arrow = flechette()
  const classes = classesOf(vector)
  const attribute = (name: string) => strings(vector.attributes.get(name) ?? null)[0]
  if (classes.includes('arf_utf8')) {
    const [bytes, offsets, missing] = items(vector).map((part) => part?.values) as [Uint8Array, Int32Array, Uint8Array]
    return { type: arrow.utf8(), values: bytes, offsets, missing }
  }
  if (vector.type === 'list' || vector.type === 'character')
    return refuse(vector.type === 'list' ? 'a list column' : 'more than 2 GiB of text')

  const { type, values } = vector
  const missing = findMissing(vector, classes)
  const refuseTime = () => refuse('an infinite or far-off time')
  const inMicroseconds = (scale: number) => ({ values: toInt64(values, missing, scale) ?? refuseTime(), missing })
  const { MICROSECOND } = arrow.TimeUnit

  if (classes.includes('integer64'))
    return {
      type: arrow.int64(),
      values: new BigInt64Array(values.buffer, values.byteOffset, values.length),
      missing,
    }
  if (classes.includes('factor'))
    return {
      type: arrow.dictionary(arrow.utf8(), arrow.int32(), classes.includes('ordered')),
      values: toInt32(values, missing, -1) ?? refuseTime(),
      missing,
    }
  if (classes.includes('Date'))
    return { type: arrow.dateDay(), values: toInt32(values, missing, 0) ?? refuseTime(), missing }
  if (classes.includes('POSIXct'))
    return { type: arrow.timestamp(MICROSECOND, attribute('tzone')), ...inMicroseconds(1e6) }
  if (classes.includes('difftime') || classes.includes('ITime'))
    return { type: arrow.duration(MICROSECOND), ...inMicroseconds(MICROSECONDS[attribute('units') ?? 'secs'] ?? NaN) }
  if (!classes.every((name) => TRANSPARENT_CLASSES.includes(name))) refuse(`a column of class ${classes[0]}`)
  if (type !== 'logical')
    return { type: { double: arrow.float64, integer: arrow.int32, raw: arrow.uint8 }[type](), values, missing }

  const bits = new Uint8Array((values.length + 7) >> 3)
  for (let index = 0; index < values.length; index++)
    if (values[index]) (bits[index >> 3] as number) |= 1 << (index & 7)
  return { type: arrow.bool(), values: bits, missing }
}

function findMissing({ type, values }: RVector, classes: string[]): Uint8Array {
  const missing = new Uint8Array(values.length)
  if (values instanceof Int32Array) {
    for (let at = values.indexOf(NA_INTEGER); at !== -1; at = values.indexOf(NA_INTEGER, at + 1)) missing[at] = 1
  } else if (type === 'double') {
    const words = new Int32Array(values.buffer, values.byteOffset, 2 * values.length)
    const isInteger64 = classes.includes('integer64')
    // A double's NA is one NaN among many, and an integer64's is the least integer.
    for (let at = 0; at < values.length; at++) {
      const isMissing = isInteger64
        ? words[2 * at] === 0 && words[2 * at + 1] === NA_INTEGER
        : Number.isNaN(values[at]) && (words[2 * at] === 1954 || classes.length > 0)
      if (isMissing) missing[at] = 1
    }
  }
  return missing
}

/** Like the next, it returns undefined if an item doesn't fit. */
function toInt32(values: ArrayLike<number>, missing: Uint8Array, shift: number): Int32Array | undefined {
  const counts = new Int32Array(values.length)
  for (let at = 0; at < counts.length; at++) {
    if (missing[at]) continue
    const count = Math.floor(values[at] as number) + shift
    if (!(Math.abs(count) < 2 ** 31)) return undefined
    counts[at] = count
  }
  return counts
}

function toInt64(values: ArrayLike<number>, missing: Uint8Array, scale: number): BigInt64Array | undefined {
  const counts = new BigInt64Array(values.length)
  for (let at = 0; at < counts.length; at++) {
    if (missing[at]) continue
    const count = Math.round((values[at] as number) * scale)
    if (!(Math.abs(count) < 2 ** 63)) return undefined
    counts[at] = BigInt(count)
  }
  return counts
}

function classesOf(vector: RVector): string[] {
  return strings(vector.attributes.get('class') ?? null)
}
