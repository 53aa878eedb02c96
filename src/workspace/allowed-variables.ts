import { vectorOf } from '../data/r-object.js'
import { encodeHelper } from '../worker/helpers.js'
import type { Worker } from '../worker/worker.js'
import { callWorker } from './worker-call.js'

/** How many of the variables that a person has allowed each worker has been sent. */
const counts = new WeakMap<Worker, number>()

/**
 * Gives R the variables that were allowed after it started, or after the checkpoint that it is a copy of. It returns
 * undefined if there are none, which spares the usual request a wait.
 */
export function passAllowedVariables(worker: Worker): Promise<void> | undefined {
  const allowed = worker.launch.sandbox?.allowedVariables
  if (!allowed || allowed.size === (counts.get(worker) ?? 0)) return undefined
  const { size } = allowed
  const [names, values] = [allowed.keys(), allowed.values()].map((texts) => vectorOf('character', [...texts]))
  return callWorker(worker, encodeHelper('take_variables', { names, values }), { evalMode: 'traceless' }).then(
    ({ value }) => {
      value()
      counts.set(worker, size)
    },
  )
}
