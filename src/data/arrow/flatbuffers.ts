// The little of FlatBuffers that it takes to look at Arrow's headers before flechette does. A position outside the bytes throws.

export function follow(bytes: Buffer, pointer: number): number {
  return pointer + bytes.readUInt32LE(pointer)
}

/** Returns where a table has its field of this number, or undefined if the field has its default. */
export function fieldOf(bytes: Buffer, table: number, field: number): number | undefined {
  const vtable = table - bytes.readInt32LE(table)
  const entry = 4 + 2 * field
  const offset = entry < bytes.readUInt16LE(vtable) ? bytes.readUInt16LE(vtable + entry) : 0
  return offset === 0 ? undefined : table + offset
}

/** Returns where the table in a field starts. */
export function childOf(bytes: Buffer, table: number, field: number): number {
  const pointer = fieldOf(bytes, table, field)
  if (pointer === undefined) throw new Error('a header lacks one of its parts')
  return follow(bytes, pointer)
}

/** Returns where each item of the vector in a field starts. */
export function vectorOf(bytes: Buffer, table: number, field: number, itemBytes: number): number[] {
  if (fieldOf(bytes, table, field) === undefined) return []
  const first = childOf(bytes, table, field) + 4
  const length = bytes.readUInt32LE(first - 4)
  if (first + length * itemBytes > bytes.length) throw new Error('a header lists more than fits in it')
  return Array.from({ length }, (_, index) => first + index * itemBytes)
}
