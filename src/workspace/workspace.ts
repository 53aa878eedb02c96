import { deferred } from '../deferred.js'
import { History, type HistoryPlace } from '../history/history.js'
import { limits } from '../protocol/limits.js'
import { localTimestamp } from '../protocol/timestamp.js'
import type { RLaunch } from '../worker/launch.js'
import type { Exit, IdleListener, RequestEnding } from '../worker/listeners.js'
import { type RIdentity, Worker } from '../worker/worker.js'
import { notRunError } from './failures.js'
import type { Operation } from './operations/operation.js'
import { quit } from './operations/quit.js'
import { CleanText, type TextOptions } from './output/clean-text.js'
import { Queue } from './queue.js'
import { Recall } from './recall.js'
import { Request, type RequestHost, type RequestOptions } from './request.js'

/** In a forced stop, how long R gets to obey the interrupt and run `.Last`, before the guard ends it. */
const FORCED_EXIT_MS = 3000

/** The text and prompts are those that belong to no request: of start-up, of idle callbacks and of R's exit. */
export interface WorkspaceOptions extends TextOptions {
  launch: RLaunch
  /** Without a place there is no history, beyond the recent commands that R's own `history()` shows. */
  history?: { place: HistoryPlace; warn(message: string): void }
  /** Gets the lines that `loadhistory()` has read. */
  onHistoryLoaded?(lines: string[]): void
  /** The most output that one request keeps. */
  outputBytes?: number
  /** The most that a returned value may take. By default only memory limits it. */
  valueBytes?: number
}

/** One worker's time in the workspace, from its launch to its exit. */
interface Tenure {
  worker: Worker
  state: 'starting' | 'serving' | 'quitting' | 'exited'
  /** Why new requests are refused. */
  closedBecause?: string
  forcedExit?: NodeJS.Timeout
  isReplaced?: boolean
}

/** One R workspace over time, and the only way to reach R. Its worker is replaced only on request. */
export class Workspace {
  readonly history: History
  /** Identifies the R that is there now, so that a client can tell when it has been replaced. */
  startedAt = localTimestamp()
  /** Whether a forced stop had to kill R, because it didn't exit in time. */
  wasKilled = false
  readonly #options: WorkspaceOptions
  readonly #queue = new Queue()
  readonly #recall: Recall
  readonly #host: RequestHost
  #launch: RLaunch
  #tenure: Tenure
  #running: Request<unknown> | undefined
  #exited = deferred<Exit>()
  #restarting: Promise<RIdentity> | undefined
  #stoppedBecause: string | undefined

  constructor(options: WorkspaceOptions) {
    const { launch, history, outputBytes = limits.outputBytes, valueBytes = Infinity } = options
    this.#options = options
    this.#launch = launch
    // R takes longest to start, so it goes first.
    this.#tenure = this.#startWorker()
    this.history = new History(history?.place ?? {}, history?.warn ?? (() => {}))
    this.#recall = new Recall(history && this.history, launch.mode === 'console')
    this.#host = {
      limits: { outputBytes, valueBytes },
      dequeue: (request) => this.#queue.remove(request),
      onEnd: (request, ending) => this.#onEnd(request, ending),
    }
  }

  get pid(): number | undefined {
    return this.#tenure.worker.pid
  }

  get launch(): RLaunch {
    return this.#launch
  }

  get activity(): 'starting' | 'idle' | 'busy' | 'stopping' {
    const { state } = this.#tenure
    if (state === 'serving') return this.#running ? 'busy' : 'idle'
    return state === 'starting' ? 'starting' : 'stopping'
  }

  get isRestarting(): boolean {
    return this.#restarting !== undefined
  }

  /** Settles when R is ready or, if it is restarted before that, when its replacement is. */
  get ready(): Promise<RIdentity> {
    return this.#tenure.worker.ready.catch((error: unknown) => this.#restarting ?? Promise.reject(error))
  }

  /** Resolves when R exits for any reason but a restart, once its children are gone and every request has its answer. */
  get exited(): Promise<Exit> {
    return this.#exited.promise
  }

  /** It throws if the parameters are wrong, the queue is full or R is gone. */
  run<Params, Value>(
    operation: Operation<Params, Value>,
    params: Params,
    options: RequestOptions = {},
  ): Request<Value> {
    const request = new Request(operation, params, options, this.#host)
    try {
      const opening = options.gate?.(request)
      if (opening) opening.then(() => this.#enqueue(request)).catch((error: unknown) => request.refuse(error))
      else this.#enqueue(request)
      return request
    } catch (error) {
      request.refuse(error)
      throw error
    }
  }

  /** Interrupts the running request, and returns whether there was one. A runaway idle callback stops too. */
  interrupt(): boolean {
    this.#tenure.worker.catchUp()
    const running = this.#running
    if (running) running.cancel()
    else this.#tenure.worker.interruptCallback()
    return running !== undefined
  }

  /** Acts as Ctrl+C does at a prompt inside R, where the browser forgets an unfinished line and stays open. */
  interruptPrompt(): void {
    this.#tenure.worker.interruptCallback()
  }

  /** Interrupts the running request and refuses the queued ones, which were meant for the old R. */
  restart(launch = this.#launch): Promise<RIdentity> {
    this.#launch = launch
    return (this.#restarting ??= this.#replaceWorker().finally(() => (this.#restarting = undefined)))
  }

  /** Refuses new requests and has R leave by its normal exit. With `force` it drops accepted ones, and ends in bounded time. */
  stop(reason: string, force: boolean): Promise<Exit> {
    this.#stoppedBecause = reason
    return this.#stopWorker(reason, force)
  }

  /** Stops R by force, and saves the history. */
  async close(reason: string): Promise<void> {
    await this.stop(reason, true)
    await this.history.close()
  }

  #enqueue(request: Request<unknown>): void {
    if (request.state !== 'gated') return
    if (this.#tenure.closedBecause) throw notRunError(this.#tenure.closedBecause)
    this.#queue.add(request)
    this.#sendNext()
  }

  #sendNext(): void {
    const tenure = this.#tenure
    const { worker, closedBecause } = tenure
    if (tenure.state !== 'serving' || this.#running || worker.exit) return
    const request = this.#queue.first
    // An idle R doesn't keep Node running. If Node exits, the guard ends R.
    worker.keepProcessAlive(request !== undefined || closedBecause !== undefined)
    if (request) {
      this.#queue.remove(request)
      this.#running = request
      request.send(worker)
    } else if (closedBecause) {
      tenure.state = 'quitting'
      const { onText, keepRedraws } = this.#options
      const manner = this.#launch.mode ? 'direct' : 'typed'
      new Request(quit, null, { manner, onText, keepRedraws, keepsOutput: false }, this.#host).send(worker)
    }
  }

  #onEnd(request: Request<unknown>, ending: RequestEnding): Promise<void> | void {
    this.#running = undefined
    const recording = this.#recall.record(request, ending)
    // R's death may have arrived together with this reply, and then the next request must be refused and not sent.
    queueMicrotask(() => this.#sendNext())
    return recording
  }

  #startWorker(): Tenure {
    const worker = new Worker(this.#launch, this.#idleListener())
    const tenure: Tenure = { worker, state: 'starting' }
    const serve = () => {
      tenure.state = 'serving'
      this.#sendNext()
    }
    worker.ready.then(serve, () => {})
    void worker.exited.then((exit) => {
      clearTimeout(tenure.forcedExit)
      const cause = `${exit.cause} and its workspace is gone`
      tenure.state = 'exited'
      tenure.closedBecause = cause
      this.#queue.refuseAll(() => notRunError(cause))
      if (!tenure.isReplaced) this.#exited.resolve(exit)
    })
    return tenure
  }

  #idleListener(): IdleListener {
    return Object.assign(new CleanText(this.#options), {
      onHistory: (added: string[], wanted: number) => {
        this.#options.onHistoryLoaded?.(added)
        return this.#recall.exchange(added, wanted)
      },
    })
  }

  #stopWorker(reason: string, force: boolean): Promise<Exit> {
    const tenure = this.#tenure
    const { worker, state } = tenure
    if (state === 'exited' || tenure.forcedExit) return worker.exited
    tenure.closedBecause ??= reason
    if (force) this.#queue.refuseAll(() => notRunError(reason))
    this.#sendNext()
    if (!force) return worker.exited

    const kill = () => {
      this.wasKilled = true
      worker.kill()
    }
    tenure.forcedExit = setTimeout(kill, state === 'starting' ? 0 : FORCED_EXIT_MS)
    // With no request running, this reaches an idle callback that is in the way of the exit, but never `.Last`.
    this.#running?.cancel()
    if (!this.#running) worker.interrupt()
    return worker.exited
  }

  async #replaceWorker(): Promise<RIdentity> {
    if (this.#stoppedBecause) throw notRunError(this.#stoppedBecause)
    if (this.#tenure.state === 'exited') this.#exited = deferred()
    this.#tenure.isReplaced = true
    const exit = await this.#stopWorker('R is restarting', true)
    try {
      if (this.#stoppedBecause) throw notRunError(this.#stoppedBecause)
      this.#tenure = this.#startWorker()
    } catch (error) {
      this.#exited.resolve(exit)
      throw error
    }
    this.wasKilled = false
    this.startedAt = localTimestamp()
    return this.#tenure.worker.ready
  }
}
