// In an Arrow file, unlike a stream, a dictionary may come after the record batches that use it, and Polars writes them last.
// flechette reads a file's messages in the order of their offsets, so it finds no dictionary for such a batch.
// The footer is described in format/File.fbs in Arrow's source.

import { follow, vectorOf } from './flatbuffers.js'

const MAGIC = 'ARROW1'
/** The magic, padded to eight bytes. */
const HEADER_BYTES = 8
/** The fields of a footer that list blocks. */
const DICTIONARIES = 2
const RECORD_BATCHES = 3
const BLOCK_BYTES = 24

interface Block {
  /** Where the footer has this block's offset. */
  entry: number
  offset: number
  length: number
}

/** If a file ends with a dictionary, returns a copy that starts with its dictionaries. Other bytes are returned as they are. */
export function withDictionariesFirst(bytes: Uint8Array): Uint8Array {
  const file = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
  if (!isFile(file)) return bytes
  if (file.toString('latin1', file.length - MAGIC.length) !== MAGIC) throw new Error('the end of the file is missing')
  const dictionaries = readBlocks(file, DICTIONARIES)
  const batches = readBlocks(file, RECORD_BATCHES)
  const lastBatch = batches.at(-1)?.offset ?? Infinity
  if (dictionaries.every(({ offset }) => offset < lastBatch)) return bytes

  const shift = dictionaries.reduce((sum, { length }) => sum + length, HEADER_BYTES)
  if (shift > file.length) throw new Error('the dictionaries are larger than the file')
  const copy = Buffer.alloc(shift + file.length)
  file.copy(copy, 0, 0, HEADER_BYTES)
  file.copy(copy, shift)
  for (const { entry, offset } of batches) copy.writeBigInt64LE(BigInt(shift + offset), shift + entry)
  let end = HEADER_BYTES
  for (const { entry, offset, length } of dictionaries) {
    copy.writeBigInt64LE(BigInt(end), shift + entry)
    end += file.copy(copy, end, offset, offset + length)
  }
  return copy
}

export function isFile(bytes: Buffer): boolean {
  return bytes.toString('latin1', 0, MAGIC.length) === MAGIC
}

/** Where each of a file's dictionaries and record batches starts. */
export function messageOffsets(file: Buffer): number[] {
  return [DICTIONARIES, RECORD_BATCHES].flatMap((field) => readBlocks(file, field)).map(({ offset }) => offset)
}

export function footerOf(file: Buffer): number {
  const end = file.length - MAGIC.length - 4
  return follow(file, end - file.readUInt32LE(end))
}

function readBlocks(file: Buffer, field: number): Block[] {
  return vectorOf(file, footerOf(file), field, BLOCK_BYTES).map((entry) => ({
    entry,
    offset: Number(file.readBigUInt64LE(entry)),
    length: file.readUInt32LE(entry + 8) + Number(file.readBigUInt64LE(entry + 16)),
  }))
}
