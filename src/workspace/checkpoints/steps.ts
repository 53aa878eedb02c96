import { limits } from '../../protocol/limits.js'
import { maskWithoutBlocking } from '../../secrets/background.js'
import type { Checkpoint } from './checkpoint.js'
import { holdTooMuch } from './memory.js'

/** How much of a request's code is kept, to name it by. */
const DESCRIPTION_CHARACTERS = 2000
const MEMORY_POLL_MS = 100
/** Measuring a large workspace is slow, so it may take only a twentieth of the time. */
const REST_PER_MEASURE = 20
const DROPPED = 'its checkpoint was dropped to make room in memory'

/** A checkpoint, or why there is none. */
export type Moment = Checkpoint | string

/** The automatic checkpoints: one from before each of the last requests, and one of the workspace as it is now. */
export class Steps {
  /** Oldest first. */
  readonly #steps: { description: string; before: Moment }[] = []
  #present: Moment | undefined
  #isWatching = false
  #wantsMeasure = false

  get present(): Moment | undefined {
    return this.#present
  }

  set present(moment: Moment | undefined) {
    void release(this.#present)
    this.#present = moment
  }

  get count(): number {
    return this.#steps.length
  }

  /** A request has changed the workspace, so what was the present is now the moment before it. */
  add(description: string): void {
    this.#steps.push({ description, before: this.#present ?? DROPPED })
    this.#present = undefined
    if (this.#steps.length > limits.undoSteps) void release(this.#steps.shift()?.before)
  }

  /** The moment so many requests ago. */
  momentAt(back: number): Moment | undefined {
    const moment = back === 0 ? this.#present : this.#steps.at(-back)?.before
    return typeof moment === 'object' && !moment.isAlive ? DROPPED : moment
  }

  /** Makes the moment so many requests ago the present, and returns those requests, latest first. */
  rewind(back: number): Promise<string[]> {
    const undone = this.#steps.splice(this.#steps.length - back).reverse()
    for (const { before } of undone) this.present = before
    return Promise.all(undone.map(({ description }) => nameOf(description)))
  }

  async clear(): Promise<void> {
    const moments = [this.#present, ...this.#steps.splice(0).map(({ before }) => before)]
    this.#present = undefined
    await Promise.all(moments.map(release))
  }

  /** Drops the oldest while they hold too much, for as long as R is busy, and then once more. */
  watchMemory(livePid: () => number | undefined, isBusy: () => boolean): void {
    this.#wantsMeasure = true
    const watch = async () => {
      for (let restMs = MEMORY_POLL_MS; this.#wantsMeasure;) {
        await new Promise((resolve) => setTimeout(resolve, restMs).unref())
        this.#wantsMeasure = isBusy()
        const start = performance.now()
        await this.#trim(livePid())
        restMs = Math.max(MEMORY_POLL_MS, REST_PER_MEASURE * (performance.now() - start))
      }
      this.#isWatching = false
    }
    if (!this.#isWatching) void watch()
    this.#isWatching = true
  }

  async #trim(livePid: number | undefined): Promise<void> {
    const sleeping = () =>
      [...this.#steps.map(({ before }) => before), this.#present].flatMap((moment) => pidOf(moment) ?? [])
    while (livePid && sleeping().length > 0 && (await holdTooMuch(livePid, sleeping()))) {
      const oldest = this.#steps.find(({ before }) => pidOf(before))
      if (!oldest) return
      void release(oldest.before)
      oldest.before = DROPPED
    }
  }
}

/** The code is masked whole before it is cut, since a cut can take away what marks a string as a secret. */
async function nameOf(code: string): Promise<string> {
  return (await maskWithoutBlocking(code)).slice(0, DESCRIPTION_CHARACTERS).toWellFormed()
}

function pidOf(moment: Moment | undefined): number | undefined {
  return typeof moment === 'object' ? moment.pid : undefined
}

async function release(moment: Moment | undefined): Promise<void> {
  if (typeof moment === 'object') await moment.release()
}
