import { limits } from '../protocol/limits.js'

export type StopReason = 'timeout' | 'interrupt'

/**
 * How far the stopping of a request has got. The stage only moves down this list.
 * - `withdrawing`: the request must not begin. A request that R has begun keeps running.
 * - `interrupting`: R is being interrupted.
 * - `ignored`: R has not obeyed the interrupt in time.
 */
type State =
  { stage: 'none'; reason?: undefined } | { stage: 'withdrawing' | 'interrupting' | 'ignored'; reason: StopReason }

export interface CancellationListener {
  /** Reads any reply that is already waiting. A timer can fire before Node has read a reply that came in time. */
  catchUp(): void
  onTimeout(): void
  /** R has not answered a withdrawal, or not obeyed an interrupt, in time. */
  onNoAnswer(): void
}

/** A request's one timer, and why the request is being stopped. The first reason wins. */
export class Cancellation {
  readonly #listener: CancellationListener
  #state: State = { stage: 'none' }
  #timer: NodeJS.Timeout | undefined

  constructor(timeoutMs: number | undefined, listener: CancellationListener) {
    this.#listener = listener
    if (timeoutMs !== undefined) this.#after(timeoutMs, () => listener.onTimeout())
  }

  get stage(): State['stage'] {
    return this.#state.stage
  }

  get reason(): StopReason | undefined {
    return this.#state.reason
  }

  /** For a timeout that does not interrupt. R gets `answerMs` to say whether it has begun the request. */
  withdraw(answerMs: number): void {
    this.#state = { stage: 'withdrawing', reason: 'timeout' }
    this.#after(answerMs, () => this.#listener.onNoAnswer())
  }

  /** Returns false if R has been interrupted already. */
  interrupt(given: StopReason): boolean {
    const { stage, reason = given } = this.#state
    if (stage === 'interrupting' || stage === 'ignored') return false
    this.#state = { stage: 'interrupting', reason }
    this.#after(limits.interruptWaitMs, () => {
      this.#state = { stage: 'ignored', reason }
      this.#listener.onNoAnswer()
    })
    return true
  }

  stopTimer(): void {
    clearTimeout(this.#timer)
    this.#timer = undefined
  }

  #after(ms: number, action: () => void): void {
    clearTimeout(this.#timer)
    const timer = setTimeout(() => {
      this.#listener.catchUp()
      if (this.#timer === timer) action()
    }, ms)
    this.#timer = timer
  }
}
