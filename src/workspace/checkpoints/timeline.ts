import type { Author, Changes } from '../../protocol/results.js'
import type { Worker } from '../../worker/worker.js'
import type { Rollback } from '../effect.js'
import type { Generation } from '../generation.js'
import type { WorkerLifecycle } from '../lifecycle.js'
import type { Entry } from '../lineage/entry.js'
import type { Lineage } from '../lineage/lineage.js'
import type { Role } from '../request-options.js'
import { type Checkpoint, noCheckpoint } from './checkpoint.js'
import type { ChangeSet } from './files/change-set.js'
import { FileHistory, type FileMoment } from './files/file-history.js'
import { Steps } from './steps.js'

export type Arrival = Rollback & { startedAt: string }

/** Keeps the steps, the change sets and the worker in line: when a set begins and ends, and how the workspace goes back. */
export class Timeline {
  readonly steps = new Steps()
  readonly files = new FileHistory(() => this.worker)
  /** Whether a checkpoint is kept from before each request that runs the user's code. It is settled before the first. */
  isAutomatic: boolean
  /** The role of the request that has the worker. */
  role: Role | undefined
  readonly #lifecycle: WorkerLifecycle
  readonly #generation: Generation
  readonly #moments: () => FileMoment[]

  /** `moments` are the states of the files that must stay in reach, besides those of the steps. */
  constructor(lifecycle: WorkerLifecycle, generation: Generation, isAutomatic: boolean, moments: () => FileMoment[]) {
    this.isAutomatic = isAutomatic
    this.#lifecycle = lifecycle
    this.#generation = generation
    this.#moments = moments
  }

  get worker(): Worker {
    return this.#lifecycle.worker
  }

  get lineage(): Lineage {
    return this.#lifecycle.lineage
  }

  /** Call when these variables have been copied in from a workspace with the lineage `source`. */
  noteCopy(names: string[], source: Lineage): void {
    this.#lifecycle.lineage = this.lineage.addCopy(names, source)
  }

  /** Call for each change that is made to the workspace in any other way. */
  note(entry: Entry): void {
    this.#lifecycle.lineage = this.lineage.add(entry)
  }

  /** Call when the workspace has become one that was made elsewhere. */
  setLineage(lineage: Lineage): void {
    this.#lifecycle.lineage = lineage
  }

  get needsFiles(): boolean {
    return this.isAutomatic || this.#moments().length > 0
  }

  /** Call just before R is sent a request that counts as a step. Returns whether its changes to files are recorded. */
  async beginSet(isNeeded = this.needsFiles): Promise<boolean> {
    const set = isNeeded ? await this.files.begin() : undefined
    if (set) this.steps.addFiles(set)
    return set !== undefined
  }

  /** For a file that R writes on a client's behalf, which no undo of the code before it may remove. */
  async outsideSteps<Result>(write: () => Promise<Result>): Promise<Result> {
    await this.files.end()
    return write().finally(() => this.beginSet())
  }

  /** Call after a request that had a checkpoint. `step` is its code, if that ran, counts as a step and stands. */
  async afterRequest(step: string | undefined, changes: Changes | undefined): Promise<void> {
    if (!this.isAutomatic) return this.steps.clear()
    if (step === undefined) return
    this.addStep(step, { changes })
    // Whatever the model's programs write from here on is its last step's doing again.
    if (this.role === 'host') await this.recordAgain()
  }

  /** The running request has changed the workspace. If that request is the host's, it doesn't become a step. */
  addStep(code: string, { isRolledBack, changes }: { isRolledBack?: boolean; changes?: Changes } = {}): void {
    if (this.role !== 'host') return this.steps.add(code, { isRolledBack, isModels: this.role === 'model' })
    this.steps.dropPendingFiles()
    this.steps.addHostCall(changes)
  }

  /** For a branch that is about to end. Its changes to files become another workspace's to take back. */
  async giveUpFiles(): Promise<ChangeSet[]> {
    await this.files.end()
    return this.files.giveUp()
  }

  /** Makes a branch's changes to files part of the running request's step. */
  adoptFiles(sets: ChangeSet[]): void {
    this.files.adopt(sets)
    this.steps.addFiles(...sets)
  }

  /** Call last for every request, however it ended. */
  settleFiles(): void {
    this.steps.settleFiles()
    void this.forgetUnneededFiles()
  }

  forgetUnneededFiles(): Promise<void> {
    return this.files.keepOnly(this.steps.files, this.#moments())
  }

  /** Replaces the worker, and ends the change set once the old R has gone and can write no more. Returns what was lost. */
  async replaceWorker(checkpoint: Checkpoint): Promise<string[]> {
    await this.files.resume()
    const lost = await this.#lifecycle.goBack(checkpoint)
    await this.files.end()
    return lost
  }

  /** The same for a client that asked to go back, with an error in words for that client. */
  goBack(checkpoint: Checkpoint): Promise<string[]> {
    return this.replaceWorker(checkpoint).catch((error: Error) => {
      throw noCheckpoint(`The workspace could not go back, and is as it was: ${error.message}`)
    })
  }

  withCopy<Value>(checkpoint: Checkpoint, use: (copy: Worker) => Promise<Value>): Promise<Value> {
    return this.#lifecycle.withCopy(checkpoint, use)
  }

  /** Call when the files are as they are to be for a worker that has taken another's place. */
  async recordAgain(): Promise<void> {
    await this.files.repairWorkingFolder()
    await this.beginSet()
    this.settleFiles()
    await this.files.pause()
  }

  /** Does `recordAgain`, and gives the workspace a new identity. */
  async arrive(author: Author | undefined, action: string, rollback: Rollback): Promise<Arrival> {
    await this.recordAgain()
    return { ...rollback, startedAt: this.#generation.noteRollback(author, action, rollback) }
  }

  /** For an R that has gone for good. Named checkpoints can still bring its workspace back. */
  async clear(): Promise<void> {
    await Promise.all([this.steps.clear(), this.files.end()])
    await this.forgetUnneededFiles()
  }
}
