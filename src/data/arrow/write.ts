import type { Batch, DataType, Field } from '@uwdata/flechette'

import { bigintsOf, isInteger64 } from '../integer64.js'
import { type Kind, kindOfObject, SECONDS_PER_UNIT } from '../kind.js'
import { noMappingAt } from '../no-mapping.js'
import { items, NA_INTEGER, numbers, type RObject, type RVector, strings } from '../r-object.js'
import { flechette } from './library.js'
import { metadataOf } from './metadata.js'

interface Layout {
  type: DataType
  values?: ArrayBufferView
  offsets?: Int32Array
  children?: Batch<unknown>[]
  /** A byte for each item, which is 1 if the item is NA. */
  missing: Uint8Array
}

/** A column, or a part of a nested one. */
interface Part {
  field: Field
  batch: Batch<unknown>
}

type Refuse = (what: string) => never

/** Returns a table as an Arrow IPC stream. `pack_for_arrow()` in the worker has prepared its strings, lists and time zones. */
export function writeArrow(table: RObject): Uint8Array {
  if (!table || kindOfObject(table) !== 'table') throw noMappingAt('anything but a data frame in Arrow', '')
  const { Column, tableFromColumns, tableToIPC } = flechette()
  const parts = partsOf(table, '')
  const arrowTable = tableFromColumns(
    parts.map(({ field, batch }): [string, InstanceType<typeof Column>] => [field.name, new Column([batch])]),
  )
  Object.assign(arrowTable.schema, { fields: parts.map(({ field }) => field), metadata: metadataOf(table) })
  return tableToIPC(arrowTable, { format: 'stream' }) as Uint8Array
}

function heightOf(table: RVector): number {
  return Math.abs(numbers(table.attributes.get('row.names') ?? null)[1] ?? 0)
}

/** `place` is the path to the table, as R code. */
function partsOf(table: RVector, place: string): Part[] {
  const names = strings(table.attributes.get('names') ?? null)
  return items(table).map((column, at) => {
    const name = names[at] ?? ''
    return toPart(
      name,
      column,
      heightOf(table),
      place + (/^[a-z][\w.]*$/i.test(name) ? `$${name}` : `[[${JSON.stringify(name)}]]`),
    )
  })
}

function toPart(name: string, vector: RObject, length: number, place: string): Part {
  const refuse: Refuse = (what) => {
    throw noMappingAt(`${what} in Arrow`, place)
  }
  if (!vector) return refuse('NULL')
  const layout = layOutNested(vector, place, refuse) ?? layOut(vector, refuse)
  if (layout.missing.length !== length) refuse('a column without one item for each row')
  const batch = batchOf(layout)
  if ('dictionary' in layout.type) Object.assign(batch, { dictionary: dictionaryOf(vector, layout.type.dictionary) })
  return { field: flechette().field(name, layout.type, true, metadataOf(vector)), batch }
}

function dictionaryOf(factor: RVector, type: DataType): unknown {
  const { Column, columnFromArray } = flechette()
  const levels = strings(factor.attributes.get('levels') ?? null)
  if (levels.length > 0) return columnFromArray(levels, type)
  // The library would write no dictionary at all for an empty column, and other readers refuse that.
  return new Column([batchOf({ type, values: new Uint8Array(), offsets: Int32Array.of(0), missing: new Uint8Array() })])
}

function batchOf({ missing, ...layout }: Layout): Batch<unknown> {
  const { length } = missing
  const validity = new Uint8Array(missing.includes(1) ? (length + 7) >> 3 : 0).fill(0xff)
  let nullCount = 0
  for (let index = missing.indexOf(1); index !== -1 && index < length; index++) {
    nullCount += missing[index] as number
    ;(validity[index >> 3] as number) ^= (missing[index] as number) << (index & 7)
  }
  const BatchType = flechette().batchType(layout.type, { useBigInt: true }) as new (layout: object) => Batch<unknown>
  return new BatchType({ ...layout, length, nullCount, validity })
}

/** Returns undefined for a column of single items. */
function layOutNested(vector: RVector, place: string, refuse: Refuse): Layout | undefined {
  const arrow = flechette()
  const [form] = strings(vector.attributes.get('class') ?? null)
  if (form === 'arf_refusal') return refuse(strings(vector)[0] ?? '')
  if (form === 'arf_null') return { type: arrow.nullType(), missing: new Uint8Array() }
  if (form === 'data.frame') {
    const parts = partsOf(vector, place)
    const nulls = vector.attributes.get('arf_missing')
    return {
      type: arrow.struct(parts.map(({ field }) => field)),
      children: parts.map(({ batch }) => batch),
      missing: nulls?.type === 'logical' ? new Uint8Array(nulls.values) : new Uint8Array(heightOf(vector)),
    }
  }

  const [content = null, sizes] = items(vector)
  if (form !== 'arf_list' && form !== 'arf_map' && form !== 'arf_binary') return undefined
  const cells = (sizes?.type === 'integer' && toOffsets(sizes.values)) || refuse('more than 2^31 items in one column')
  if (form === 'arf_binary')
    return content?.type === 'raw'
      ? { ...cells, type: arrow.binary(), values: content.values }
      : refuse('geometry that is not raw')
  const { field, batch } = toPart('item', content, cells.offsets.at(-1) as number, `${place}[[i]]`)
  if (form === 'arf_list') return { ...cells, type: arrow.list(field), children: [batch] }
  const [key, value] = (field.type as { children: Field[] }).children as [Field, Field]
  return { ...cells, type: arrow.map({ ...key, nullable: false }, value), children: [batch] }
}

/** Returns undefined if the cells hold too many items together. */
function toOffsets(sizes: Int32Array): { offsets: Int32Array; missing: Uint8Array } | undefined {
  const offsets = new Int32Array(sizes.length + 1)
  const missing = new Uint8Array(sizes.length)
  let end = 0
  for (let at = 0; at < sizes.length; at++) {
    const size = sizes[at] as number
    if (size < 0) missing[at] = 1
    else end += size
    offsets[at + 1] = end
  }
  return end < 2 ** 31 ? { offsets, missing } : undefined
}

function layOut(vector: RVector, refuse: Refuse): Layout {
  const arrow = flechette()
  const attribute = (name: string) => strings(vector.attributes.get(name) ?? null)
  if (attribute('class').includes('arf_utf8')) {
    const [bytes, offsets, missing] = items(vector).map((part) => part?.values) as [Uint8Array, Int32Array, Uint8Array]
    return { type: arrow.utf8(), values: bytes, offsets, missing }
  }
  if (vector.attributes.has('dim') && numbers(vector.attributes.get('dim') ?? null)[0] !== vector.values.length)
    refuse('a matrix column')
  if (vector.type === 'character')
    return refuse(vector.attributes.has('dim') ? 'a matrix column' : 'more than 2 GiB of text')
  if (vector.type === 'list') return refuse(`a column of class ${attribute('class')[0] ?? 'matrix'}`)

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
