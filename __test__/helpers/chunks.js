/** Cuts bytes at each of the offsets, which wrap round. */
export function cutAt(bytes, offsets) {
  const ends = [...offsets.map((offset) => offset % (bytes.length + 1)).sort((a, b) => a - b), bytes.length]
  return ends.map((end, index) => bytes.subarray(ends[index - 1] ?? 0, end))
}
