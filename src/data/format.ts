// The parts of R's serialization format that plain data needs: version 2, in this machine's byte order.
// See "Serialization Formats" in the R Internals manual, and `WriteItem()` and `PackFlags()` in R's src/main/serialize.c.

export const types = {
  symbol: 1,
  pairlist: 2,
  string: 9,
  logical: 10,
  integer: 13,
  double: 14,
  character: 16,
  list: 19,
  raw: 24,
  /** What a hook writes and reads. The worker leaves out environments and pointers so, and is sent packed strings. */
  hooked: 247,
  null: 254,
  reference: 255,
} as const

/** How an error message names each type that has no mapping to JavaScript. */
export const unmappedTypes: Record<number, string> = {
  1: 'a symbol', 2: 'a pairlist', 3: 'a function', 6: 'a call or formula', 7: 'a function', 8: 'a function',
  15: 'a complex vector', 20: 'an expression', 25: 'an S4 object', 247: 'an environment or pointer',
  241: 'an environment', 242: 'an environment', 248: 'an environment', 249: 'an environment', 250: 'an environment', 253: 'an environment',
} // prettier-ignore

export const flags = {
  s4: 1 << 16,
  object: 1 << 8,
  attributes: 1 << 9,
  tag: 1 << 10,
  bytes: 1 << 13,
  latin1: 1 << 14,
  utf8: 1 << 15,
  ascii: 1 << 18,
} as const

/** "B\n", the format's version, and the versions of R that wrote it and that can read it. */
export const HEADER_LENGTH = 14

/** Reads an integer that lies within the bytes. In Node 20, both `Buffer` and `DataView` take several times as long. */
export function integerAt(bytes: Uint8Array, at: number): number {
  return (
    (bytes[at] as number) |
    ((bytes[at + 1] as number) << 8) |
    ((bytes[at + 2] as number) << 16) |
    ((bytes[at + 3] as number) << 24)
  )
}
