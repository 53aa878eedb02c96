// In an Arrow file, unlike a stream, a dictionary may come after the record batches that use it, and Polars writes them last.
// flechette reads a file's messages in the order of their offsets, so it finds no dictionary for such a batch.
// The footer is described in format/File.fbs in Arrow's source.

const MAGIC = 'ARROW1'
/** The magic, padded to eight bytes. */
const HEADER_BYTES = 8
/** Where a footer's vtable has the entries of its two vectors of blocks. */
const DICTIONARIES = 8
const RECORD_BATCHES = 10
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
  if (file.toString('latin1', 0, MAGIC.length) !== MAGIC) return bytes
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

function readBlocks(file: Buffer, field: number): Block[] {
  const follow = (pointer: number) => pointer + file.readUInt32LE(pointer)
  const footerEnd = file.length - MAGIC.length - 4
  const table = follow(footerEnd - file.readUInt32LE(footerEnd))
  const vtable = table - file.readInt32LE(table)
  const fieldOffset = field < file.readUInt16LE(vtable) ? file.readUInt16LE(vtable + field) : 0
  if (fieldOffset === 0) return []
  const vector = follow(table + fieldOffset)
  const blocks: Block[] = []
  for (let entry = vector + 4; blocks.length < file.readUInt32LE(vector); entry += BLOCK_BYTES) {
    const length = file.readUInt32LE(entry + 8) + Number(file.readBigUInt64LE(entry + 16))
    blocks.push({ entry, offset: Number(file.readBigUInt64LE(entry)), length })
  }
  return blocks
}
