import { ArfError } from '../protocol/errors.js'
import { deferred } from '../subprocess/deferred.js'
import { exitedError, interruptedError } from './failures.js'
import type { Runtime, Task, Ticket } from './runtime.js'
import type { Completion } from './worker.js'

/** A request that R saw through, well or badly. */
export type Finished = Exclude<Completion, { outcome: 'exited' }> & { durationMs: number }

export interface CallOptions {
  /** Counts from now, time in the queue included. */
  timeoutMs?: number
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
  readonly #ticket: Ticket
  readonly #options: CallOptions
  readonly #result = deferred<Finished>()
  #startedAt = 0
  #startedTick = 0
  #timer: NodeJS.Timeout | undefined

  constructor(runtime: Runtime, task: Task, options: CallOptions = {}) {
    const { timeoutMs } = options
    this.#options = options
    this.#ticket = runtime.submit({ ...task, onStart: () => this.#onStart() })
    if (timeoutMs !== undefined) this.#timer = setTimeout(() => this.#onTimeout(timeoutMs), timeoutMs)
    this.#ticket.completion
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
  abandon(): void {
    this.#ticket.withdraw(interruptedError({ started: false }))
  }

  #onStart(): void {
    this.#startedAt = Date.now()
    this.#startedTick = performance.now()
  }

  #onTimeout(timeoutMs: number): void {
    const timedOut = (sequel: string, data: object) =>
      new ArfError('TIMEOUT', `The request timed out after ${timeoutMs} ms${sequel}`, {
        timeout_ms: timeoutMs,
        ...data,
      })
    if (this.#ticket.withdraw(timedOut(' in the queue, and was not run', { started: false }))) return
    this.#result.reject(timedOut(', and R is still busy', { started: true, ...this.#options.soFar?.() }))
  }

  async #onCompletion(completion: Completion): Promise<Finished> {
    clearTimeout(this.#timer)
    const durationMs = performance.now() - this.#startedTick
    await this.#options.onCompletion?.(completion, { startedAt: this.#startedAt, durationMs })
    if (completion.outcome === 'exited') throw exitedError(completion.status, this.#options.soFar?.())
    if (completion.outcome === 'interrupted') throw interruptedError(this.#options.soFar?.())
    return { ...completion, durationMs }
  }
}
