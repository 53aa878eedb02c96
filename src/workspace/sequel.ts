// Work that goes on after its request has given up the worker, and so holds up no other request.
import { ignoring } from '../debug.js'
import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { StopReason } from './cancellation.js'

/** A procedure returns this in place of its value. The request is then settled, and its caller waits on. */
export class Sequel<Value> {
  readonly value: Promise<Value>
  readonly #controller = new AbortController()
  #isOver = false

  /** `work` begins at once. When its signal is aborted, it must clean up and end soon. */
  constructor(work: (signal: AbortSignal) => Promise<Value>) {
    const { signal } = this.#controller
    this.value = work(signal)
      .catch((error: unknown) => Promise.reject(signal.aborted ? signal.reason : error))
      .finally(() => (this.#isOver = true))
    this.value.catch(ignoring('the sequel of a request'))
  }

  /** Has the work fail with this error. Returns false if it was already over. */
  stop(error: ArfError): boolean {
    this.#controller.abort(error)
    return !this.#isOver
  }
}

interface Unanswered {
  readonly result: Promise<unknown>
  readonly options: { timeoutMs?: number; waitedMs?: number }
  cancel(reason?: StopReason): boolean
}

/** The requests of a workspace that have a sequel or are to have one, which the scheduler loses sight of. */
export class Sequels {
  readonly #requests = new Set<Unanswered>()

  assertRoom(): void {
    if (this.#requests.size >= limits.scripts)
      throw new ArfError('QUEUE_FULL', `A session makes at most ${limits.scripts} scripts at once`)
  }

  add(request: Unanswered): void {
    const { timeoutMs, waitedMs = 0 } = request.options
    const onTimeout = () => request.cancel('timeout')
    const timer = timeoutMs === undefined ? undefined : setTimeout(onTimeout, Math.max(0, timeoutMs - waitedMs))
    this.#requests.add(request)
    void Promise.allSettled([request.result]).then(() => {
      clearTimeout(timer)
      this.#requests.delete(request)
    })
  }

  /** Returns whether there were any. */
  cancelAll(): boolean {
    return [...this.#requests].filter((request) => request.cancel()).length > 0
  }

  get ended(): Promise<unknown> {
    return Promise.allSettled([...this.#requests].map(({ result }) => result))
  }
}
