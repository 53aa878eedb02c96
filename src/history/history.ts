import { setTimeout as sleep } from 'node:timers/promises'

import { merged } from '../merged.js'
import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { HistoryRuntime } from '../protocol/results.js'
import { maskWithoutBlocking } from '../secrets/background.js'
import type { Command, Filter } from './command.js'
import type { Database } from './database.js'
import { Memory } from './memory.js'

/**
 * Where history goes: a file, or memory if there is no path. `because` gives the reason if the user didn't ask for
 * memory.
 */
export type HistoryPlace = { path: string; because?: undefined } | { path?: undefined; because?: string }

/** How long a reply waits for another process's lock. */
const LOCK_WAIT_MS = 1000
/** While commands are unsaved, saving is retried after this long, and the delay then doubles up to the last value. */
const FIRST_RETRY_MS = 250
const LAST_RETRY_MS = 60_000
/** How long closing waits for a huge command to be masked. That command has not been answered, so it may be left out. */
const LAST_MASK_WAIT_MS = 500

/**
 * One session's history. Each command goes to memory and from there to the file, so whatever is wrong with the file,
 * commands can still be queried, and they are saved if it recovers.
 */
export class History {
  runtime: HistoryRuntime
  /** Settles once `runtime` is known. */
  readonly opened: Promise<void>
  readonly #id = BigInt(Date.now()) * 1_000_000n + (process.hrtime.bigint() % 1_000_000n)
  readonly #memory = new Memory()
  readonly #warn: (message: string) => void
  #openDatabase: (() => Database) | undefined
  #database: Database | undefined
  #failure: { isLock: boolean; retryMs: number } | undefined
  #retry: NodeJS.Timeout | undefined
  /**
   * Settles once every command so far is in memory. They are masked in turn, so a short one can't overtake a long one.
   */
  #masking: Promise<void> = Promise.resolve()

  constructor({ path, because }: HistoryPlace, warn: (message: string) => void) {
    this.#warn = warn
    this.runtime = {
      state: 'volatile',
      path: path ?? null,
      reason: because ? 'fallback' : 'configured',
      detail: because ?? null,
    }
    this.opened = path === undefined ? Promise.resolve() : this.#open(path)
  }

  get sessionId(): bigint {
    return this.#id
  }

  /** Settles once the command is stored, with its secrets masked, or can't be. It never rejects. */
  async record(command: Omit<Command, 'sessionId'>): Promise<void> {
    await this.opened
    if (command.command.trim() === '') return
    // Memory could not hold it, so there is no point in masking it.
    if (command.command.length > limits.volatileHistoryBytes) return
    this.#masking = this.#masking.then(async () => {
      this.#memory.add(merged(command, { command: await maskWithoutBlocking(command.command), sessionId: this.#id }))
    })
    await this.#masking
    // A locked file fails at once, so it is tried for every command. Any other failure may come only after all the
    // unsaved commands have been written, so that is retried on a timer.
    if (!this.#failure || this.#failure.isLock) await this.#save(this.#failure ? 0 : LOCK_WAIT_MS)
    else this.#retryLater()
  }

  /** Newest first. */
  async query(filter: Filter): Promise<Command[]> {
    await this.opened
    if (this.#database?.isOrphaned) await this.#save(0)
    const unsaved = this.#memory.query(filter)
    if (!this.#database || unsaved.length === filter.limit) return unsaved
    try {
      return [...unsaved, ...(await this.#database.query({ ...filter, limit: filter.limit - unsaved.length }))]
    } catch (error) {
      const cause = (error as Error).cause ?? error
      throw cause instanceof ArfError
        ? cause
        : new ArfError('INTERNAL_ERROR', `Could not read the history: ${(cause as Error).message}`)
    }
  }

  async close(): Promise<void> {
    await this.opened
    await Promise.race([this.#masking, sleep(LAST_MASK_WAIT_MS, undefined, { ref: false })])
    if (this.#memory.commands.length > 0) await this.#save(FIRST_RETRY_MS)
    this.#openDatabase = undefined
    clearTimeout(this.#retry)
    await this.#database?.close()
  }

  async #open(path: string): Promise<void> {
    const { Database } = await import('./database.js')
    this.#openDatabase = () => new Database(path, this.#id)
    await this.#save(LOCK_WAIT_MS)
  }

  /** SQLite's own wait for a lock would block the event loop, so the waiting is done here. */
  async #save(waitMs: number): Promise<void> {
    const deadline = Date.now() + waitMs
    while (this.#openDatabase) {
      try {
        this.#dropIfOrphaned()
        this.#database ??= this.#openDatabase()
        if (this.#memory.commands.length > 0) this.#database.insert(this.#memory.commands)
        this.#memory.clear()
        return this.#noteSuccess()
      } catch (error) {
        const isLocked = String((error as { code?: string }).code).startsWith('SQLITE_BUSY')
        if (!isLocked || Date.now() >= deadline) return this.#noteFailure((error as Error).message, isLocked)
        await sleep(1 + Math.random() * 4)
      }
    }
  }

  #dropIfOrphaned(): void {
    if (!this.#database?.isOrphaned) return
    void this.#database.close()
    this.#database = undefined
  }

  #retryLater(): void {
    const failure = this.#failure
    if (!failure || this.#retry || this.#memory.commands.length === 0) return
    this.#retry = setTimeout(() => {
      this.#retry = undefined
      void this.#save(0)
    }, failure.retryMs).unref()
    failure.retryMs = Math.min(2 * failure.retryMs, LAST_RETRY_MS)
  }

  #noteSuccess(): void {
    if (this.runtime.state === 'persistent') return
    if (this.#failure) this.#warn(`history is being saved to ${this.runtime.path} again`)
    this.#failure = undefined
    this.runtime = { ...this.runtime, state: 'persistent', reason: null, detail: null }
  }

  #noteFailure(detail: string, isLock: boolean): void {
    if (!this.#failure) this.#warn(`history is kept in memory, as ${this.runtime.path} cannot be written: ${detail}`)
    this.#failure = { isLock, retryMs: this.#failure?.retryMs ?? FIRST_RETRY_MS }
    this.#retryLater()
    this.runtime = { ...this.runtime, state: 'volatile', reason: 'fallback', detail }
  }
}
