import { toDoubles } from './doubles.js'

/** An R object as R holds it. Logical and integer NA are `NA_INTEGER`, and a character NA is null. */
export type RObject = RVector | null

export type RVector = { attributes: ReadonlyMap<string, RObject> } & (
  | { type: 'logical' | 'integer'; values: Int32Array }
  | { type: 'double'; values: Float64Array }
  | { type: 'raw'; values: Uint8Array }
  | { type: 'character'; values: (string | null)[] }
  | { type: 'list'; values: RObject[] }
)

export const NA_INTEGER = -(2 ** 31)

/** An empty map is larger than most small vectors, so they share this one. */
export const NO_ATTRIBUTES: RVector['attributes'] = new Map()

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
  return listWithNames(
    fields.map(([, value]) => value),
    fields.map(([name]) => name),
  )
}

export function listWithNames(values: RObject[], names: string[]): RVector {
  const attributes = new Map<string, RObject>()
  attributes.set('names', { type: 'character', values: names, attributes: NO_ATTRIBUTES })
  return { type: 'list', values, attributes }
}

/** Builds an atomic vector, with null for NA. Returns undefined if an item doesn't suit the type, as a hole never does. */
export function vectorOf(type: string, items: readonly unknown[]): RVector | undefined {
  const values = converters.get(type)?.(items)
  return values && ({ type, values, attributes: NO_ATTRIBUTES } as RVector)
}

/** Each type has a loop of its own, since V8 runs a shared loop that calls back several times slower. */
const converters = new Map<string, (items: readonly unknown[]) => RVector['values'] | undefined>([
  ['character', toStrings],
  ['logical', toLogicals],
  ['integer', toIntegers],
  ['double', toDoubles],
])

function toStrings(items: readonly unknown[]): (string | null)[] | undefined {
  for (let at = 0; at < items.length; at++) if (typeof items[at] !== 'string' && items[at] !== null) return undefined
  return items.slice() as (string | null)[]
}

function toLogicals(items: readonly unknown[]): Int32Array | undefined {
  const values = new Int32Array(items.length)
  for (let at = 0; at < values.length; at++) {
    const item = items[at]
    if (typeof item === 'boolean') values[at] = item ? 1 : 0
    else if (item === null) values[at] = NA_INTEGER
    else return undefined
  }
  return values
}

function toIntegers(items: readonly unknown[]): Int32Array | undefined {
  const values = new Int32Array(items.length)
  for (let at = 0; at < values.length; at++) {
    const item = items[at]
    if (typeof item === 'number' && (item | 0) === item && item !== NA_INTEGER) values[at] = item
    else if (item === null) values[at] = NA_INTEGER
    else return undefined
  }
  return values
}
