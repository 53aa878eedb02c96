import { isInteger, parse, stringify } from 'lossless-json'

/** Like `JSON.parse`, but an integer that a `number` can't hold exactly becomes a `bigint`. */
export function parseJson(text: string): unknown {
  // The built-in parser is many times faster, and is exact unless there is a run of 16 digits. Searching the text for one
  // is the slowest step, so it comes last.
  const value: unknown = JSON.parse(text)
  const inexact = holdsUnsafeInteger(value) && /\d{16}/.test(text)
  return inexact ? parse(text, null, { parseNumber, onDuplicateKey: ({ newValue }) => newValue }) : value
}

/** Like `JSON.stringify`, but a `bigint` is written as a bare integer. */
export function stringifyJson(value: unknown, indent?: number): string {
  try {
    // The built-in writer is many times faster. It refuses a `bigint`, unless the program has taught it to make a string of one.
    if (!('toJSON' in BigInt.prototype)) return JSON.stringify(value, null, indent) ?? 'null'
  } catch (error) {
    if (!(error instanceof TypeError)) throw error
  }
  return stringify(value, null, indent) ?? 'null'
}

function parseNumber(text: string): number | bigint {
  return isInteger(text) && !Number.isSafeInteger(Number(text)) ? BigInt(text) : Number(text)
}

function holdsUnsafeInteger(root: unknown): boolean {
  const unvisited: object[] = [[root]]
  for (const parent of unvisited) {
    for (const value of Array.isArray(parent) ? parent : Object.values(parent)) {
      if (Number.isInteger(value) && !Number.isSafeInteger(value)) return true
      if (typeof value === 'object' && value !== null) unvisited.push(value)
    }
  }
  return false
}
