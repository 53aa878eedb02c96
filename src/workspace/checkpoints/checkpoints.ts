import { randomBytes } from 'node:crypto'

import { ignoring, logIgnored } from '../../debug.js'
import { ArfError } from '../../protocol/errors.js'
import { limits } from '../../protocol/limits.js'
import type { Author } from '../../protocol/results.js'
import type { Worker } from '../../worker/worker.js'
import { KEPT, type Rollback, type WorkspaceEffect } from '../effect.js'
import type { Generation } from '../generation.js'
import type { WorkerLifecycle } from '../lifecycle.js'
import { type Checkpoint, makeCheckpoint, tooLargeToSave } from './checkpoint.js'
import { FileHistory, type FileMoment } from './files/file-history.js'
import { isQuickToSave } from './image-file.js'
import { type MaybeCheckpoint, Steps } from './steps.js'

/** How long R gets to begin a call that arf can do without. An idle callback may never let it. */
const HELD_UP_MS = 1000
const NOT_AUTOMATIC = 'This session keeps no automatic checkpoints. Start it with recover'

/** A workspace's checkpoints, and going back to them. Only the request that has the worker may call these methods. */
export class Checkpoints {
  /** Whether a checkpoint is kept from before each request that runs the user's code. */
  readonly isAutomatic: boolean
  readonly files = new FileHistory(() => this.#lifecycle.worker)
  readonly #lifecycle: WorkerLifecycle
  readonly #generation: Generation
  /** The checkpoints that clients have asked for, by id, oldest first. */
  readonly #named = new Map<string, { checkpoint: Checkpoint; files: FileMoment }>()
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

  /** Call just before R is sent a request that counts as a step. Returns whether its changes to files are recorded. */
  async beforeStep(): Promise<boolean> {
    const set = this.#needsFiles ? await this.files.begin() : undefined
    if (set) this.#steps.addFiles(set)
    return set !== undefined
  }

  /** For a file that R writes on a client's behalf, which no undo of the code before it may remove. */
  async outsideSteps<Result>(write: () => Promise<Result>): Promise<Result> {
    await this.files.end()
    return write().finally(() => this.beforeStep())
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
    const effect = rollBackFor ? await this.#rollBackAtomic(rollBackFor, step ?? '') : KEPT
    if (!this.isAutomatic) await this.#steps.clear()
    else if (step !== undefined && effect.workspace === 'kept') this.#steps.add(step)
    return effect
  }

  /** Call last for every request, however it ended. */
  settleFiles(): void {
    this.#steps.settleFiles()
    void this.#forgetUnneededFiles()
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
      (await unlessHeldUp(worker, isQuickToSave(worker)).catch(ignoring('measuring the workspace'))) === false
    this.#isUnprotected = before.kind === 'missing' || isTooLarge
    const crash = 'A crash would take the workspace back to its last checkpoint.'
    if (isTooLarge) return `Code from here on can't be undone: ${tooLargeToSave(before.obstacle)}. ${crash}`
    return before.kind === 'missing' && !wasWarned ? `This code can't be undone: ${before.reason}. ${crash}` : undefined
  }

  /**
   * Replaces an R that has died with the latest checkpoint that still wakes, if there is one. `step` is the code that R
   * died in. If its caller had stopped waiting, it must be named among what is undone.
   */
  async recover(
    cause: string,
    wasIdle: boolean,
    step?: { code: string; isAwaited: boolean },
  ): Promise<WorkspaceEffect | undefined> {
    if (step && !step.isAwaited) this.#steps.add(step.code)
    if (wasIdle && this.#steps.at(0) === this.#suspect) this.#steps.setCurrent(undefined)
    const undone: string[] = []
    for (let back = this.#steps.latestUsable(); back !== undefined; back = this.#steps.latestUsable()) {
      const checkpoint = this.#steps.at(back) as Checkpoint
      undone.push(...(await this.#steps.rewind(back)))
      const lost = await this.#replaceWorker(checkpoint).catch(ignoring('recovering from a checkpoint'))
      if (!lost || !this.isAutomatic) this.#steps.setCurrent(undefined)
      if (!lost) continue
      this.#suspect = wasIdle ? checkpoint : undefined
      const rollback = { undone, lost, undoableFiles: await this.#leaveFiles(undone.at(-1) ?? step?.code ?? '') }
      const startedAt = this.#generation.noteRollback(undefined, `${cause}, and arf recovered from that`, rollback)
      return { workspace: 'rolledBack', ...rollback, startedAt }
    }
    return undefined
  }

  async undo(count: number, hasFiles: boolean, author: Author): Promise<Rollback & { startedAt: string }> {
    const undoable = this.#steps.listUndoable(hasFiles)
    if (!this.isAutomatic) throw noCheckpoint(NOT_AUTOMATIC)
    const back = undoable[count - 1] ?? undoable.at(-1)
    if (back === undefined) throw noCheckpoint('There is nothing to undo')
    const checkpoint = this.#steps.at(back)
    if (checkpoint.kind === 'missing') {
      const reachable = await this.#steps.describeReachable(count, hasFiles)
      throw noCheckpoint(`That can't be undone: ${checkpoint.reason}. ${reachable}`)
    }
    if (count > undoable.length) throw noCheckpoint(`Only the last ${undoable.length} can be undone`)
    await this.#checkpointBeforeLeaving()
    const lost = await this.#goBack(checkpoint)
    const { names, files: sets } = this.#steps.undo(back, hasFiles)
    const files = hasFiles ? await this.files.toggle(sets.filter((set) => set.isApplied)) : undefined
    return this.#arrive(author, 'used undo', { undone: await names, lost, files })
  }

  async redo(author: Author): Promise<Rollback & { startedAt: string }> {
    const checkpoint = this.#steps.beforeLastUndo
    if (!this.isAutomatic) throw noCheckpoint(NOT_AUTOMATIC)
    if (!checkpoint)
      throw noCheckpoint('There is nothing to redo. An undo can be taken back only until other code runs')
    if (checkpoint.kind === 'missing') throw noCheckpoint(`That can't be redone: ${checkpoint.reason}`)
    await this.#checkpointBeforeLeaving()
    const lost = await this.#goBack(checkpoint)
    const { names, files: sets, hasFiles } = this.#steps.redo()
    const files = hasFiles ? await this.files.toggle(sets.filter((set) => !set.isApplied)) : undefined
    return this.#arrive(author, 'used redo', { undone: [], redone: await names, lost, files })
  }

  /** With no id, it goes back to the latest named checkpoint. */
  async rollBack(
    given: string | undefined,
    hasFiles: boolean,
    author: Author,
  ): Promise<Rollback & { startedAt: string }> {
    const id = given ?? [...this.#named.keys()].at(-1)
    const named = this.#named.get(id ?? '')
    if (!named) throw noCheckpoint(`This session has no checkpoint${id === undefined ? '' : ` ${JSON.stringify(id)}`}`)
    if (!named.checkpoint.isAlive)
      throw noCheckpoint(`The checkpoint ${id} has been killed, probably for want of memory`)
    const lost = await this.#goBack(named.checkpoint)
    const files = hasFiles ? await this.files.goTo(named.files) : undefined
    // The steps led to a workspace that is gone, so undoing one would do far more than it says.
    await this.#steps.clear()
    return this.#arrive(author, `rolled back to checkpoint ${id}`, { undone: [], lost, files })
  }

  async addNamed(): Promise<{ id: string; kind: Checkpoint['kind']; reason?: string }> {
    if (this.#named.size >= limits.checkpoints)
      throw noCheckpoint(`A session keeps at most ${limits.checkpoints} checkpoints. Release one first`)
    const checkpoint = await makeCheckpoint(this.#lifecycle.worker, false)
    const id = randomBytes(4).toString('hex')
    const set = await this.files.begin()
    if (set) this.#steps.addFiles(set)
    this.#named.set(id, { checkpoint, files: this.files.noteMoment() })
    return { id, kind: checkpoint.kind, ...(checkpoint.kind === 'image' && { reason: checkpoint.obstacle }) }
  }

  /** Returns whether there was such a checkpoint. It may be called at any time. */
  async releaseNamed(id: string): Promise<boolean> {
    const named = this.#named.get(id)
    this.#named.delete(id)
    if (!this.#needsFiles) await this.files.end()
    await Promise.all([named?.checkpoint.release(), this.#forgetUnneededFiles()])
    return named !== undefined
  }

  /** For an R that has gone for good. Named checkpoints can still bring its workspace back. */
  async clearSteps(): Promise<void> {
    await Promise.all([this.#steps.clear(), this.files.end()])
    await this.#forgetUnneededFiles()
  }

  async clear(): Promise<void> {
    await Promise.all([this.clearSteps(), ...[...this.#named.keys()].map((id) => this.releaseNamed(id))])
  }

  get #needsFiles(): boolean {
    return this.isAutomatic || this.#named.size > 0
  }

  #forgetUnneededFiles(): Promise<void> {
    return this.files.keepOnly(
      this.#steps.files,
      [...this.#named.values()].map(({ files }) => files),
    )
  }

  /** Makes the checkpoint by which an undo or a redo can be taken back. Neither depends on that, so nothing here fails. */
  async #checkpointBeforeLeaving(): Promise<void> {
    const { worker } = this.#lifecycle
    if (this.#steps.hasCurrent) return
    this.#steps.setCurrent({ kind: 'missing', reason: 'R was not free to make a checkpoint first' })
    if (worker.exit || worker.isBusy) return
    await unlessHeldUp(worker, this.checkpointIfQuick()).catch(ignoring('making a checkpoint to come back to'))
  }

  /** Replaces the worker, and ends the change set once the old R has gone and can write no more. */
  async #replaceWorker(checkpoint: Checkpoint): Promise<string[]> {
    await this.files.resume()
    const lost = await this.#lifecycle.goBack(checkpoint)
    await this.files.end()
    return lost
  }

  /** Call when the files are as they are to be for a worker that has taken another's place. */
  async #recordAgain(): Promise<void> {
    await this.files.repairWorkingFolder()
    await this.beforeStep()
    this.settleFiles()
    await this.files.pause()
  }

  async #arrive(author: Author, action: string, rollback: Rollback): Promise<Rollback & { startedAt: string }> {
    await this.#recordAgain()
    return { ...rollback, startedAt: this.#generation.noteRollback(author, action, rollback) }
  }

  /**
   * No one asked for a recovery or for an atomic request to fail, and the code's files may be hours of work. So they
   * stay, as a step of their own that an undo can take back. Returns their paths.
   */
  async #leaveFiles(code: string): Promise<string[]> {
    const paths = this.isAutomatic ? this.#steps.pendingPaths : []
    if (paths.length > 0) this.#steps.add(code, true)
    await this.#recordAgain()
    return paths
  }

  async #rollBackAtomic(author: Author, code: string): Promise<WorkspaceEffect> {
    const checkpoint: MaybeCheckpoint = this.#steps.at(0)
    if (checkpoint.kind === 'missing') return { workspace: 'kept', rollbackFailure: checkpoint.reason }
    try {
      const lost = await this.#replaceWorker(checkpoint)
      const rollback = { undone: [], lost, undoableFiles: await this.#leaveFiles(code) }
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
      return await this.#replaceWorker(checkpoint)
    } catch (error) {
      throw noCheckpoint(`The workspace could not go back, and is as it was: ${(error as Error).message}`)
    }
  }
}

/** Withdraws the call, so that it rejects, if R doesn't soon begin it. */
function unlessHeldUp<Value>(worker: Worker, call: Promise<Value>): Promise<Value> {
  const timer = setTimeout(() => worker.withdraw(), HELD_UP_MS)
  return call.finally(() => clearTimeout(timer))
}

function noCheckpoint(message: string): ArfError {
  return new ArfError('NO_CHECKPOINT', message)
}
