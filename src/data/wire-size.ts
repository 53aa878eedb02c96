// A message on the socket is one JavaScript string, so an object's JSON is measured before any of it is built.
import { ArfError, tooLargeError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { RObject } from './r-object.js'

/** A JavaScript string holds 2^29 - 24 characters, and the rest of the reply needs some of them. */
const REPLY_BYTES = 500_000_000
/** JSON writes a control character as `\u0001`, and no character takes more. */
const LONGEST_ESCAPE = 6
/** How many bytes JSON takes for each ASCII character, by its code. */
const escapeLengths = Array.from({ length: 128 }, (_, code) => JSON.stringify(String.fromCharCode(code)).length - 2)

export function assertFitsReply(object: RObject): void {
  const size = sizePast(object, REPLY_BYTES)
  if (size) throw tooLargeError('its value, as JSON,', { size, limit: REPLY_BYTES })
}

/** Throws for a value that no server could accept. A server whose own limit is lower refuses the request itself. */
export function assertFitsRequest(object: RObject): void {
  const limit = limits.settableBytes
  const size = sizePast(object, limit)
  if (!size) return
  const message = `Request too large: the value takes ${size} bytes or more as JSON, and no session's limit is above ${limit}`
  throw new ArfError('INVALID_REQUEST', message, { size, limit })
}

/** Returns the size of the JSON if it passes the limit. The strings are read only if their lengths leave it in doubt. */
function sizePast(object: RObject, limit: number): number | undefined {
  if (jsonBytes(object, (text) => LONGEST_ESCAPE * text.length) <= limit) return undefined
  const least = jsonBytes(object, (text) => text.length)
  const size = least > limit ? least : jsonBytes(object, escapedBytes)
  return size > limit ? size : undefined
}

function jsonBytes(object: RObject, textBytes: (text: string) => number): number {
  if (object === null) return 'null,'.length
  const { type, values, attributes } = object
  let size = '{"type":"","values":[]},'.length + type.length
  if (type === 'list') for (const item of values) size += jsonBytes(item, textBytes)
  else if (type === 'character')
    for (const text of values) size += text === null ? 'null,'.length : textBytes(text) + '"",'.length
  else size += 4 * Math.ceil(values.byteLength / 3)

  if (attributes.size > 0) size += ',"attributes":{}'.length
  for (const [name, value] of attributes) size += textBytes(name) + '"":'.length + jsonBytes(value, textBytes)
  return size
}

function escapedBytes(text: string): number {
  let size = Buffer.byteLength(text)
  for (let index = text.search(/["\\\0-\x1f]/); index !== -1 && index < text.length; index++) {
    const code = text.charCodeAt(index)
    if (code < escapeLengths.length) size += (escapeLengths[code] ?? 1) - 1
  }
  return size
}
