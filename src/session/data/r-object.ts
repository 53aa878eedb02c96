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
