import type { ZodType } from 'zod'

import { isHoldable } from '../../data/check.js'
import { namedList, type RObject, vectorOf } from '../../data/r-object.js'
import { serialize } from '../../data/serialize.js'
import { ArfError } from '../../protocol/errors.js'
import type { Schemas } from '../../protocol/schemas.js'
import type { EncodedOperation } from '../../worker/messages.js'
import type { Timeline } from '../checkpoints/timeline.js'
import type { ValueLimits } from '../output/collector.js'

/**
 * What an operation can do, from which follows who may ask for it and how it shows.
 * - `own`: only arf itself asks for it, and it leaves no trace.
 * - `look`: it runs none of the user's code, so it is always allowed. Its reply is only its value.
 * - `read`: it is silent, though reading a variable can run a promise.
 * - `change`: it counts as visible. It can't be shown as code, so a console takes it only without approval.
 * - `steer`: it acts on the workspace as a whole, visibly, and a person can approve it. Its reply is only its value.
 * - `code`: it runs its parameter `code`, either silently under the policy or visibly.
 */
export type Access = 'own' | 'look' | 'read' | 'change' | 'steer' | 'code'

/** One thing that R can be asked. It is one request to the worker, or a procedure of several steps. */
export type Operation<Params, Value> = {
  access: Access
  /** How a request reads in history and on a screen. Without this it is not recorded. */
  describe?(params: Params): string
  /** It puts another R in this one's place, so it works even if this one has exited or is stuck. */
  replacesR?: true
  /** It is a helper that can also be asked while running code waits at a prompt. At the browser's, it sees that frame. */
  worksAtPrompt?: true
} & (
  | {
      /** It throws for parameters that R can't take. */
      encode(params: Params, limits: ValueLimits): EncodedOperation
      decode(object: RObject): Value
    }
  | { perform(timeline: Timeline, params: Params): Promise<Value> }
)

/** An operation that clients can ask for. */
export type PublicOperation<Params, Value> = Operation<Params, Value> & {
  /** The socket's method. */
  name: string
  /** Checks the socket's parameters and turns them into the operation's. It is given zod, which only a server loads. */
  schema(z: Schemas): ZodType<Params>
  /** The reverse, for parameters that aren't their own JSON: those that are, and the serialized object that follows them. */
  paramsToWire?(params: Params): [json: object, bytes: Uint8Array[]]
  /** Makes the value from the socket's result and the bytes after it. Without this, the result has the value's own fields. */
  valueFromJson?(result: Record<string, unknown>, bytes: Uint8Array[]): Value
  /** Its value is the user's data, which a server keeps serialized and sends in the form that was asked for. */
  returnsData?: true
  /** It is always visible, has details, and has no timeout unless it is given one. */
  isScript?: true
}

export function assertText(name: string, text: unknown): void {
  if (typeof text === 'string' && isHoldable(text)) return
  throw new ArfError('INVALID_PARAMS', `${name} must be a string with no NUL and no half of a surrogate pair`)
}

/** Has the worker call one of the functions in `crates/r/R`, with these fields as its one argument. */
export function callHelper(name: string, fields: Record<string, RObject | string> = {}): EncodedOperation {
  return { operation: 'helper', text: name, argument: encodeFields(fields) }
}

export function encodeFields(fields: Record<string, RObject | string>): Uint8Array[] {
  const entries = Object.entries(fields).map(([key, value]): [string, RObject] => [
    key,
    typeof value === 'string' ? (vectorOf('character', [value]) ?? null) : value,
  ])
  return serialize(namedList(entries))
}
