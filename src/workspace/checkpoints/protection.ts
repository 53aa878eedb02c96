import { ignoring } from '../../debug.js'
import { ArfError } from '../../protocol/errors.js'
import type { Worker } from '../../worker/worker.js'
import { type Checkpoint, makeCheckpoint, tooLargeToSave } from './checkpoint.js'
import { isQuickToSave } from './image-file.js'
import type { Timeline } from './timeline.js'

/** How long R gets to begin a call that arf can do without. An idle callback may never let it. */
const HELD_UP_MS = 1000
const IF_CRASH = 'A crash would take the workspace back to its last checkpoint.'

/**
 * What was found after the last step. In `quick` and `tooLarge` the worker was measured for an image, and the next
 * checkpoint goes by that measurement. In `tooLarge` and `unprotected`, a reply has said that code can't be undone.
 */
type State = { name: 'protected' | 'unprotected' } | { name: 'quick' | 'tooLarge'; worker: Worker }

/** A checkpoint that was made while R was idle. It can serve for the next step, unless R has run any code since. */
interface Spare {
  checkpoint: Checkpoint
  worker: Worker
  callbackCount: number
}

/** Makes the checkpoint that comes before each step, and says when there can be none. */
export class Protection {
  readonly #timeline: Timeline
  #state: State = { name: 'protected' }
  #spare: Spare | undefined

  constructor(timeline: Timeline) {
    this.#timeline = timeline
  }

  /** Whether R should have a checkpoint while it is idle. If the last step could have none, the next must try for itself. */
  get needsIdleCheckpoint(): boolean {
    return this.#timeline.isAutomatic && !this.#hasWarned && !this.#hasSpare
  }

  /**
   * Makes the next step's checkpoint ahead of time, which also keeps a crash from undoing the last request. If that fails,
   * the step tries again and reports it.
   */
  async whileIdle(): Promise<void> {
    const { steps, worker } = this.#timeline
    const { callbackCount } = worker
    const checkpoint = await this.#makeIfQuick()
    steps.setCurrent(checkpoint)
    this.#spare = { checkpoint, worker, callbackCount }
    if (checkpoint.kind === 'fork') void this.#prefault(this.#spare)
  }

  /** Call before a request that may change the workspace and gets no checkpoint. */
  forgetSpare(): void {
    this.#spare = undefined
  }

  /** It throws if the request must not run. An atomic request needs its checkpoint, however slow that is to make. */
  async beforeRequest(isAtomic: boolean): Promise<void> {
    const { isAutomatic, steps, worker } = this.#timeline
    // R may have said that it is running callbacks, in a frame that has not been read yet.
    if (this.#spare) worker.catchUp()
    const hasSpare = this.#hasSpare
    this.forgetSpare()
    if (!hasSpare && isAtomic) steps.setCurrent(await makeCheckpoint(this.#timeline))
    else if (!hasSpare) await this.#checkpointIfQuick()
    if (isAutomatic) steps.watchMemory(() => this.#timeline.worker)
  }

  /** Makes the checkpoint by which an undo or a redo can be taken back. Neither depends on that, so nothing here fails. */
  async beforeLeaving(): Promise<void> {
    const { steps, worker } = this.#timeline
    if (steps.hasCurrent) return
    const reason = worker.exit ? 'R had ended before the undo' : 'R was not free to make a checkpoint first'
    steps.setCurrent({ kind: 'missing', reason })
    if (worker.exit || worker.isBusy) return
    await unlessHeldUp(worker, this.#checkpointIfQuick()).catch(ignoring('making a checkpoint to come back to'))
  }

  /** Call after a step. Returns a warning if the code from here on, or the step itself, is the first that can't be undone. */
  async afterStep(): Promise<string | undefined> {
    const { steps, worker } = this.#timeline
    const [before, hadWarned] = [steps.at(1), this.#hasWarned]
    this.#state = { name: before.kind === 'missing' ? 'unprotected' : 'protected' }
    if (before.kind === 'missing' && !hadWarned) return `This code can't be undone: ${before.reason}. ${IF_CRASH}`
    // Unlike a fork, an image is out of the question once the workspace is large.
    if (before.kind !== 'image' || worker.isBusy) return undefined
    const isQuick = await unlessHeldUp(worker, isQuickToSave(worker)).catch(ignoring('measuring the workspace'))
    if (isQuick === undefined) return undefined
    this.#state = { name: isQuick ? 'quick' : 'tooLarge', worker }
    return isQuick ? undefined : `Code from here on can't be undone: ${tooLargeToSave(before.obstacle)}. ${IF_CRASH}`
  }

  async #checkpointIfQuick(): Promise<void> {
    const { steps } = this.#timeline
    try {
      steps.setCurrent(await this.#makeIfQuick())
    } catch (error) {
      // The work matters more than its checkpoint, but it can't go on without an R, or against an interrupt.
      if (!(error instanceof ArfError) || ['R_EXITED', 'R_INTERRUPTED'].includes(error.code)) throw error
      steps.setCurrent({ kind: 'missing', reason: error.message })
    }
  }

  #makeIfQuick(): Promise<Checkpoint> {
    const { worker } = this.#timeline
    const state = this.#state
    const measured = 'worker' in state && state.worker === worker ? state.name === 'quick' : undefined
    this.#state = { name: this.#hasWarned ? 'unprotected' : 'protected' }
    return makeCheckpoint(this.#timeline, async () => measured ?? isQuickToSave(worker))
  }

  /** Has R pay the fork's page faults now, with memory that no checkpoint needs. */
  async #prefault(spare: Spare): Promise<void> {
    const { worker } = spare
    const bytes = await this.#timeline.steps.measureRoomToPrefault(worker)
    if (this.#spare === spare && this.#hasSpare && !worker.isBusy && !worker.exit) worker.prefault(bytes)
  }

  get #hasSpare(): boolean {
    const { steps, worker } = this.#timeline
    const spare = this.#spare
    return spare?.checkpoint === steps.at(0) && spare.worker === worker && spare.callbackCount === worker.callbackCount
  }

  get #hasWarned(): boolean {
    return this.#state.name === 'tooLarge' || this.#state.name === 'unprotected'
  }
}

/** Withdraws the call, so that it rejects, if R doesn't soon begin it. */
function unlessHeldUp<Value>(worker: Worker, call: Promise<Value>): Promise<Value> {
  const timer = setTimeout(() => worker.withdraw(), HELD_UP_MS)
  return call.finally(() => clearTimeout(timer))
}
