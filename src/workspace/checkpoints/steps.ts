import { limits } from '../../protocol/limits.js'
import { maskWithoutBlocking } from '../../secrets/background.js'
import type { Worker } from '../../worker/worker.js'
import type { Checkpoint } from './checkpoint.js'
import { holdTooMuch } from './memory.js'

/** How much of a step's code names it. */
const NAME_CHARACTERS = 2000
const MEMORY_POLL_MS = 100
/** Measuring a large workspace is slow, so each measurement is followed by a pause this many times as long. */
const PAUSE_PER_MEASUREMENT = 20

export type MaybeCheckpoint = Checkpoint | { kind: 'missing'; reason: string }

const NEVER_MADE: MaybeCheckpoint = { kind: 'missing', reason: 'no checkpoint was made' }
const DROPPED: MaybeCheckpoint = { kind: 'missing', reason: 'its checkpoint was dropped to make room in memory' }
const KILLED: MaybeCheckpoint = {
  kind: 'missing',
  reason: 'its checkpoint has been killed, probably for want of memory',
}

/** One piece of a client's code that ran. */
interface Step {
  code: string
  before: MaybeCheckpoint
}

/** The last steps, each with the checkpoint from before it, and the checkpoint of the workspace as it is now. */
export class Steps {
  /** Oldest first. */
  readonly #steps: Step[] = []
  #current = NEVER_MADE
  /** `again` means that a request has begun since the watcher last looked at R. */
  #memoryWatch: 'off' | 'on' | 'again' = 'off'

  get count(): number {
    return this.#steps.length
  }

  /** Whether a checkpoint has been tried since the last step. */
  get hasCurrent(): boolean {
    return this.#current !== NEVER_MADE
  }

  setCurrent(checkpoint = NEVER_MADE): void {
    void release(this.#current)
    this.#current = checkpoint
  }

  /** The code has changed the workspace, so the current checkpoint becomes the one from before it. */
  add(code: string): void {
    const step = { code, before: this.#current }
    this.#steps.push(step)
    this.#current = NEVER_MADE
    // There can be any number of steps with no checkpoint, so each keeps only its name.
    if (step.before.kind === 'missing') void nameOf(step).then((name) => (step.code = name))
    // The latest checkpoint stays however many steps come after it, since a crash would otherwise lose everything.
    const latestUsable = this.latestUsable() ?? 0
    while (this.count > Math.max(limits.undoSteps, latestUsable)) void release(this.#steps.shift()?.before)
  }

  /** The checkpoint from so many steps ago. */
  at(back: number): MaybeCheckpoint {
    const checkpoint = back === 0 ? this.#current : (this.#steps.at(-back)?.before ?? NEVER_MADE)
    return checkpoint.kind !== 'missing' && !checkpoint.isAlive ? KILLED : checkpoint
  }

  /** How many steps ago the latest usable checkpoint was made. */
  latestUsable(): number | undefined {
    for (let back = 0; back <= this.count; back++) if (this.at(back).kind !== 'missing') return back
    return undefined
  }

  /** Says which undo is possible in place of one of so many steps: the nearest that goes further, or else the furthest. */
  async describeReachable(back: number): Promise<string> {
    const usable = this.#steps.map((_, index) => index + 1).filter((count) => this.at(count).kind !== 'missing')
    const count = usable.find((other) => other > back) ?? usable.at(-1)
    const step = count && this.#steps.at(-count)
    if (!step) return 'No step can be undone'
    const [name = ''] = (await nameOf(step)).trim().split('\n')
    return `Undoing ${count === 1 ? '1 step' : `${count} steps`} is possible, and goes back to before \`${name.slice(0, 100).toWellFormed()}\``
  }

  /** Makes the checkpoint from so many steps ago the current one, and names those steps, latest first. */
  rewind(back: number): Promise<string[]> {
    const undone = this.#steps.splice(this.#steps.length - back).reverse()
    for (const { before } of undone) this.setCurrent(before)
    return Promise.all(undone.map(nameOf))
  }

  async clear(): Promise<void> {
    const checkpoints = [this.#current, ...this.#steps.splice(0).map(({ before }) => before)]
    this.#current = NEVER_MADE
    await Promise.all(checkpoints.map(release))
  }

  /** Drops the oldest checkpoints while they hold too much memory, for as long as R is busy, and then once more. */
  watchMemory(worker: () => Worker): void {
    const watch = async () => {
      for (let pauseMs = MEMORY_POLL_MS; this.#memoryWatch === 'again';) {
        await new Promise((resolve) => setTimeout(resolve, pauseMs).unref())
        this.#memoryWatch = worker().isBusy ? 'again' : 'on'
        const start = performance.now()
        await this.#trim(worker().pid)
        pauseMs = Math.max(MEMORY_POLL_MS, PAUSE_PER_MEASUREMENT * (performance.now() - start))
      }
      this.#memoryWatch = 'off'
    }
    const wasOff = this.#memoryWatch === 'off'
    this.#memoryWatch = 'again'
    if (wasOff) void watch()
  }

  async #trim(livePid: number | undefined): Promise<void> {
    const sleeping = () =>
      [...this.#steps.map(({ before }) => before), this.#current].flatMap((checkpoint) => pidOf(checkpoint) ?? [])
    while (livePid && sleeping().length > 0 && (await holdTooMuch(livePid, sleeping()))) {
      const oldest = this.#steps.find(({ before }) => pidOf(before))
      if (!oldest) return
      void release(oldest.before)
      oldest.before = DROPPED
    }
  }
}

/** The code is masked whole before it is cut, since a cut can take away what marks a string as a secret. */
async function nameOf({ code }: Step): Promise<string> {
  return (await maskWithoutBlocking(code)).slice(0, NAME_CHARACTERS).toWellFormed()
}

function pidOf(checkpoint: MaybeCheckpoint): number | undefined {
  return checkpoint.kind === 'fork' ? checkpoint.pid : undefined
}

async function release(checkpoint: MaybeCheckpoint | undefined): Promise<void> {
  if (checkpoint && checkpoint.kind !== 'missing') await checkpoint.release()
}
