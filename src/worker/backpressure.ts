import type { Drain } from './listeners.js'

/** How much output is let past a listener that has not drained while the owner waits to hear that R has stopped. */
const ALLOWANCE_BYTES = 4 * 1024 * 1024

interface Source {
  pause(): void
  resume(): void
}

/** Stops reading from R while a listener is behind. The pipe then fills up, and R waits. */
export class Backpressure {
  readonly #source: Source
  readonly #drains = new Set<Promise<unknown>>()
  #allowance = 0

  constructor(source: Source) {
    this.#source = source
  }

  /** Call with what a listener returned for output of this size. */
  note(drain: Drain, bytes: number): void {
    this.#allowance = Math.max(0, this.#allowance - bytes)
    if (!drain) return
    if (this.#allowance === 0) this.#source.pause()
    this.#drains.add(drain)
    const release = () => {
      if (this.#drains.delete(drain) && this.#drains.size === 0) this.#source.resume()
    }
    drain.then(release, release)
  }

  /** Reads on for a while, since R's answer to an interrupt or a withdrawal is behind the unread output. */
  readAhead(): void {
    this.#allowance = ALLOWANCE_BYTES
    this.#source.resume()
  }

  stopReadingAhead(): void {
    this.#allowance = 0
  }

  /** One request's slow listener must not hold up the next request. */
  reset(): void {
    this.#allowance = 0
    this.#drains.clear()
    this.#source.resume()
  }
}
