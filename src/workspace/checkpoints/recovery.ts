import { ignoring, logIgnored } from '../../debug.js'
import type { Author } from '../../protocol/results.js'
import type { WorkspaceEffect } from '../effect.js'
import type { Checkpoint } from './checkpoint.js'
import type { Timeline } from './timeline.js'

/** What becomes of the workspace when R crashes or quits, or an atomic request fails. */
export class Recovery {
  readonly #timeline: Timeline
  /** The checkpoint that replaced an R which crashed while idle. If that happens again, the checkpoint may be the cause. */
  #wokenWhileIdle: Checkpoint | undefined

  constructor(timeline: Timeline) {
    this.#timeline = timeline
  }

  /** Whether killing R would undo the running request and no more. */
  get isPossible(): boolean {
    return this.#timeline.steps.at(0).kind !== 'missing'
  }

  /**
   * Replaces an R that has died with the latest checkpoint that still wakes, if there is one. `step` is the code that R
   * died in. If its caller had stopped waiting, it must be named among what is undone.
   */
  async afterCrash(
    cause: string,
    wasIdle: boolean,
    step?: { code: string; isAwaited: boolean },
  ): Promise<WorkspaceEffect | undefined> {
    const { isAutomatic, steps } = this.#timeline
    if (step && !step.isAwaited && this.#timeline.role !== 'host') this.#timeline.addStep(step.code)
    if (wasIdle && steps.at(0) === this.#wokenWhileIdle) steps.setCurrent(undefined)
    const undone: string[] = []
    for (let back = steps.latestUsable(); back !== undefined; back = steps.latestUsable()) {
      const checkpoint = steps.at(back) as Checkpoint
      undone.push(...(await steps.rewind(back)))
      const lost = await this.#timeline.replaceWorker(checkpoint).catch(ignoring('recovering from a checkpoint'))
      if (!lost || !isAutomatic) steps.setCurrent(undefined)
      if (!lost) continue
      this.#wokenWhileIdle = wasIdle ? checkpoint : undefined
      const rollback = { undone, lost, undoableFiles: this.#leaveFiles(undone.at(-1) ?? step?.code ?? '') }
      const action = `${cause}, and arf recovered from that`
      return { workspace: 'rolledBack', ...(await this.#timeline.arrive(undefined, action, rollback)) }
    }
    return undefined
  }

  /**
   * `quit()` ends R, but it may be a mistake like any other, so the code that called it is a step. Returns whether an
   * undo can bring a workspace back.
   */
  afterQuit(step: string | undefined): boolean {
    const { isAutomatic, steps } = this.#timeline
    if (!isAutomatic) return false
    if (step === undefined) steps.setCurrent(undefined)
    else this.#timeline.addStep(step)
    return steps.latestUsable() !== undefined
  }

  async rollBackAtomic(author: Author, code: string): Promise<WorkspaceEffect> {
    const checkpoint = this.#timeline.steps.at(0)
    if (checkpoint.kind === 'missing') return { workspace: 'kept', rollbackFailure: checkpoint.reason }
    try {
      const lost = await this.#timeline.replaceWorker(checkpoint)
      const rollback = { undone: [], lost, undoableFiles: this.#leaveFiles(code) }
      const action = 'sent an atomic request that failed'
      if (lost.length > 0)
        return { workspace: 'rolledBack', ...(await this.#timeline.arrive(author, action, rollback)) }
      // Other clients find the workspace just as they last could have seen it, so it keeps its identity.
      await this.#timeline.recordAgain()
      return { workspace: 'rolledBack', ...rollback }
    } catch (error) {
      logIgnored('rolling back an atomic request', error)
      return { workspace: 'kept', rollbackFailure: (error as Error).message }
    }
  }

  /**
   * No one asked for a recovery or for an atomic request to fail, and the code's files may be hours of work. So they
   * stay, as a step of their own that an undo can take back. Returns their paths, if they are known.
   */
  #leaveFiles(code: string): string[] | undefined {
    const { isAutomatic, steps, worker } = this.#timeline
    if (!isAutomatic || !worker.family.journal) return undefined
    if (this.#timeline.role === 'host') return void steps.dropPendingFiles()
    const paths = steps.pendingPaths
    if (paths?.length) this.#timeline.addStep(code, { isRolledBack: true })
    return paths
  }
}
