// The owner's side of the journal of changed files. `crates/sandbox/src/file_orders.rs` explains each order and field.
import { ignoring } from '../debug.js'
import { addon } from '../native/addon.js'
import type { WorkerGuard } from '../native/binding.js'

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
  readonly #guard: Pick<WorkerGuard, 'orderFiles' | 'keepProcessAlive'>
  readonly #stores: string[]
  /** One for each order that has not been answered, oldest first. It is undefined once the guard has gone. */
  #waiting: ((reply: FileReply) => void)[] | undefined = []

  /** `stores` are the folders in which the guard may keep files. */
  constructor(guard: Pick<WorkerGuard, 'orderFiles' | 'keepProcessAlive'>, stores: string[]) {
    this.#guard = guard
    this.#stores = stores
  }

  async order(order: FileOrder): Promise<FileReply> {
    const waiting = this.#waiting
    if (!waiting) return NO_GUARD
    this.#guard.orderFiles(JSON.stringify(order))
    this.#guard.keepProcessAlive(true)
    return new Promise((resolve) => waiting.push(resolve))
  }

  onReply(json: string): void {
    this.#waiting?.shift()?.(JSON.parse(json) as FileReply)
    if (this.#waiting?.length === 0) this.#guard.keepProcessAlive(false)
  }

  /** Call when the guard is ending, and will answer no more orders. */
  close(): void {
    for (const resolve of this.#waiting ?? []) resolve(NO_GUARD)
    this.#waiting = undefined
  }

  /** For a guard that was killed before it could do that itself. */
  async removeStores(): Promise<void> {
    await Promise.all(this.#stores.map((store) => addon().removeTree(store).catch(ignoring('removing a store'))))
  }
}
