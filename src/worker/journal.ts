// The owner's side of the journal of changed files. `crates/sandbox/src/file_orders.rs` explains each order and field.
import { ignoring } from '../debug.js'
import { addon } from '../native/addon.js'
import type { WorkerGuard } from '../native/binding.js'
import type { GuardReplies } from './guard-replies.js'

export type FileOrder =
  | { type: 'begin'; workspace: string; worker: number; set: number }
  | { type: 'pause' | 'resume' | 'end'; workspace: string }
  | { type: 'revert'; set: number; loss: FileLoss }
  | { type: 'forget'; set: number }

/** Why a file that was deleted or overwritten can't come back, if there is such a file. */
export type FileLoss = 'changedSince' | 'notKept' | 'failed' | null

/** Each path is absolute. */
export interface FileReply {
  made: string[]
  overwritten: string[]
  deleted: string[]
  touched: string[]
  notKept: string[]
  dropped: string[]
  shared: string[]
  replacedInBackground: string[]
  changedSince: string[]
  failed: string[]
  loss: FileLoss
  hasChanges: boolean
  isIncomplete: boolean
  holdsFiles: boolean
}

/** The answer of a guard that has gone, and has taken all that it kept with it. */
const NO_GUARD: FileReply = {
  made: [],
  overwritten: [],
  deleted: [],
  touched: [],
  notKept: [],
  dropped: [],
  shared: [],
  replacedInBackground: [],
  changedSince: [],
  failed: [],
  loss: null,
  hasChanges: true,
  isIncomplete: true,
  holdsFiles: false,
}

export class Journal {
  readonly #guard: Pick<WorkerGuard, 'orderFiles'>
  readonly #replies: GuardReplies
  readonly #stores: string[]

  /** `stores` are the folders in which the guard may keep files. */
  constructor(guard: Pick<WorkerGuard, 'orderFiles'>, replies: GuardReplies, stores: string[]) {
    this.#guard = guard
    this.#replies = replies
    this.#stores = stores
  }

  async order(order: FileOrder): Promise<FileReply> {
    return (await this.#replies.ask<FileReply>(() => this.#guard.orderFiles(JSON.stringify(order)))) ?? NO_GUARD
  }

  /** For a guard that was killed before it could do that itself. */
  async removeStores(): Promise<void> {
    await Promise.all(this.#stores.map((store) => addon().removeTree(store).catch(ignoring('removing a store'))))
  }
}
