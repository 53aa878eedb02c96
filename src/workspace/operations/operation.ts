import type { ZodType } from 'zod'

import { isValidRString } from '../../data/check.js'
import type { RObject } from '../../data/r-object.js'
import { ArfError } from '../../protocol/errors.js'
import type { Author } from '../../protocol/results.js'
import type { Schemas } from '../../protocol/schemas.js'
import type { EncodedOperation } from '../../worker/messages.js'
import type { Worker } from '../../worker/worker.js'
import type { Branches } from '../branches.js'
import type { Checkpoint } from '../checkpoints/checkpoint.js'
import type { Checkpoints } from '../checkpoints/checkpoints.js'
import type { Action } from '../lineage/entry.js'
import type { ValueLimits } from '../output/collector.js'
import type { Sequel } from '../sequel.js'
import type { Traits } from './traits.js'

/** What a procedure may use while its request has the worker. */
export interface ProcedureContext {
  worker: Worker
  checkpoints: Checkpoints
  branches: Branches
  /** Set if `worker` is a copy of this checkpoint, and not the workspace's own R. */
  copyOf?: Checkpoint
  author: Author
}

/** One thing that R can be asked. An operation is one message to the worker, or a procedure that sends several. */
export type Operation<Params, Value> = Traits & {
  /** For a public operation, this is the socket's method. */
  name: string
  /** The variable that a request sets, if that is known without asking R. */
  assigns?(params: Params): string
  /** How a request reads in history and on a screen. An operation without this method is not recorded. */
  describe?(params: Params): string
  /** What the workspace's lineage keeps of a request. An operation without this method is not part of a script. */
  toAction?(params: Params, encoded: EncodedOperation | undefined): Action
} & (
    | {
        /** Throws for parameters that R can't take. */
        encode(params: Params, limits: ValueLimits): EncodedOperation
        decode(object: RObject): Value
      }
    | { perform(context: ProcedureContext, params: Params): Promise<Value | Sequel<Value>> }
  )

/** An operation that clients can ask for. */
export type PublicOperation<Params, Value> = Operation<Params, Value> & {
  /** Checks the socket's parameters and turns them into the operation's. zod is passed in, since only a server loads it. */
  schema(z: Schemas): ZodType<Params>
  /**
   * The reverse of `schema`, for parameters that aren't plain JSON. Returns the JSON part, and the serialized object
   * that follows.
   */
  paramsToWire?(params: Params): [json: object, bytes: Uint8Array[]]
  /** Makes the value from the socket's result and the bytes after it. By default the result has the value's own fields. */
  valueFromJson?(result: Record<string, unknown>, bytes: Uint8Array[]): Value
  /** The operation's value is the user's data, which a server keeps serialized and sends in the form that was asked for. */
  returnsData?: true
  /** The name that the request's lines have in the session's log. */
  scriptPath?(params: Params): string
  /** The operation has no default timeout. */
  isUntimed?: true
}

export function assertText(name: string, text: unknown): void {
  if (typeof text === 'string' && isValidRString(text)) return
  throw new ArfError('INVALID_PARAMS', `${name} must be a string with no NUL and no half of a surrogate pair`)
}
