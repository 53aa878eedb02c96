// arf's own work on R, such as making a checkpoint. A call is made for a request that already has the worker, so a call needs no
// queue, timeout or record. Stopping that request stops the call, since both act on the worker.
import type { RObject } from '../data/r-object.js'
import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import { encodeHelper, type HelperFields } from '../worker/helpers.js'
import type { RequestEnding, RequestListener } from '../worker/listeners.js'
import type { EncodedOperation, EvalMode } from '../worker/messages.js'
import type { Worker } from '../worker/worker.js'
import { exitedError, interruptedError, NOT_STARTED } from './failures.js'
import type { TextOptions } from './output/clean-text.js'
import { Collector } from './output/collector.js'

const LIMITS = { outputBytes: limits.outputBytes, valueBytes: Infinity }

type CallOptions = TextOptions & Pick<RequestListener, 'onImage'> & { evalMode?: EvalMode }

export interface Answer {
  ending: RequestEnding
  /** Returns what R sent back. Throws if the call failed. */
  value(): RObject
}

/** Calls a function in `crates/r/R`, and resolves with its value. */
export async function callHelper(worker: Worker, name: string, fields?: HelperFields): Promise<RObject> {
  return (await callWorker(worker, encodeHelper(name, fields))).value()
}

/** By default a call is not traceless, since that would show in a copy of R: `options(error)` would be missing there. */
export function callWorker(
  worker: Worker,
  operation: EncodedOperation,
  { evalMode = 'captured', onImage, ...text }: CallOptions = {},
): Promise<Answer> {
  const output = new Collector({ ...text, keepsOutput: false }, evalMode, LIMITS)
  const settings = { evalMode, hasAnswerer: false, wantsChanges: false, isWatched: false }
  return new Promise((resolve) =>
    worker.run(operation, settings, {
      output,
      onImage,
      onChildrenKilled: (cause) => output.onExplanation({ text: `${cause}.` }),
      onEnd: (ending) => resolve({ ending, value: () => readValue(ending, output) }),
    }),
  )
}

/** The errors say that nothing was started, which is true of the client's own code. */
function readValue(ending: RequestEnding, output: Collector): RObject {
  if (ending.outcome === 'exited') throw exitedError(ending.exit, NOT_STARTED)
  if (!('report' in ending) || ending.outcome === 'interrupted') throw interruptedError(NOT_STARTED)
  output.assertWhole()
  if (ending.outcome !== 'success') throw new ArfError('R_ERROR', output.details(true, ending.report, 0).error ?? '')
  return output.object(ending.report) as RObject
}
