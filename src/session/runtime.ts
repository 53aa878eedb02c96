import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import { type Deferred, deferred } from '../deferred.js'
import type { ExitStatus } from '../subprocess/supervision.js'
import { describeExit, notRunError } from './failures.js'
import type { RLaunch } from './launch.js'
import type { Action } from './messages.js'
import { type Completion, type RequestListener, type RIdentity, type SessionListener, Worker } from './worker.js'

/** For a forced stop: how long R gets to obey the interrupt and run `.Last`, before the guard ends it. */
const FORCED_EXIT_MS = 3000

export interface Task {
  action: Action
  listener?: RequestListener
  /** Called as the task leaves the queue for R. */
  onStart?(): void
  /** Called when anyone interrupts the task. */
  onInterrupt?(): void
}

/** A task's place in line. */
export interface Ticket {
  /** Rejects only if the task never reached R. */
  readonly completion: Promise<Completion>
  hasBegun(): boolean
  /** Drops a task that is still queued, and returns whether it was. */
  withdraw(reason: Error): boolean
  /** Interrupts the task if it is running. */
  interrupt(): void
}

interface Entry {
  task: Task
  bytes: number
  completion: Deferred<Completion>
}

/** One R process from start to exit, and the queue in front of it. */
export class Runtime {
  readonly #worker: Worker
  readonly #sharesTerminal: boolean
  readonly #queue = new Set<Entry>()
  #queuedBytes = 0
  #running: Entry | undefined
  #state: 'starting' | 'serving' | 'quitting' | 'exited' = 'starting'
  /** Why new tasks are refused. */
  #closedBecause: string | undefined
  #forcedExit: NodeJS.Timeout | undefined

  /** Whether a forced stop ran out of patience. */
  wasKilled = false
  readonly ready: Promise<RIdentity>
  /** Settles once R and its children are gone and every task has its answer. */
  readonly exited: Promise<ExitStatus | null>

  constructor(launch: RLaunch, idleListener: SessionListener) {
    this.#sharesTerminal = launch.mode !== undefined
    this.#worker = new Worker(launch, idleListener)
    this.ready = this.#worker.ready
    this.ready.then(
      () => {
        this.#state = 'serving'
        this.#next()
      },
      () => {},
    )
    this.exited = this.#worker.exited.then((status) => {
      clearTimeout(this.#forcedExit)
      this.#state = 'exited'
      this.#closedBecause = `${describeExit(status)} and its workspace is gone`
      this.#refuseQueued(this.#closedBecause)
      return status
    })
  }

  get pid(): number | undefined {
    return this.#worker.pid
  }

  get activity(): 'starting' | 'idle' | 'busy' | 'stopping' {
    if (this.#state === 'starting') return 'starting'
    if (this.#state !== 'serving') return 'stopping'
    return this.#running ? 'busy' : 'idle'
  }

  submit(task: Task): Ticket {
    if (this.#closedBecause) throw notRunError(this.#closedBecause)
    const bytes = sizeOf(task.action)
    const tooLarge = this.#queue.size > 0 && this.#queuedBytes + bytes > limits.queuedBytes
    if (tooLarge || this.#queue.size >= limits.queuedRequests) {
      throw new ArfError('QUEUE_FULL', `The queue is full: ${this.#queue.size} requests are waiting for R`)
    }

    const entry: Entry = { task, bytes, completion: deferred() }
    this.#queue.add(entry)
    this.#queuedBytes += bytes
    this.#next()
    return {
      completion: entry.completion.promise,
      hasBegun: () => this.#running === entry && this.#worker.hasBegun,
      withdraw: (reason) => {
        if (this.#running === entry) this.#worker.withdraw()
        if (!this.#dequeue(entry)) return false
        entry.completion.reject(reason)
        return true
      },
      interrupt: () => {
        if (this.#running === entry) this.interrupt()
      },
    }
  }

  /** Interrupts whatever task is running, and returns whether there was one. A runaway idle callback stops too. */
  interrupt(): boolean {
    if (this.#running) this.#worker.interrupt()
    else this.#worker.interruptCallback()
    this.#running?.task.onInterrupt?.()
    return this.#running !== undefined
  }

  /** Acts as Ctrl+C does at a prompt inside R, where the browser forgets an unfinished line and stays open. */
  interruptPrompt(): void {
    this.#worker.interruptCallback()
  }

  /** Refuses new tasks, finishes those accepted, and then has R leave by its normal exit. */
  stop(reason: string): Promise<ExitStatus | null> {
    this.#closedBecause ??= reason
    this.#next()
    return this.exited
  }

  /** Like `stop`, but it abandons accepted tasks, and ends in bounded time. */
  stopNow(reason: string): Promise<ExitStatus | null> {
    if (this.#state === 'exited' || this.#forcedExit) return this.exited
    const kill = () => {
      this.wasKilled = true
      this.#worker.kill()
    }
    this.#forcedExit = setTimeout(kill, this.#state === 'starting' ? 0 : FORCED_EXIT_MS)
    this.#refuseQueued(reason)
    void this.stop(reason)
    // This reaches a running task, or an idle callback that is in the way of the exit, but never `.Last`.
    this.#worker.interrupt()
    return this.exited
  }

  #next(): void {
    if (this.#state !== 'serving' || this.#running || this.#worker.hasExited) return
    const [entry] = this.#queue
    // An idle R is no reason for Node to stay, and the guard cleans up after it.
    this.#worker.keepProcessAlive(entry !== undefined || this.#closedBecause !== undefined)
    if (entry) {
      this.#dequeue(entry)
      this.#running = entry
      entry.task.onStart?.()
      void this.#worker.run(entry.task.action, entry.task.listener).then((completion) => {
        this.#running = undefined
        entry.completion.resolve(completion)
        this.#next()
      })
    } else if (this.#closedBecause) {
      this.#state = 'quitting'
      void this.#worker.run({ type: 'quit', asTyped: true, direct: this.#sharesTerminal })
    }
  }

  #dequeue(entry: Entry): boolean {
    const wasQueued = this.#queue.delete(entry)
    if (wasQueued) this.#queuedBytes -= entry.bytes
    return wasQueued
  }

  #refuseQueued(cause: string): void {
    for (const entry of this.#queue) {
      this.#dequeue(entry)
      entry.completion.reject(notRunError(cause))
    }
  }
}

function sizeOf(action: Action): number {
  if (action.type === 'helper') return action.argument.reduce((size, piece) => size + piece.length, 0)
  return 'code' in action ? action.code.length : 0
}
