// R data in JavaScript. docs/data.md has the whole mapping.
import { attributeItems, isVector } from './attributes.js'
import { type Plain, toPlain } from './plain.js'

export type RType = 'logical' | 'integer' | 'integer64' | 'double' | 'character' | 'list'

/** An array that says which R type it is, because its items don't. */
export type Typed<Item> = Item[] & { rType: RType }

/** The items of an R vector. Null is NA or, in a list, NULL. */
export type RItems =
  | Float64Array
  | Int32Array
  | BigInt64Array
  | Uint8Array
  | (number | null)[]
  | (bigint | null)[]
  | (string | null)[]
  | (boolean | null)[]
  | RValue[]

/** What `get` and `call` return. R has no scalars, so neither has this. */
export type RValue = null | RItems | { [name: string]: RValue } | RVector

export type Scalar = number | bigint | string | boolean

/** An `RValue` after `unbox`. */
export type Unboxed = Scalar | RValue | Unboxed[] | { [name: string]: Unboxed }

/** What a data frame's row holds for one column. */
export type Cell = Unboxed | Date

/** What `set` and `call` take. */
export type RInput = Scalar | Date | RValue | readonly RInput[] | { readonly [name: string]: RInput | undefined }

/** An `RInput`, or an object that is one but for being typed by an interface, which has no index signature. */
export type Sendable<Value> = Value extends RInput
  ? Value
  : Value extends
        Function | ReadonlyMap<unknown, unknown> | ReadonlySet<unknown> | ArrayBufferView | PromiseLike<unknown>
    ? never
    : Value extends readonly (infer Item)[]
      ? readonly Sendable<Item>[]
      : Value extends object
        ? { readonly [Name in keyof Value]: Sendable<Value[Name]> | undefined }
        : never

/** Says which R type an array is, as in `typed('integer', [1, null])` or `typed('character', [])`. */
export function typed<Item extends RInput>(rType: RType, items: readonly Item[]): Typed<Item> {
  // A string would be spread into its characters.
  if (typeof items === 'string') throw new TypeError('The items must be an array, not a string')
  return Object.assign([...items], { rType })
}

/** An R vector with attributes, held exactly, so that R gets back what it gave. The subclasses only add views. */
export class RVector<Items extends RItems = RItems> {
  readonly values: Items
  readonly attributes: Record<string, RValue>

  constructor(values: Items, attributes: Record<string, RValue>) {
    this.values = values
    this.attributes = attributes
  }

  get names(): (string | null)[] | undefined {
    return attributeItems(this, 'names')
  }

  get classes(): string[] {
    return attributeItems(this, 'class') ?? []
  }

  /** The same as `as: 'plain'` gives. */
  toJSON(): Plain {
    return toPlain(this, true)
  }
}

export function isArray(value: unknown): value is RItems {
  return Array.isArray(value) || (ArrayBuffer.isView(value) && 'length' in value)
}

/** Whether an object's fields are its content. Those of an array, a `Map`, a `Date`, a promise or an `RVector` aren't. */
export function hasOnlyFields(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === '[object Object]' && !isVector(value)
}
