import { ArfError } from '../protocol/errors.js'
import { limitsForWorker } from './data/capacity.js'
import { assertSound, isHoldable } from './data/check.js'
import { holdsInteger64 } from './data/integer64.js'
import { namedList, type RObject, vectorOf } from './data/r-object.js'
import { serialize } from './data/serialize.js'
import type { Action } from './messages.js'
import { normalizeCode } from './code.js'

/** What a caller can have R do. For `call`, the value is the list of arguments. */
export type Work =
  | { type: 'evaluate'; code: string }
  | { type: 'get'; name: string }
  | { type: 'set' | 'call'; name: string; value: RObject }
  | { type: 'objects' }

const helpers = { get: 'get_object', set: 'set_object', call: 'call_function' } as const

/** `objectLimit` is the most bytes that a returned value may take. */
export function toAction(work: Work, objectLimit = Infinity): Action {
  if (work.type === 'evaluate') return { type: 'evaluate', code: normalizeCode(work.code) }
  if (work.type === 'objects') return { type: 'helper', name: 'list_objects', argument: serialize(null) }

  const { name } = work
  if (typeof name !== 'string' || !name || !isHoldable(name))
    throw new ArfError('INVALID_PARAMS', `${JSON.stringify(name)} is not a name`)
  const value = 'value' in work ? work.value : null
  assertSound(value)
  const argument = namedList([
    ['name', vectorOf('character', [name]) ?? null],
    ['value', value],
    ['has_integer64', vectorOf('logical', [holdsInteger64(value)]) ?? null],
    ['limits', work.type === 'set' ? null : limitsForWorker(objectLimit)],
  ])
  return { type: 'helper', name: helpers[work.type], argument: serialize(argument) }
}

/** How the work reads in history or on a screen. Data isn't code, so it shows as a comment. */
export function describeWork(work: Work): string {
  if (work.type === 'evaluate') return work.code
  return work.type === 'objects' ? '' : `# ${work.type} ${JSON.stringify(work.name)}`
}
