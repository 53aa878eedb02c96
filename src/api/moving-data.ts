// The options and arguments of `get`, `set`, `value` and `call`.
import { writeArrow } from '../data/arrow/write.js'
import { namedList, type RObject } from '../data/r-object.js'
import { fromR, unbox } from '../data/values/from-r.js'
import { toPlain } from '../data/values/plain.js'
import { toR } from '../data/values/to-r.js'
import { hasOnlyFields, type RInput, type Sendable } from '../data/values/values.js'
import { ArfError } from '../protocol/errors.js'
import { assertName, type Form } from '../workspace/operations/named-data.js'
import { applySchema, assertSchema, type Schema } from './schema.js'
import type { RunOptions } from './types.js'

export interface SetOptions extends RunOptions {
  /** Gets the message of each warning that R raised, in order, before the call settles. */
  onWarning?(message: string): unknown
}

export interface GetOptions extends SetOptions {
  /** Return a plain vector of length one as its item. The result's type then depends on the data. With `plain` it is the default. */
  unbox?: boolean
}

export interface ValueOptions extends GetOptions {
  /** As for `eval`. */
  visible?: boolean
}

export interface CallOptions extends GetOptions {
  /** Named arguments, to follow positional ones. */
  named?: Readonly<Record<string, RInput | Ref | Formula | undefined>>
}

/** The arguments of `call`, as an array or an object of named ones. */
export type Arguments<Given> = { readonly [At in keyof Given]: Argument<Given[At]> }
type Argument<Given> = Given extends Ref | Formula | undefined ? Given : Sendable<Given>

/** A variable in R, as an argument of `call`. */
export class Ref {
  readonly #name: string

  /** @internal */
  constructor(name: string) {
    this.#name = assertName(name)
  }

  get name(): string {
    return this.#name
  }
}

/** Passes a variable to `call` by its name, so that its value never leaves R. */
export function ref(name: string): Ref {
  return new Ref(name)
}

/** A formula, as an argument of `call`. */
export class Formula {
  readonly #text: string

  /** @internal */
  constructor(text: string) {
    if (typeof text !== 'string') throw new ArfError('INVALID_PARAMS', `A formula must be a string, not ${typeof text}`)
    this.#text = text
  }

  get text(): string {
    return this.#text
  }
}

/** Passes a formula, such as `y ~ log(x)`, to `call`. Its terms are R code, which a model runs. */
export function formula(text: string): Formula {
  return new Formula(text)
}

export function encodeArguments(
  args: unknown,
  named: unknown = {},
): { args: RObject; refs: number[]; formulas: number[] } {
  // The fields of a `DataFrame`, a `Map` or a `Date` are not the arguments that the caller meant.
  if (!Array.isArray(args) && (!hasOnlyFields(args) || args instanceof Ref || args instanceof Formula))
    throw new ArfError('INVALID_PARAMS', 'args must be an array of arguments, or an object of named ones')
  if (!hasOnlyFields(named)) throw new ArfError('INVALID_PARAMS', 'named must be an object of named arguments')
  const given = [
    ...(Array.isArray(args) ? Array.from(args, (arg: unknown) => ['', arg] as const) : Object.entries(args)),
    ...Object.entries(named),
  ].filter(([key, arg]) => key === '' || arg !== undefined)
  const toData = (arg: unknown) => (arg instanceof Ref ? arg.name : arg instanceof Formula ? arg.text : arg)
  return {
    args: namedList(given.map(([key, arg], index) => [key, toR(toData(arg), [key || index])])),
    refs: given.flatMap(([, arg], index) => (arg instanceof Ref ? index : [])),
    formulas: given.flatMap(([, arg], index) => (arg instanceof Formula ? index : [])),
  }
}

/** The options that say what form a result has. */
export interface FormOptions {
  as?: Form
  schema?: Schema
}

/** A schema is for a plain value, so it needs no `as`. */
export function formOf({ as, schema }: FormOptions): Form | undefined {
  if (schema === undefined) return as
  assertSchema(schema)
  if (as === 'arrow') throw new ArfError('INVALID_PARAMS', 'A schema checks a plain value, so as can\'t be "arrow"')
  return 'plain'
}

export function toValue(object: RObject, options: GetOptions & FormOptions): unknown {
  const form = formOf(options)
  if (form === 'arrow') return writeArrow(object)
  if (form !== 'plain') return options.unbox ? unbox(fromR(object)) : fromR(object)
  const plain = toPlain(fromR(object), options.unbox ?? true)
  return options.schema ? applySchema(options.schema, plain) : plain
}
