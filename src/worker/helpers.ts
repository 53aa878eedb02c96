// Encoding a call of a helper, which is one of the worker's own R functions in `crates/r/R`.
import { namedList, type RObject, vectorOf } from '../data/r-object.js'
import { type Piece, serializeForWorker } from '../data/serialize.js'
import type { EncodedOperation } from './messages.js'

/** A helper's one argument is a list of these. A number becomes a double, and undefined becomes `NULL`. */
export type HelperFields = Record<string, RObject | string | number | boolean | undefined>

const rTypes: Record<string, string> = { string: 'character', number: 'double', boolean: 'logical' }

export function encodeHelper(name: string, fields: HelperFields = {}): EncodedOperation {
  return { operation: 'helper', text: name, argument: encodeFields(fields) }
}

export function encodeFields(fields: HelperFields): Piece[] {
  const entries = Object.entries(fields).map(([key, value = null]): [string, RObject] => [
    key,
    typeof value === 'object' ? value : (vectorOf(rTypes[typeof value] ?? '', [value]) ?? null),
  ])
  return serializeForWorker(namedList(entries))
}
