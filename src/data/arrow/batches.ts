// Reading the items of a column's batches. The library checks no length or offset, and a damaged file must not be misread.
import { constants, isAscii } from 'node:buffer'

import type { Batch } from '@uwdata/flechette'

import { arrayFor } from '../map-items.js'
import { flechette } from './library.js'

type Batches = readonly Batch<unknown>[]
/** `start` is the number of items in the batches before this one. */
type ReaderOf = (batch: Batch<unknown>, start: number) => (index: number) => unknown
type ViewBatch = Batch<unknown> & { values: Uint8Array; data: Uint8Array[] }

const VIEW_BYTES = 16
const LONGEST_IN_VIEW = 12

export function lengthOf(batches: Batches): number {
  return batches.reduce((sum, { length }) => sum + length, 0)
}

/** Throws unless the batch's buffers are long enough for its items, and its offsets are in order. */
export function assertWhole(batch: Batch<unknown>): void {
  const { Type } = flechette()
  const { type, length, nullCount, validity, values, offsets, children } = batch
  if (!(length >= 0)) throw damaged()
  // A union is checked as it is read, and list views are refused.
  if (length === 0 || [Type.Union, Type.ListView, Type.LargeListView].some((id) => id === type.typeId)) return
  if (nullCount && validity && 8 * validity.length < length) throw damaged()
  const content = children?.[0]?.length ?? values?.length ?? 0
  if (offsets) {
    let previous = 0
    for (let at = 0; at <= length; at++) if (!(previous <= (previous = Number(offsets[at])))) throw damaged()
    if (previous > content) throw damaged()
  } else if (content < length * slotsOf(batch)) throw damaged()
}

/** How many of a batch's values, or of its child's, each item takes. */
function slotsOf({ type, values }: Batch<unknown>): number {
  const { Type, IntervalUnit } = flechette()
  if ('stride' in type) return type.stride
  switch (type.typeId) {
    case Type.Bool:
      return 1 / 8
    case Type.Decimal:
      return Math.ceil(type.bitWidth / 64)
    case Type.Interval:
      return type.unit === IntervalUnit.MONTH_DAY_NANO ? 16 : type.unit === IntervalUnit.DAY_TIME ? 2 : 1
    case Type.Utf8View:
    case Type.BinaryView:
      return VIEW_BYTES
  }
  return values ? 1 : 0
}

export function readItems<Item>(
  batches: Batches,
  convert?: (item: never) => Item,
  readerOf: ReaderOf = (batch) => (index) => batch.value(index),
): (Item | null)[] {
  const items = arrayFor<Item | null>(lengthOf(batches))
  let at = 0
  for (const batch of batches) {
    const read = readerOf(batch, at)
    const validity = batch.nullCount ? batch.validity : undefined
    for (let index = 0; index < batch.length; index++) {
      const isNull = validity && !((validity[index >> 3] as number) & (1 << (index & 7)))
      const item = isNull ? null : read(index)
      items[at++] = item === null || !convert ? (item as Item | null) : convert(item as never)
    }
  }
  return items
}

/** Makes each cell of a list from its range among the items of all the batches' children. */
export function readRanges<Cell>(batches: Batches, toCell: (from: number, to: number) => Cell): (Cell | null)[] {
  let end = 0
  return readItems<Cell>(batches, undefined, ({ type, offsets, children }) => {
    const start = end
    end += children?.[0]?.length ?? 0
    if (offsets) return (index) => toCell(start + Number(offsets[index]), start + Number(offsets[index + 1]))
    const { stride } = type as { stride: number }
    return (index) => toCell(start + index * stride, start + (index + 1) * stride)
  })
}

/** The bytes of all the strings or blobs. Views can repeat the same bytes any number of times. */
export function byteCount(batches: Batches): number {
  let count = 0
  for (const batch of batches) {
    if (batch.offsets) count += batch.values?.length ?? 0
    else {
      const views = viewsOf(batch as ViewBatch)
      const { data } = batch as ViewBatch
      for (let index = 0; index < batch.length; index++) {
        if (batch.nullCount && !batch.isValid(index)) continue
        const length = views[4 * index] as number
        const end = (views[4 * index + 3] as number) + length
        if (length > LONGEST_IN_VIEW && end > (data[views[4 * index + 2] as number]?.length ?? 0)) throw damaged()
        count += length
      }
    }
  }
  return count
}

/** The library decodes each string by itself, which takes several times as long as slicing one decoded text. */
export function readStrings(batches: Batches): (string | null)[] {
  return readItems<string>(batches, undefined, (batch) => {
    const { offsets, values, data } = batch as ViewBatch
    if (offsets) {
      const slice = slicerOf(values)
      return (index) => slice(Number(offsets[index]), Number(offsets[index + 1]))
    }
    const views = viewsOf(batch as ViewBatch)
    const [inView, ...inData] = [values, ...data].map(slicerOf) as [Slicer, ...Slicer[]]
    return (index) => {
      const length = views[4 * index] as number
      const start = length > LONGEST_IN_VIEW ? (views[4 * index + 3] as number) : VIEW_BYTES * index + 4
      return (length > LONGEST_IN_VIEW ? (inData[views[4 * index + 2] as number] as Slicer) : inView)(
        start,
        start + length,
      )
    }
  })
}

type Slicer = (start: number, end: number) => string

function slicerOf({ buffer, byteOffset, length }: Uint8Array): Slicer {
  const bytes = Buffer.from(buffer, byteOffset, length)
  if (length > constants.MAX_STRING_LENGTH) return (start, end) => bytes.toString('utf8', start, end)
  const text = bytes.toString('latin1')
  if (isAscii(bytes)) return (start, end) => text.slice(start, end)
  return (start, end) => {
    for (let at = start; at < end; at++) if ((bytes[at] as number) > 0x7f) return bytes.toString('utf8', start, end)
    return text.slice(start, end)
  }
}

/** A view is four words: a length, and then a short string itself, or a longer one's first bytes, buffer and offset. */
function viewsOf({ values, length }: ViewBatch): Uint32Array {
  const aligned = values.byteOffset % 4 === 0 ? values : new Uint8Array(values)
  return new Uint32Array(aligned.buffer, aligned.byteOffset, 4 * length)
}

function damaged(): TypeError {
  return new TypeError('is damaged: its Arrow buffers do not hold what it claims')
}
