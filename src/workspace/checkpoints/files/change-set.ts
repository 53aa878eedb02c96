import type { Release } from '../../../ref-count.js'
import type { FileLoss, FileReply, Journal } from '../../../worker/journal.js'

let lastId = 0

/** What a workspace did to files in one stretch of time. The guard has the changes, and the files that they replaced. */
export class ChangeSet {
  /** Later sets have higher ids. */
  readonly id = ++lastId
  readonly journal: Journal
  /** False while the changes are taken back. */
  isApplied = true
  /** The paths that it changed, apart from temp files. They are known once it has ended. */
  paths: string[] = []
  #releaseGuard: Release | undefined

  constructor(journal: Journal, releaseGuard: Release) {
    this.journal = journal
    this.#releaseGuard = releaseGuard
  }

  get isForgotten(): boolean {
    return this.#releaseGuard === undefined
  }

  /** Takes the changes back or, if they have been taken back, makes them again. */
  toggle(loss: FileLoss): Promise<FileReply> {
    this.isApplied = !this.isApplied
    return this.journal.order({ type: 'revert', set: this.id, loss })
  }

  /** The guard carries its orders out before it ends, so nothing needs to wait for this one. */
  async forget(isKnownToGuard: boolean): Promise<void> {
    const release = this.#releaseGuard
    this.#releaseGuard = undefined
    if (release && isKnownToGuard) void this.journal.order({ type: 'forget', set: this.id })
    await release?.()
  }
}
