import { ArfError } from '../protocol/errors.js'
import { deferred } from '../deferred.js'
import type { RObject } from './data/r-object.js'
import { exitedError, interruptedError } from './failures.js'
import type { Outcome } from './messages.js'
import type { Runtime, Task, Ticket } from './runtime.js'
import type { Completion } from './worker.js'

/** How long R gets to obey an interrupt before the caller hears that it hasn't. */
const OBEDIENCE_MS = 4000
/** Ample for the news that R has begun a task to arrive. */
const NEWS_MS = 50

/** A request that R saw through, well or badly. */
export interface Finished {
  outcome: Outcome
  report: RObject
  durationMs: number
}

export interface CallOptions {
  /** Counts from now, time in the queue included. */
  timeoutMs?: number
  /** How much of that has passed already. */
  waitedMs?: number
  interruptOnTimeout?: boolean
  /** Runs when R is done with the request, even after a timeout, and before the caller hears. */
  onCompletion?(completion: Completion, timing: Timing): Promise<void> | void
  /** The output so far, for an error's `data`. */
  soFar?(): Record<string, unknown>
}

export interface Timing {
  /** Unix milliseconds. */
  startedAt: number
  durationMs: number
}

/** One caller's wait for one task: its timeout, and the errors for a task that R didn't see through. */
export class Call {
  /** Settles when R is done with the task, or it is dropped, which may be long after `result`. It never rejects. */
  readonly settled: Promise<void>
  readonly #ticket: Ticket
  readonly #options: CallOptions
  readonly #result = deferred<Finished>()
  #startedAt = 0
  #startedTick = 0
  #hasTimedOut = false
  #isInterrupted = false
  #timer: NodeJS.Timeout | undefined

  constructor(runtime: Runtime, { action, listener }: Pick<Task, 'action' | 'listener'>, options: CallOptions = {}) {
    this.#options = options
    this.#ticket = runtime.submit({
      action,
      listener,
      onStart: () => this.#onStart(),
      onInterrupt: () => this.#onInterrupt(),
    })
    if (options.timeoutMs !== undefined)
      this.#after(Math.max(0, options.timeoutMs - (options.waitedMs ?? 0)), () => this.#onTimeout())
    this.settled = this.#ticket.completion
      .then((completion) => this.#onCompletion(completion))
      .then(this.#result.resolve, (error) => {
        clearTimeout(this.#timer)
        this.#result.reject(error)
      })
  }

  get result(): Promise<Finished> {
    return this.#result.promise
  }

  /** For a caller that has gone: a task that is still queued is dropped, and a running one goes on. */
  abandon(): boolean {
    return this.#ticket.withdraw(this.#stopped({ started: false }))
  }

  /** Drops the task if it is queued, and interrupts it if it is running. */
  cancel(): void {
    if (!this.abandon()) this.#ticket.interrupt()
  }

  #onStart(): void {
    this.#startedAt = Date.now()
    this.#startedTick = performance.now()
  }

  #onTimeout(): void {
    this.#hasTimedOut = true
    if (this.#options.interruptOnTimeout) return this.cancel()
    if (this.abandon()) return
    // A task that is stuck behind an idle callback has just been withdrawn, and will never begin.
    const giveUp = () =>
      this.#result.reject(this.#stopped(this.#ticket.hasBegun() ? this.#progress(true) : { started: false }))
    if (this.#ticket.hasBegun()) giveUp()
    else this.#after(NEWS_MS, giveUp)
  }

  #onInterrupt(): void {
    if (this.#isInterrupted) return
    this.#isInterrupted = true
    this.#after(OBEDIENCE_MS, () => this.#result.reject(this.#stopped(this.#progress(true))))
  }

  async #onCompletion(completion: Completion): Promise<Finished> {
    clearTimeout(this.#timer)
    const durationMs = performance.now() - this.#startedTick
    if (this.#options.onCompletion)
      await this.#options.onCompletion(completion, { startedAt: this.#startedAt, durationMs })
    if (completion.outcome === 'exited') throw exitedError(completion.status, this.#options.soFar?.())
    if (completion.outcome === 'interrupted')
      throw this.#stopped(completion.hasBegun ? this.#progress(false) : { started: false })
    return { outcome: completion.outcome, report: completion.report, durationMs }
  }

  #progress(running: boolean): Record<string, unknown> {
    return { started: true, running, ...this.#options.soFar?.() }
  }

  #stopped(data: Record<string, unknown>): ArfError {
    if (!this.#hasTimedOut) return interruptedError(data)
    const { timeoutMs } = this.#options
    const sequel = !data.started ? 'was not run' : data.running ? 'R is still running it' : 'was interrupted'
    return new ArfError('TIMEOUT', `The request timed out after ${timeoutMs} ms, and ${sequel}`, {
      timeout_ms: timeoutMs,
      ...data,
    })
  }

  #after(ms: number, action: () => void): void {
    clearTimeout(this.#timer)
    this.#timer = setTimeout(action, ms)
  }
}
