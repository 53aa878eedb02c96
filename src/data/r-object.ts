import { toDoubles } from './doubles.js'

/** An R object as R holds it. Logical and integer NA are `NA_INTEGER`, and a character NA is null. */
export type RObject = RVector | null

export type RVector = { attributes: Map<string, RObject> } & (
  | { type: 'logical' | 'integer'; values: Int32Array }
  | { type: 'double'; values: Float64Array }
  | { type: 'raw'; values: Uint8Array }
  | { type: 'character'; values: (string | null)[] }
  | { type: 'list'; values: RObject[] }
)

export const NA_INTEGER = -(2 ** 31)

/** The element of a named list, or null. */
export function field(list: RObject, name: string): RObject {
  return items(list)[strings(list?.attributes.get('names') ?? null).indexOf(name)] ?? null
}

export function items(list: RObject): RObject[] {
  return list?.type === 'list' ? list.values : []
}

export function strings(vector: RObject): string[] {
  return vector?.type === 'character' ? vector.values.map((value) => value ?? 'NA') : []
}

export function stringField(list: RObject, name: string): string {
  return strings(field(list, name))[0] ?? ''
}

export function numbers(vector: RObject): number[] {
  return vector?.type === 'double' || vector?.type === 'integer' ? [...vector.values] : []
}

export function namedList(fields: [name: string, value: RObject][]): RVector {
  const names: RVector = { type: 'character', values: fields.map(([name]) => name), attributes: new Map() }
  return { type: 'list', values: fields.map(([, value]) => value), attributes: new Map([['names', names]]) }
}

/** Builds an atomic vector, with null for NA. Returns undefined if an item doesn't suit the type. */
export function vectorOf(type: string, items: readonly unknown[]): RVector | undefined {
  const attributes = new Map<string, RObject>()
  const allAre = (suits: (item: unknown) => boolean) => {
    // `every` would skip a hole.
    for (let index = 0; index < items.length; index++) if (items[index] !== null && !suits(items[index])) return false
    return true
  }
  const integers = () => {
    const values = new Int32Array(items.length)
    for (let index = 0; index < values.length; index++) values[index] = Number(items[index] ?? NA_INTEGER)
    return values
  }

  if (type === 'character' && allAre((item) => typeof item === 'string'))
    return { type, values: (items as string[]).slice(), attributes }
  if (type === 'logical' && allAre((item) => typeof item === 'boolean')) return { type, values: integers(), attributes }
  if (type === 'integer' && allAre((item) => Number.isInteger(item) && Math.abs(item as number) < 2 ** 31)) {
    return { type, values: integers(), attributes }
  }
  if (type === 'double' && allAre((item) => typeof item === 'number'))
    return { type, values: toDoubles(items as (number | null)[]), attributes }
  return undefined
}
