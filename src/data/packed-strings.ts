// A long character vector, as arf's own worker reads it in `crates/r/src/libr/packed_strings.rs`. R's format has a header for each
// string, and repeats a string in full. Here a block of strings is encoded in one call, and a repeat is a reference.
//
// A block has a 32-bit tag for each item, and then the text of its new strings, as UTF-8. A tag is the length of a new string in
// UTF-16 code units, -1 for NA, or `-2 - index` for the same string as the earlier item at that index.

const NA = -1
const BLOCK_ITEMS = 4096
const BLOCK_CHARACTERS = 256 * 1024
/** Past this many different strings, looking for repeats costs more than it saves. */
const MOST_REMEMBERED = 16_384
/** A longer string is seldom repeated, and is slow to look up. */
const LONGEST_REMEMBERED = 256

export interface Block {
  count: number
  bytes: Uint8Array
}

export function packStrings(values: readonly (string | null)[]): Block[] {
  const blocks: Block[] = []
  const tags = new Int32Array(Math.min(BLOCK_ITEMS, values.length))
  const repeatTags = new Map<string, number>()
  for (let at = 0; at < values.length;) {
    const looksForRepeats = repeatTags.size < MOST_REMEMBERED
    let count = 0
    let text = ''
    for (; count < tags.length && at < values.length; count++, at++) {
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
    blocks.push(encodeBlock(tags.subarray(0, count), text))
  }
  return blocks
}

function encodeBlock(tags: Int32Array, text: string): Block {
  const bytes = Buffer.allocUnsafe(tags.byteLength + Buffer.byteLength(text))
  bytes.set(new Uint8Array(tags.buffer, 0, tags.byteLength))
  bytes.write(text, tags.byteLength)
  return { count: tags.length, bytes }
}
