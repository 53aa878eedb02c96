import { setImmediate } from 'node:timers/promises'

import { type Deferred, deferred } from '../deferred.js'
import type { SubprocessError } from './error.js'
import type { FrameQueue } from './frame-queue.js'
import { deadlineOf, limitWait, timedOut, type WaitOptions } from './wait.js'

/**
 * The most to deliver before yielding to the event loop. Resolved promises don't yield to it, so a fast child could
 * otherwise keep timers, and `close`, from ever running.
 */
const FRAMES_PER_TURN = 4096
const BYTES_PER_TURN = 4 * 1024 * 1024

/** Hands a queue's frames to those who wait for them, in order. */
export class FrameReader {
  readonly #queue: FrameQueue
  readonly #waiting = new Set<Deferred<Buffer | null>>()
  /** The fraction of those limits that has been used since the last yield. At 1, the next read yields. */
  #turn = 0

  constructor(queue: FrameQueue) {
    this.#queue = queue
  }

  get isAwaited(): boolean {
    return this.#waiting.size > 0
  }

  /** Returns a frame only if one is ready, no earlier reader is waiting, and no yield to the event loop is due. */
  nextAtHand(): Buffer | undefined {
    const frame = this.isAwaited || this.#turn >= 1 ? undefined : this.#queue.take()
    if (frame) this.#turn += 1 / FRAMES_PER_TURN + frame.length / BYTES_PER_TURN
    return frame
  }

  async next(options: WaitOptions): Promise<Buffer | null> {
    const deadline = deadlineOf(options)
    const mustYield = this.#turn >= 1
    if (mustYield) this.#turn = 0
    const frame = this.nextAtHand()
    if (frame) return mustYield ? setImmediate(frame) : frame

    this.#turn = 0
    const wait = deferred<Buffer | null>()
    const giveUp = (error: SubprocessError) => this.#waiting.delete(wait) && wait.reject(error)
    this.#waiting.add(wait)
    if (this.#queue.end) this.deliver()
    if (options.timeout === 0) giveUp(timedOut())
    if (deadline === Infinity && !options.signal) return wait.promise
    return wait.promise.finally(limitWait(deadline, options.signal, giveUp))
  }

  deliver(): void {
    this.#queue.fill()
    for (const wait of this.#waiting) {
      const frame = this.#queue.take()
      const { end } = this.#queue
      if (!frame && !end) return
      this.#waiting.delete(wait)
      if (!frame && end?.error) wait.reject(end.error)
      else wait.resolve(frame ?? null)
    }
  }
}
