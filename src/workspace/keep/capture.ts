// Having an R send its workspace as an image. `crates/r/R/keeping.R` is the other half.
import { field, numbers, strings } from '../../data/r-object.js'
import { encodeHelper } from '../../worker/helpers.js'
import type { IdleListener } from '../../worker/listeners.js'
import { Worker } from '../../worker/worker.js'
import type { Checkpoint } from '../checkpoints/checkpoint.js'
import { callWorker } from '../worker-call.js'
import type { Draft, Summary } from './kept-file.js'

/** R chooses the names, and every later session in the project reads them. */
const MOST = { names: 30, characters: 200 }

export type Variables = Pick<Summary, 'names' | 'count'>

/** Sends an image to the draft. It stops soon after the signal is aborted. */
export type Capture = (draft: Draft, signal: AbortSignal) => Promise<Variables>

/** What a copy prints is none of the session's output. */
const DEAF: IdleListener = { onBytes() {}, onEndOfText() {}, onExplanation() {}, onHistory: async () => '' }

/**
 * The copy does nothing else, so it is not set up as one that goes on working is. It leaves the original's databases, devices
 * and programs alone, and it doesn't count in the session's usage. The checkpoint may be released once the capture has begun.
 */
export function fromFork(checkpoint: Checkpoint): Capture {
  return async (draft, signal) => {
    const folder = checkpoint.folder.branch()
    const release = folder.retain()
    let copy: Worker | undefined
    try {
      const woken = (copy = new Worker(checkpoint.origin(folder), DEAF, () => {}))
      woken.keepProcessAlive(true)
      signal.addEventListener('abort', () => woken.kill())
      return await send(woken, draft, checkpoint.folder.path, true)
    } finally {
      copy?.kill()
      await copy?.exited
      await release()
    }
  }
}

/** For an R that can't be forked. The caller must have the worker until the capture has ended. */
export function fromWorker(worker: Worker): Capture {
  return (draft, signal) => {
    const interrupt = () => worker.interrupt()
    signal.addEventListener('abort', interrupt)
    return send(worker, draft, worker.folder.path, false).finally(() => signal.removeEventListener('abort', interrupt))
  }
}

async function send(worker: Worker, draft: Draft, tempFolder: string, isCopy: boolean): Promise<Variables> {
  const helper = encodeHelper('send_kept_image', { temp_folder: tempFolder, is_copy: isCopy })
  const sent = (await callWorker(worker, helper, { onImage: (bytes) => draft.addImage(bytes) })).value()
  const names = strings(field(sent, 'names')).slice(0, MOST.names)
  const [count = 0] = numbers(field(sent, 'count'))
  return { names: names.map((name) => name.slice(0, MOST.characters).toWellFormed()), count: count >>> 0 }
}
