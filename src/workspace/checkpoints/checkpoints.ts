import { randomBytes } from 'node:crypto'

import { ignoring, logIgnored } from '../../debug.js'
import { ArfError } from '../../protocol/errors.js'
import { limits } from '../../protocol/limits.js'
import type { Author } from '../../protocol/results.js'
import { KEPT, type Rollback, type WorkspaceEffect } from '../effect.js'
import type { Generation } from '../generation.js'
import type { WorkerLifecycle } from '../lifecycle.js'
import { type Checkpoint, makeCheckpoint, tooLargeToSave } from './checkpoint.js'
import { isQuickToSave } from './image-file.js'
import { type MaybeCheckpoint, Steps } from './steps.js'

/** A workspace's checkpoints, and going back to them. Only the request that has the worker may call these methods. */
export class Checkpoints {
  /** Whether a checkpoint is kept from before each request that runs the user's code. */
  readonly isAutomatic: boolean
  readonly #lifecycle: WorkerLifecycle
  readonly #generation: Generation
  /** The checkpoints that clients have asked for, by id, oldest first. */
  readonly #named = new Map<string, Checkpoint>()
  readonly #steps = new Steps()
  /** The checkpoint that replaced an R which crashed while idle. If that happens again, the checkpoint may be the cause. */
  #suspect: Checkpoint | undefined
  /** Whether a reply has said that code can't be undone, and no step has had a checkpoint since. */
  #isUnprotected = false

  constructor(lifecycle: WorkerLifecycle, generation: Generation, isAutomatic: boolean) {
    this.isAutomatic = isAutomatic
    this.#lifecycle = lifecycle
    this.#generation = generation
  }

  /** Whether killing R would undo the running request and no more. */
  get canRecover(): boolean {
    return this.#steps.at(0).kind !== 'missing'
  }

  /** Whether a checkpoint of the idle R would be cheap, and would keep a crash from undoing the last request. */
  get needsIdleCheckpoint(): boolean {
    return this.isAutomatic && !this.#steps.hasCurrent && (this.#steps.count === 0 || this.#steps.at(1).kind === 'fork')
  }

  /** It throws if the request must not run. An atomic request needs its checkpoint, however slow that is to make. */
  async beforeRequest(isAtomic: boolean): Promise<void> {
    if (isAtomic) this.#steps.setCurrent(await makeCheckpoint(this.#lifecycle.worker, false))
    else await this.checkpointIfQuick()
    if (this.isAutomatic) this.#steps.watchMemory(() => this.#lifecycle.worker)
  }

  async checkpointIfQuick(): Promise<void> {
    try {
      this.#steps.setCurrent(await makeCheckpoint(this.#lifecycle.worker, true))
    } catch (error) {
      // The work matters more than its checkpoint, but it can't go on without an R, or against an interrupt.
      if (!(error instanceof ArfError) || ['R_EXITED', 'R_INTERRUPTED'].includes(error.code)) throw error
      this.#steps.setCurrent({ kind: 'missing', reason: error.message })
    }
  }

  /** `step` is the request's code, if it counts as a step. `rollBackFor` is its author, if it was atomic and failed. */
  async afterRequest({ step, rollBackFor }: { step?: string; rollBackFor?: Author }): Promise<WorkspaceEffect> {
    const effect = rollBackFor ? await this.#rollBackAtomic(rollBackFor) : KEPT
    if (!this.isAutomatic) await this.#steps.clear()
    else if (step !== undefined && effect.workspace === 'kept') this.#steps.add(step)
    return effect
  }

  /** Call after a step. Returns a warning if the code from here on, or the step itself, is the first that can't be undone. */
  async findEndOfProtection(): Promise<string | undefined> {
    const before = this.#steps.at(1)
    const { worker } = this.#lifecycle
    const wasWarned = this.#isUnprotected
    // Unlike a fork, an image is out of the question once the workspace is large.
    const isTooLarge =
      before.kind === 'image' &&
      !worker.isBusy &&
      (await isQuickToSave(worker).catch(ignoring('measuring the workspace'))) === false
    this.#isUnprotected = before.kind === 'missing' || isTooLarge
    const crash = 'A crash would take the workspace back to its last checkpoint.'
    if (isTooLarge) return `Code from here on can't be undone: ${tooLargeToSave(before.obstacle)}. ${crash}`
    return before.kind === 'missing' && !wasWarned ? `This code can't be undone: ${before.reason}. ${crash}` : undefined
  }

  /**
   * Replaces an R that has died with the latest checkpoint that still wakes, if there is one. `step` is code that R
   * died in after its caller had stopped waiting, which must be named among what is undone.
   */
  async recover(cause: string, wasIdle: boolean, step?: string): Promise<WorkspaceEffect | undefined> {
    if (step !== undefined) this.#steps.add(step)
    if (wasIdle && this.#steps.at(0) === this.#suspect) this.#steps.setCurrent(undefined)
    const undone: string[] = []
    for (let back = this.#steps.latestUsable(); back !== undefined; back = this.#steps.latestUsable()) {
      const checkpoint = this.#steps.at(back) as Checkpoint
      undone.push(...(await this.#steps.rewind(back)))
      const lost = await this.#lifecycle.goBack(checkpoint).catch(ignoring('recovering from a checkpoint'))
      if (!lost || !this.isAutomatic) this.#steps.setCurrent(undefined)
      if (!lost) continue
      this.#suspect = wasIdle ? checkpoint : undefined
      const startedAt = this.#generation.noteRollback(undefined, `${cause}, and arf recovered from that`, {
        undone,
        lost,
      })
      return { workspace: 'rolledBack', undone, lost, startedAt }
    }
    return undefined
  }

  async undo(count: number, author: Author): Promise<Rollback & { startedAt: string }> {
    const kept = this.#steps.count
    if (!this.isAutomatic) throw noCheckpoint('This session keeps no automatic checkpoints. Start it with recover')
    if (kept === 0) throw noCheckpoint('There is nothing to undo')
    if (count > kept && this.#steps.at(kept).kind !== 'missing')
      throw noCheckpoint(`Only the last ${kept} can be undone`)
    const checkpoint = this.#steps.at(Math.min(count, kept))
    if (checkpoint.kind === 'missing')
      throw noCheckpoint(`That can't be undone: ${checkpoint.reason}. ${await this.#steps.describeReachable(count)}`)
    const rollback = { lost: await this.#goBack(checkpoint), undone: await this.#steps.rewind(count) }
    return { ...rollback, startedAt: this.#generation.noteRollback(author, 'used undo', rollback) }
  }

  /** With no id, it goes back to the latest named checkpoint. */
  async rollBack(given: string | undefined, author: Author): Promise<Rollback & { startedAt: string }> {
    const id = given ?? [...this.#named.keys()].at(-1)
    const checkpoint = this.#named.get(id ?? '')
    if (!checkpoint)
      throw noCheckpoint(`This session has no checkpoint${id === undefined ? '' : ` ${JSON.stringify(id)}`}`)
    if (!checkpoint.isAlive) throw noCheckpoint(`The checkpoint ${id} has been killed, probably for want of memory`)
    const rollback = { lost: await this.#goBack(checkpoint), undone: [] }
    // The steps led to a workspace that is gone, so undoing one would do far more than it says.
    await this.#steps.clear()
    return {
      ...rollback,
      startedAt: this.#generation.noteRollback(author, `rolled back to checkpoint ${id}`, rollback),
    }
  }

  async addNamed(): Promise<{ id: string; kind: Checkpoint['kind'] }> {
    if (this.#named.size >= limits.checkpoints)
      throw noCheckpoint(`A session keeps at most ${limits.checkpoints} checkpoints. Release one first`)
    const checkpoint = await makeCheckpoint(this.#lifecycle.worker, false)
    const id = randomBytes(4).toString('hex')
    this.#named.set(id, checkpoint)
    return { id, kind: checkpoint.kind }
  }

  /** Returns whether there was such a checkpoint. It may be called at any time. */
  async releaseNamed(id: string): Promise<boolean> {
    const checkpoint = this.#named.get(id)
    this.#named.delete(id)
    await checkpoint?.release()
    return checkpoint !== undefined
  }

  /** For an R that has gone for good. Named checkpoints can still bring its workspace back. */
  clearSteps(): Promise<void> {
    return this.#steps.clear()
  }

  async clear(): Promise<void> {
    await Promise.all([this.clearSteps(), ...[...this.#named.keys()].map((id) => this.releaseNamed(id))])
  }

  async #rollBackAtomic(author: Author): Promise<WorkspaceEffect> {
    const checkpoint: MaybeCheckpoint = this.#steps.at(0)
    if (checkpoint.kind === 'missing') return { workspace: 'kept', rollbackFailure: checkpoint.reason }
    try {
      const rollback = { undone: [], lost: await this.#lifecycle.goBack(checkpoint) }
      // Unless something was lost, other clients find the workspace just as they last could have seen it.
      if (rollback.lost.length === 0) return { workspace: 'rolledBack', ...rollback }
      const startedAt = this.#generation.noteRollback(author, 'sent an atomic request that failed', rollback)
      return { workspace: 'rolledBack', ...rollback, startedAt }
    } catch (error) {
      logIgnored('rolling back an atomic request', error)
      return { workspace: 'kept', rollbackFailure: (error as Error).message }
    }
  }

  async #goBack(checkpoint: Checkpoint): Promise<string[]> {
    try {
      return await this.#lifecycle.goBack(checkpoint)
    } catch (error) {
      throw noCheckpoint(`The workspace could not go back, and is as it was: ${(error as Error).message}`)
    }
  }
}

function noCheckpoint(message: string): ArfError {
  return new ArfError('NO_CHECKPOINT', message)
}
