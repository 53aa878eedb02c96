import { isInteger, parse, stringify } from 'lossless-json'

/** Like `JSON.parse`, but an integer that a `number` can't hold exactly becomes a `bigint`. */
export function parseJson(text: string): unknown {
  // The built-in parser is many times faster, and is exact unless there is a run of 16 digits.
  const value: unknown = JSON.parse(text)
  const inexact = /\d{16}/.test(text) && holdsUnsafeInteger(value)
  return inexact ? parse(text, null, { parseNumber, onDuplicateKey: ({ newValue }) => newValue }) : value
}

/** Like `JSON.stringify`, but a `bigint` is written as a bare integer. */
export function stringifyJson(value: unknown, indent?: number): string {
  return stringify(value, null, indent) ?? 'null'
}

function parseNumber(text: string): number | bigint {
  return isInteger(text) && !Number.isSafeInteger(Number(text)) ? BigInt(text) : Number(text)
}

function holdsUnsafeInteger(root: unknown): boolean {
  const unvisited = [root]
  for (const value of unvisited) {
    if (Number.isInteger(value) && !Number.isSafeInteger(value)) return true
    if (typeof value === 'object' && value !== null) for (const item of Object.values(value)) unvisited.push(item)
  }
  return false
}
