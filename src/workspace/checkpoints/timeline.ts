import { randomBytes } from 'node:crypto'

import { ArfError } from '../../protocol/errors.js'
import { limits } from '../../protocol/limits.js'
import type { Setback } from '../failures.js'
import type { Request } from '../request.js'
import { type Checkpoint, makeCheckpoint } from './checkpoint.js'
import type { Stage } from './stage.js'
import { Steps } from './steps.js'

/** A workspace's checkpoints, and when it goes back to them. Its workspace calls it for one request at a time. */
export class Timeline {
  readonly stage: Stage
  readonly isAutomatic: boolean
  /** The checkpoints that clients have asked for, by id, oldest first. */
  readonly #named = new Map<string, Checkpoint>()
  readonly #steps = new Steps()
  #isRunning = false
  /** Whether R has crashed by itself since the last request, so that the same checkpoint may well crash again. */
  #hasCrashedIdle = false

  constructor(stage: Stage, isAutomatic: boolean) {
    this.stage = stage
    this.isAutomatic = isAutomatic
  }

  /** Whether killing R would undo the running request and no more. */
  get canRecover(): boolean {
    return typeof this.#steps.momentAt(0) === 'object'
  }

  /** Whether a checkpoint of the workspace at rest would be cheap, and would keep a crash from undoing the last request. */
  get wantsRest(): boolean {
    const last = this.#steps.momentAt(1)
    return (
      this.isAutomatic && !this.#steps.present && (typeof last === 'object' ? last.kind === 'fork' : last === undefined)
    )
  }

  /** Whether the request needs `before` and `after`. */
  guards({ operation, options }: Request<unknown>): boolean {
    return options.isAtomic === true || (this.isAutomatic && ['read', 'change', 'code'].includes(operation.access))
  }

  /** It throws if the request must not run. */
  async before(request: Request<unknown>): Promise<void> {
    this.#hasCrashedIdle = false
    if (request.options.isAtomic) this.#steps.present = await makeCheckpoint(this.stage, false)
    else await this.notePresent()
    this.#isRunning = true
    if (this.isAutomatic)
      this.#steps.watchMemory(
        () => this.stage.worker.pid,
        () => this.#isRunning,
      )
  }

  async notePresent(): Promise<void> {
    try {
      this.#steps.present = await makeCheckpoint(this.stage, true)
    } catch (error) {
      // The work matters more than its checkpoint, but it can't go on without an R, or against an interrupt.
      if (!(error instanceof ArfError) || ['R_EXITED', 'R_INTERRUPTED'].includes(error.code)) throw error
      this.#steps.present = error.message
    }
  }

  /** Call when R has seen a guarded request through, or never had it. */
  async after(request: Request<unknown>, hasFailed: boolean): Promise<Setback | undefined> {
    const { present } = this.#steps
    this.#isRunning = false
    try {
      if (!request.hasRun) return undefined
      if (hasFailed && request.options.isAtomic && typeof present === 'object') {
        const lost = await this.stage.goBack(present).catch(() => undefined)
        // Unless something was lost, other clients find the workspace just as they last could have seen it.
        if (lost) return { undone: [], lost, startedAt: lost.length > 0 ? this.stage.renew() : undefined }
      }
      if (request.operation.access !== 'read') this.#steps.add(request.description ?? '')
      return undefined
    } finally {
      if (!this.isAutomatic) await this.#steps.clear()
    }
  }

  /** Replaces an R that has died with the latest checkpoint that still wakes. */
  async recover(wasIdle: boolean): Promise<Setback | undefined> {
    this.#isRunning = false
    if (wasIdle && this.#hasCrashedIdle) this.#steps.present = undefined
    this.#hasCrashedIdle = wasIdle
    const undone: string[] = []
    for (let back = this.#latest(); back !== undefined; back = this.#latest()) {
      undone.push(...(await this.#steps.rewind(back)))
      const lost = await this.stage.goBack(this.#steps.present as Checkpoint).catch(() => undefined)
      if (!lost || !this.isAutomatic) this.#steps.present = undefined
      if (lost) return { undone, lost, startedAt: this.stage.renew() }
    }
    return undefined
  }

  async undo(count: number): Promise<Required<Setback>> {
    const kept = this.#steps.count
    if (!this.isAutomatic) throw noCheckpoint('This session keeps no automatic checkpoints. Start it with recover')
    if (count > kept)
      throw noCheckpoint(kept === 0 ? 'There is nothing to undo' : `Only the last ${kept} can be undone`)
    const moment = this.#steps.momentAt(count)
    if (typeof moment !== 'object') throw noCheckpoint(`That can't be undone: ${moment}`)
    const lost = await this.stage.goBack(moment)
    return { undone: await this.#steps.rewind(count), lost, startedAt: this.stage.renew() }
  }

  async addNamed(): Promise<{ id: string; kind: Checkpoint['kind'] }> {
    if (this.#named.size >= limits.checkpoints)
      throw noCheckpoint(`A session keeps at most ${limits.checkpoints} checkpoints. Release one first`)
    const checkpoint = await makeCheckpoint(this.stage, false)
    const id = randomBytes(4).toString('hex')
    this.#named.set(id, checkpoint)
    return { id, kind: checkpoint.kind }
  }

  /** With no id, it is the latest. It throws if there is no such checkpoint. */
  findNamed(id = [...this.#named.keys()].at(-1)): Checkpoint {
    const checkpoint = this.#named.get(id ?? '')
    if (!checkpoint)
      throw noCheckpoint(`This session has no checkpoint${id === undefined ? '' : ` ${JSON.stringify(id)}`}`)
    if (!checkpoint.isAlive) throw noCheckpoint(`The checkpoint ${id} has been killed, probably for want of memory`)
    return checkpoint
  }

  async rollBack(id: string | undefined): Promise<Required<Setback>> {
    const lost = await this.stage.goBack(this.findNamed(id))
    // The steps led to a workspace that is gone, so undoing one would do far more than it says.
    await this.#steps.clear()
    return { undone: [], lost, startedAt: this.stage.renew() }
  }

  /** Returns whether there was such a checkpoint. */
  async releaseNamed(id: string): Promise<boolean> {
    const checkpoint = this.#named.get(id)
    this.#named.delete(id)
    await checkpoint?.release()
    return checkpoint !== undefined
  }

  /** For an R that has gone for good. Named checkpoints can still bring its workspace back. */
  clearSteps(): Promise<void> {
    this.#isRunning = false
    return this.#steps.clear()
  }

  async clear(): Promise<void> {
    await Promise.all([this.clearSteps(), ...[...this.#named.keys()].map((id) => this.releaseNamed(id))])
  }

  /** How many requests ago the latest usable checkpoint was made. */
  #latest(): number | undefined {
    for (let back = 0; back <= this.#steps.count; back++)
      if (typeof this.#steps.momentAt(back) === 'object') return back
    return undefined
  }
}

function noCheckpoint(message: string): ArfError {
  return new ArfError('NO_CHECKPOINT', message)
}
