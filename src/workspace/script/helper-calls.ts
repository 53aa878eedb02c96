// Calling the functions of `crates/r/R/replay-*.R`, which take and give little but lists of strings.
import { field, type RObject, strings, vectorOf, NO_ATTRIBUTES } from '../../data/r-object.js'
import { encodeHelper, type HelperFields } from '../../worker/helpers.js'
import type { Worker } from '../../worker/worker.js'
import { callWorker } from '../worker-call.js'

export type Call = (helper: string, fields?: HelperFields) => Promise<RObject>

/** The calls leave `.Last.value` as it is, since the code around them may read it. */
export function callsOn(worker: Worker): Call {
  return async (helper, fields) =>
    (await callWorker(worker, encodeHelper(helper, fields), { evalMode: 'traceless' })).value()
}

export function texts(values: Iterable<string>): RObject {
  return vectorOf('character', [...values]) ?? null
}

export function list(values: RObject[]): RObject {
  return { type: 'list', values, attributes: NO_ATTRIBUTES }
}

export function textsIn(object: RObject, name: string): string[] {
  return strings(field(object, name))
}

export function isTrue(object: RObject, name: string): boolean {
  const flag = field(object, name)
  return flag?.type === 'logical' && flag.values[0] === 1
}
