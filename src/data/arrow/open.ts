// Opening Arrow IPC with flechette, and unpacking the buffers of the chosen columns only.
import type { Batch, Field, Table } from '@uwdata/flechette'

import { addon } from '../../native/addon.js'
import type { Codec } from '../../native/binding.js'
import { heapCosts } from '../capacity.js'
import { withDictionariesFirst } from './file-order.js'
import { checkHeaders } from './headers.js'
import { flechette } from './library.js'
import { NoRoomError, type Room } from './room.js'

/** The library's own conversions round times to the millisecond, and read the decimal 1.14 as 1.1400000000000001. */
const AS_STORED = { useBigInt: true, useBigIntTimestamp: true, useDecimalInt: true }

export interface StoredColumn {
  field: Field
  batches: readonly Batch<unknown>[]
}

interface Packed {
  codec: Codec
  bytes: Uint8Array
  /** How many bytes it claims to unpack to. */
  length: number
}

/** Returns the columns with these names, in that order, or else all of them. */
export function openArrow(given: Uint8Array, names: readonly string[] | undefined, room: Room): StoredColumn[] {
  // The library views the bytes in place, which needs them to start at a multiple of eight.
  const bytes = asArrow(() => withDictionariesFirst(given.byteOffset % 8 === 0 ? given : new Uint8Array(given)))
  const dictionaries = asArrow(() => checkHeaders(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)))
  for (const { items = 0 } of dictionaries) room.claimItems(items, heapCosts.string)
  const isInDictionary = (packed: Packed, at = packed.bytes.byteOffset - bytes.byteOffset) =>
    dictionaries.some(({ start, end }) => at >= start && at < end)

  // The first reading leaves each compressed buffer empty, which shows whose it is. The library needs dictionaries at once.
  const unpacked = new Map<number, Uint8Array>()
  const skipped = new Map<ArrayBufferLike, Packed>()
  const outline = readTable(bytes, (packed) => {
    if (isInDictionary(packed)) return unpackAll([packed], unpacked, room).get(packed.bytes.byteOffset) as Uint8Array
    const empty = new Uint8Array()
    skipped.set(empty.buffer, packed)
    return empty
  })
  const columns = choose(outline, names)
  const needed = columns
    .flatMap(({ batches }) => batches.flatMap(buffersOf))
    .flatMap((buffer) => skipped.get(buffer) ?? [])
  if (needed.length === 0) return columns
  asArrow(() => unpackAll(needed, unpacked, room))
  return choose(
    readTable(bytes, (packed) => unpacked.get(packed.bytes.byteOffset) ?? new Uint8Array()),
    names,
  )
}

/** Adds each buffer to `unpacked`, under the offset of its packed bytes. */
function unpackAll(buffers: Packed[], unpacked: Map<number, Uint8Array>, room: Room): Map<number, Uint8Array> {
  if (buffers.some(({ length }) => length < 0)) throw new Error('a compressed buffer claims a negative length')
  room.claimUnpacked(buffers.reduce((sum, { length }) => sum + length, 0))
  for (const { codec, bytes, length } of buffers)
    unpacked.set(bytes.byteOffset, length === 0 ? new Uint8Array() : addon().unpack(codec, bytes, length))
  return unpacked
}

function readTable(bytes: Uint8Array, unpack: (packed: Packed) => Uint8Array): Table {
  const { CompressionType, getCompressionCodec, setCompressionCodec, tableFromIPC } = flechette()
  // The codecs are the whole program's, which may use the library too.
  const restorers = (
    [
      ['lz4', CompressionType.LZ4_FRAME],
      ['zstd', CompressionType.ZSTD],
    ] as const
  ).map(([codec, id]) => {
    const before = getCompressionCodec(id)
    setCompressionCodec(id, {
      encode: (plain) => plain,
      decode: (packed, length) => unpack({ codec, bytes: packed, length }),
    })
    return () => setCompressionCodec(id, before as NonNullable<typeof before>)
  })
  try {
    return asArrow(() => tableFromIPC(bytes, AS_STORED))
  } finally {
    for (const restore of restorers) restore()
  }
}

function choose(table: Table, names: readonly string[] | undefined): StoredColumn[] {
  const all = table.schema.fields.map((field, at) => ({ field, batches: table.getChildAt(at).data }))
  if (all.length === 0) throw new TypeError('The bytes are not Arrow IPC with any column')
  if (!names) return all
  return names.flatMap((name) => {
    const found = all.filter(({ field }) => field.name === name)
    if (found.length > 0) return found
    const known = all.slice(0, 50).map(({ field }) => JSON.stringify(field.name))
    throw new TypeError(
      `There is no column ${JSON.stringify(name)}, only ${known.join(', ')}${all.length > known.length ? ' and more' : ''}`,
    )
  })
}

function buffersOf(batch: Batch<unknown>): ArrayBufferLike[] {
  const {
    validity,
    values,
    offsets,
    typeIds,
    data = [],
  } = batch as Batch<unknown> & { typeIds?: Int8Array; data?: Uint8Array[] }
  const own = [validity, values, offsets, typeIds, ...data].flatMap((view) =>
    ArrayBuffer.isView(view) ? view.buffer : [],
  )
  return [...own, ...(batch.children ?? []).flatMap(buffersOf)]
}

function asArrow<Result>(read: () => Result): Result {
  try {
    return read()
  } catch (cause) {
    if (cause instanceof NoRoomError) throw cause
    throw new TypeError(`The bytes are not whole Arrow IPC: ${(cause as Error).message}`, { cause })
  }
}
