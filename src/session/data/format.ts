// The parts of R's serialization format that plain data needs: version 2, in this machine's byte order.
// See "Serialization Formats" in the R Internals manual.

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
  null: 254,
  reference: 255,
} as const

export const flags = { object: 1 << 8, attributes: 1 << 9, tag: 1 << 10, latin1: 1 << 14, utf8: 1 << 15 } as const

/** "B\n", the format's version, and the versions of R that wrote it and that can read it. */
export const HEADER_LENGTH = 14
