// What `get`, `set` and `call` share: each takes a name, and moves R objects in one direction or both.
import { limitsForWorker } from '../../data/capacity.js'
import { assertSound, isHoldable } from '../../data/check.js'
import { holdsInteger64 } from '../../data/integer64.js'
import { type RObject, vectorOf } from '../../data/r-object.js'
import { assertFitsReply, assertFitsRequest } from '../../data/wire-size.js'
import { fromWireObject, toWireObject } from '../../data/wire.js'
import { ArfError } from '../../protocol/errors.js'
import type { EncodedOperation } from '../../worker/messages.js'
import type { OutputLimits } from '../output/collector.js'
import { callHelper } from './operation.js'

export const returnsObject = {
  decode: (object: RObject): RObject => object,
  valueToJson(object: RObject): object {
    assertFitsReply(object)
    return { object: toWireObject(object) }
  },
  valueFromJson: (result: Record<string, unknown>): RObject => fromWireObject(result.object),
}

export function encodeNamed(helper: string, name: string, value: RObject, limits: OutputLimits): EncodedOperation {
  if (typeof name !== 'string' || !name || !isHoldable(name))
    throw new ArfError('INVALID_PARAMS', `${JSON.stringify(name)} is not a name`)
  assertSound(value)
  return callHelper(helper, {
    name,
    value,
    has_integer64: vectorOf('logical', [holdsInteger64(value)]) ?? null,
    limits: limitsForWorker(limits.valueBytes),
  })
}

export function objectToJson(object: RObject): unknown {
  assertFitsRequest(object)
  return toWireObject(object)
}

/** Data isn't code, so it shows as a comment. */
export function describeNamed(verb: string, name: string): string {
  return `# ${verb} ${JSON.stringify(name)}`
}
