// A long character vector, as arf's own worker reads it in `crates/r/src/libr/packed_strings.rs`. R's format has a header for each
// string, and repeats a string in full. Here a block of strings is encoded in one call, and a repeat is a reference.
//
// A block starts with its number of items and the number of bytes that follow. Those are a 32-bit tag for each item, and then the
// text of its new strings, as UTF-8. A tag is the length of a new string in UTF-16 code units, -1 for NA, or `-2 - index` for the
// same string as the earlier item at that index.

const NA = -1
const HEADER_BYTES = 8
const TAG_BYTES = 4
const MOST_BYTES_PER_CHARACTER = 3
const BLOCK_ITEMS = 4096
const BLOCK_CHARACTERS = 256 * 1024
/** Past this many different strings, looking for repeats costs more than it saves. */
const MOST_REMEMBERED = 16_384
/** A longer string is seldom repeated, and is slow to look up. */
const LONGEST_REMEMBERED = 256

/** Yields the blocks, and makes each when it is asked for. The strings must be valid, and the array must not change. */
export class PackedStrings implements Iterable<Uint8Array> {
  /** About how many bytes the vector holds. */
  readonly length: number
  /** No block has more bytes than this after its header. */
  readonly largestBlock: number
  /** Whether it has several blocks, none of them so large that Node might fail to get the memory while it is being sent. */
  readonly suitsStreaming: boolean
  readonly #values: readonly (string | null)[]

  constructor(values: readonly (string | null)[]) {
    const { characters, oversizeBytes } = measure(values)
    const textBytes = Math.max(oversizeBytes, MOST_BYTES_PER_CHARACTER * Math.min(characters, BLOCK_CHARACTERS))
    this.length = TAG_BYTES * values.length + characters
    this.largestBlock = TAG_BYTES * Math.min(values.length, BLOCK_ITEMS) + textBytes
    this.suitsStreaming = oversizeBytes === 0 && (values.length > BLOCK_ITEMS || characters > BLOCK_CHARACTERS)
    this.#values = values
  }

  *[Symbol.iterator](): Iterator<Uint8Array> {
    const tags = new Int32Array(Math.min(BLOCK_ITEMS, this.#values.length))
    const repeatTags = new Map<string, number>()
    for (let at = 0; at < this.#values.length;) {
      const { count, text } = fillBlock(this.#values, at, tags, repeatTags)
      at += count
      yield encodeBlock(tags.subarray(0, count), text)
    }
  }
}

/** `oversizeBytes` is the size of the largest string that is longer than a block's usual text, and so shares its block with none. */
function measure(values: readonly (string | null)[]): { characters: number; oversizeBytes: number } {
  let characters = 0
  let oversizeBytes = 0
  for (let at = 0; at < values.length; at++) {
    const item = values[at] ?? ''
    characters += item.length
    if (item.length > BLOCK_CHARACTERS) oversizeBytes = Math.max(oversizeBytes, Buffer.byteLength(item))
  }
  return { characters, oversizeBytes }
}

/** Writes the tags of the block that starts at this index. */
function fillBlock(
  values: readonly (string | null)[],
  from: number,
  tags: Int32Array,
  repeatTags: Map<string, number>,
): { count: number; text: string } {
  const looksForRepeats = repeatTags.size < MOST_REMEMBERED
  let count = 0
  let text = ''
  for (let at = from; count < tags.length && at < values.length; count++, at++) {
    const item = values[at] as string | null
    const isRemembered = looksForRepeats && item !== null && item.length <= LONGEST_REMEMBERED
    const tag = item === null ? NA : ((isRemembered ? repeatTags.get(item) : undefined) ?? item.length)
    if (tag >= 0) {
      if (count > 0 && text.length + tag > BLOCK_CHARACTERS) break
      if (isRemembered) repeatTags.set(item, NA - 1 - at)
      text += item
    }
    tags[count] = tag
  }
  return { count, text }
}

function encodeBlock(tags: Int32Array, text: string): Uint8Array {
  const size = tags.byteLength + Buffer.byteLength(text)
  const bytes = Buffer.allocUnsafe(HEADER_BYTES + size)
  bytes.writeUInt32LE(size, bytes.writeUInt32LE(tags.length))
  bytes.set(new Uint8Array(tags.buffer, 0, tags.byteLength), HEADER_BYTES)
  bytes.write(text, HEADER_BYTES + tags.byteLength)
  return bytes
}
