import type { WorkerGuard } from '../native/binding.js'

/** Matches a guard's replies to the orders that get one. Node keeps running while any is awaited. */
export class GuardReplies {
  readonly #guard: Pick<WorkerGuard, 'keepProcessAlive'>
  /** Oldest first, since a guard answers in turn. It is undefined once the guard has gone. */
  #waiting: ((reply: unknown) => void)[] | undefined = []

  constructor(guard: Pick<WorkerGuard, 'keepProcessAlive'>) {
    this.#guard = guard
  }

  /** Resolves with undefined if the guard goes without answering. */
  async ask<Reply>(send: () => void): Promise<Reply | undefined> {
    const waiting = this.#waiting
    if (!waiting) return undefined
    send()
    this.#guard.keepProcessAlive(true)
    return new Promise((resolve) => waiting.push(resolve as (reply: unknown) => void))
  }

  onReply(reply: unknown): void {
    this.#waiting?.shift()?.(reply)
    if (this.#waiting?.length === 0) this.#guard.keepProcessAlive(false)
  }

  /** Call when the guard is ending, and will answer no more orders. */
  close(): void {
    for (const resolve of this.#waiting ?? []) resolve(undefined)
    if (this.#waiting?.length) this.#guard.keepProcessAlive(false)
    this.#waiting = undefined
  }
}
