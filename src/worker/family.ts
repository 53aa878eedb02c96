import { addon } from '../native/addon.js'
import type { Channel, LaunchOptions, WorkerGuard } from '../native/binding.js'
import { type ExitStatus, Supervision, toStatus } from '../subprocess/supervision.js'
import { Holds } from './holds.js'

/** `startupFailure` explains an end that came before the process was ready. */
export type OnEnd = (status: ExitStatus | null, startupFailure?: { message?: string; output: string }) => void

/** A guard, with the worker that it started and every copy that has been made of that worker. */
export class Family {
  readonly holds = new Holds(() => this.#close())
  readonly #native: WorkerGuard
  readonly #supervision: Supervision
  readonly #copies = new Map<number, OnEnd>()
  #onFirstEnd: OnEnd | undefined
  #stays = false
  /** The first worker is to be ended as soon as its pid is known. */
  #isFirstDoomed = false

  constructor(options: LaunchOptions, channel: Channel, onFirstEnd: OnEnd) {
    this.#onFirstEnd = onFirstEnd
    this.#native = new (addon().WorkerGuard)(options, channel, () => this.catchUp())
    // Each worker's own channel says whether Node has to stay for it.
    this.#native.keepProcessAlive(false)
    this.#supervision = new Supervision(this.#native, options.budgetMs)
  }

  get firstPid(): number | undefined {
    return this.#supervision.pid
  }

  /** Has the guard remove the path at its end, even if this process has been killed. */
  removeAtEnd(path: string): void {
    this.#native.removeAtEnd(path)
  }

  /** Has the guard outlive the first worker, for the sake of what else is held. `folder` is that worker's temp folder. */
  stay(folder: string): void {
    if (!this.#stays) this.#native.stay(markOf(folder))
    this.#stays = true
  }

  adopt(pid: number, folder: string, onEnd: OnEnd): void {
    if (this.#supervision.ending || this.#copies.has(pid)) return queueMicrotask(() => onEnd(null))
    this.#copies.set(pid, onEnd)
    this.#native.adopt(pid, markOf(folder))
  }

  /** Has the guard end a worker, whatever it is doing. With no pid, it is the first. */
  end(pid = this.firstPid): void {
    if (!this.#stays) void this.#supervision.close()
    else if (pid === undefined) this.#isFirstDoomed = true
    else this.#native.endChild(pid)
  }

  /** Takes in the guard's reports. */
  catchUp(): void {
    if (this.#supervision.ending) return
    const events = this.#native.poll()
    this.#supervision.note(events)
    for (const event of events) {
      if (event.type === 'started' && this.#isFirstDoomed) this.end()
      if (event.type !== 'childEnded') continue
      const onEnd = this.#copies.get(event.pid)
      this.#copies.delete(event.pid)
      if (onEnd) onEnd(toStatus(event))
      else this.#endFirst(toStatus(event))
    }
    this.#noteGuardEnd()
  }

  #noteGuardEnd(): void {
    const { ending } = this.#supervision
    if (!ending) return
    this.#endFirst(ending.status, ending.spawnFailure?.message)
    this.#native.dispose()
    for (const onEnd of this.#copies.values()) onEnd(null)
    this.#copies.clear()
  }

  #endFirst(status: ExitStatus | null, message?: string): void {
    const onEnd = this.#onFirstEnd
    this.#onFirstEnd = undefined
    onEnd?.(status, { message, output: this.#native.earlyOutput().toString() })
  }

  #close(): Promise<unknown> {
    this.#native.keepProcessAlive(true)
    return this.#supervision.close()
  }
}

/** R puts this in the environment of all that it starts, and each workspace has a temp folder of its own. */
function markOf(folder: string): string {
  return `R_SESSION_TMPDIR=${folder}`
}
