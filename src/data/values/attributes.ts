// Helpers for the views of an `RVector`, such as `rows`. The views can't import that class, because it imports them.
import { type Kind, kindOf } from '../kind.js'
import type { RItems, RVector } from './values.js'

/** A list's plain object can have the same fields, but no `toJSON` function. */
export function isVector(value: unknown): value is RVector {
  return typeof (value as RVector | null)?.toJSON === 'function' && 'attributes' in (value as object)
}

export function kindOfVector({ classes, attributes }: RVector): Kind {
  return kindOf(classes, 'oclass' in attributes)
}

/** A list's items are themselves vectors, or null. */
export function isList(items: RItems): boolean {
  const first = Array.isArray(items) ? (items as unknown[]).find((item) => item !== null) : undefined
  return typeof first === 'object' || (items as { rType?: string }).rType === 'list'
}

/** Returns an attribute's items. An attribute can be an `RVector` itself, as levels or dimensions with names are. */
export function attributeItems<Items extends RItems>(vector: RVector, name: string): Items | undefined {
  const attribute = vector.attributes[name]
  return (isVector(attribute) ? attribute.values : attribute) as Items | undefined
}

/** The column that holds a table's row names, in plain values and in Arrow. */
export const ROW_NAME = '_row'

export function countRowNames(frame: RVector): number | undefined {
  const names = attributeItems(frame, 'row.names')
  return names && areAutomatic(names) ? Math.abs(Number(names[1] ?? 0)) : names?.length
}

/** Returns the row names, or undefined if the rows are only numbered from 1. */
export function ownRowNames(frame: RVector): RItems | undefined {
  const names = attributeItems(frame, 'row.names')
  return names && !areAutomatic(names) ? names : undefined
}

/** R writes the row names 1 to n as NA and -n, or NA and n. See `row_names_gets()` in R's src/main/attrib.c. */
function areAutomatic(names: RItems): boolean {
  if (names.length === 2 && names[0] === null) return typeof names[1] === 'number'
  return names.length === 0
}
