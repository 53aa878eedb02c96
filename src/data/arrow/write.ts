import type { Column, DataType } from '@uwdata/flechette'

import { bigintsOf, isInteger64 } from '../integer64.js'
import { type Kind, kindOfObject, SECONDS_PER_UNIT } from '../kind.js'
import { noMappingAt } from '../no-mapping.js'
import { items, NA_INTEGER, numbers, type RObject, type RVector, strings } from '../r-object.js'
import { flechette, R_CLASS_KEY } from './library.js'

interface Layout {
  type: DataType
  values: ArrayBufferView
  offsets?: Int32Array
  /** A byte for each item, which is 1 if the item is NA. */
  missing: Uint8Array
}

/** Returns a table as an Arrow IPC stream. `pack_table()` in the worker has prepared its strings and time zones. */
export function writeArrow(table: RObject): Uint8Array {
  if (!table || kindOfObject(table) !== 'table') throw noMappingAt('anything but a data frame in Arrow', '')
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
    if (isInteger64(items(table)[at] as RVector)) field.metadata = new Map([[R_CLASS_KEY, 'integer64']])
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
  const attribute = (name: string) => strings(vector.attributes.get(name) ?? null)
  if (attribute('class').includes('arf_utf8')) {
    const [bytes, offsets, missing] = items(vector).map((part) => part?.values) as [Uint8Array, Int32Array, Uint8Array]
    return { type: arrow.utf8(), values: bytes, offsets, missing }
  }
  if (vector.type === 'list' || vector.type === 'character')
    return refuse(vector.type === 'list' ? 'a list column' : 'more than 2 GiB of text')

  const { type, values } = vector
  const kind = kindOfObject(vector)
  const missing = findMissing(vector, kind)
  const layout = (type: DataType, values?: ArrayBufferView): Layout =>
    values ? { type, values, missing } : refuse('an infinite or far-off time')
  const { MICROSECOND } = arrow.TimeUnit
  switch (kind) {
    case 'factor': {
      const isOrdered = attribute('class').includes('ordered')
      return layout(arrow.dictionary(arrow.utf8(), arrow.int32(), isOrdered), toInt32(values, missing, -1))
    }
    case 'date':
      return layout(arrow.dateDay(), toInt32(values, missing, 0))
    case 'datetime':
      return layout(arrow.timestamp(MICROSECOND, attribute('tzone')[0]), toInt64(values, missing, 1e6))
    case 'clock':
    case 'duration': {
      const seconds = SECONDS_PER_UNIT[attribute('units')[0] ?? 'secs'] ?? NaN
      return layout(arrow.duration(MICROSECOND), toInt64(values, missing, 1e6 * seconds))
    }
  }
  if (kind !== 'bare') refuse(`a column of class ${attribute('class')[0]}`)
  if (isInteger64(vector)) return layout(arrow.int64(), bigintsOf(values as Float64Array))
  if (type !== 'logical')
    return layout({ double: arrow.float64, integer: arrow.int32, raw: arrow.uint8 }[type](), values)

  const bits = new Uint8Array((values.length + 7) >> 3)
  for (let index = 0; index < values.length; index++)
    if (values[index]) (bits[index >> 3] as number) |= 1 << (index & 7)
  return layout(arrow.bool(), bits)
}

function findMissing(vector: RVector, kind: Kind): Uint8Array {
  const { type, values } = vector
  const missing = new Uint8Array(values.length)
  if (values instanceof Int32Array) {
    for (let at = values.indexOf(NA_INTEGER); at !== -1; at = values.indexOf(NA_INTEGER, at + 1)) missing[at] = 1
  } else if (type === 'double') {
    const words = new Int32Array(values.buffer, values.byteOffset, 2 * values.length)
    const holdsBigints = isInteger64(vector)
    // An integer64's NA is the least integer, and a double's is one NaN among many. Arrow's dates and times have no NaN.
    for (let at = 0; at < values.length; at++) {
      const isMissing = holdsBigints
        ? words[2 * at] === 0 && words[2 * at + 1] === NA_INTEGER
        : Number.isNaN(values[at]) && (words[2 * at] === 1954 || kind !== 'bare')
      if (isMissing) missing[at] = 1
    }
  }
  return missing
}

/** Rounds each item down and adds `shift`. Returns undefined if an item doesn't fit. */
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

/** Multiplies each item by `scale` and rounds it. Returns undefined if an item doesn't fit. */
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
