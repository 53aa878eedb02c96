/** Calls `onIdle` once no work has been under way for so long. */
export class IdleTimer {
  readonly #idleMs: number
  readonly #onIdle: () => void
  #working = 0
  #timer: NodeJS.Timeout | undefined

  constructor(idleMs: number, onIdle: () => void) {
    this.#idleMs = idleMs
    this.#onIdle = onIdle
  }

  async during(work: () => Promise<unknown>): Promise<void> {
    this.#working++
    clearTimeout(this.#timer)
    try {
      await work()
    } finally {
      if (--this.#working === 0) this.#timer = setTimeout(this.#onIdle, this.#idleMs)
    }
  }
}
