import { createLog, ignoring, mayGoUnawaited } from '../debug.js'
import { type Deferred, deferred } from '../deferred.js'
import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { RLaunch } from '../worker/launch.js'
import type { Exit } from '../worker/listeners.js'
import type { RIdentity } from '../worker/messages.js'
import type { Origin } from '../worker/process.js'
import type { TempFolder } from '../worker/temp-folder.js'
import type { Worker } from '../worker/worker.js'
import type { Checkpoint, Source } from './checkpoints/checkpoint.js'
import type { Loss } from './effect.js'
import { notRunError } from './failures.js'
import { Lineage } from './lineage/lineage.js'
import type { TextOptions } from './output/clean-text.js'
import { callHelper, callWorker } from './worker-call.js'

const log = createLog('lifecycle')

/** In a forced stop, how long R gets to obey the interrupt and run `.Last`, before the guard ends it. */
const FORCED_EXIT_MS = 3000
const UNFINISHED = `the end of a file or pipe that the replaced R was writing, which did not close within ${limits.finishingMs / 1000} s`

/** What a workspace starts with. With no source the workspace is empty. */
export interface InitialState {
  source?: Source
  folder?: TempFolder
  seed?: number
}

export interface LifecycleOptions {
  startWorker(origin: Origin): Worker
  /** Where the text of R's exit goes. */
  text: TextOptions
  /** `availability` may have changed. */
  onChange(): void
  /** R is about to be told to quit. A promise has the worker until it resolves. */
  beforeQuit(): Promise<unknown> | undefined
  /** A fresh R is starting in place of the old one. */
  onRestart(): void
}

/** A request for the worker to go. With a `killTimer` the shutdown is forced, and otherwise accepted work is finished first. */
type Shutdown = { cause: string; killTimer?: NodeJS.Timeout } & (
  { workspace: 'gone' } | { workspace: 'replaced'; launch: RLaunch }
)

/** docs/architecture.md has a diagram of these states. */
type State = { worker: Worker } & (
  | { name: 'starting' | 'serving'; shutdown?: Shutdown }
  | { name: 'replacing'; successor: Worker; shutdown?: Shutdown }
  | { name: 'quitting'; shutdown: Shutdown }
  | { name: 'exited'; exit: Exit; cleanup: Promise<unknown>; isUndoable: boolean; shutdown?: Shutdown }
)

/**
 * What the scheduler may do next.
 * - `free`: send any request.
 * - `replaceable`: R has exited or is stuck, so only a request that replaces the worker can run.
 * - `died`: R has exited, and the exit has not been handled. Either go back to a checkpoint or call `end`.
 * - `wait`: nothing.
 */
export type Availability = 'free' | 'replaceable' | 'died' | 'wait'

/** The workers that a workspace has, one after another. */
export class WorkerLifecycle {
  /** What did not survive in the checkpoint or image that the worker started from. */
  lostAtStart: string[] = []
  /** What made the current worker's workspace. A worker that takes its place brings its own. */
  lineage = Lineage.empty
  readonly #options: LifecycleOptions
  #state: State
  #ready = deferReady()
  #exited = deferred<Exit>()

  constructor(launch: RLaunch, initial: InitialState, options: LifecycleOptions) {
    this.#options = options
    this.#state = {
      name: 'starting',
      worker: options.startWorker(initial.source?.origin(initial.folder) ?? { launch }),
    }
    void this.#start(initial)
  }

  get state(): State['name'] {
    return this.#state.name
  }

  get worker(): Worker {
    return this.#state.worker
  }

  /** Settles when R is ready or, if it is restarted before that, when its replacement is. */
  get ready(): Promise<RIdentity> {
    return this.#ready.promise
  }

  /** Resolves when R has gone and was not replaced, once its children are gone and every request has its answer. */
  get exited(): Promise<Exit> {
    return this.#exited.promise
  }

  get availability(): Availability {
    const { name, worker } = this.#state
    if (name === 'exited') return 'replaceable'
    if (name !== 'replacing' && worker.exit) return 'died'
    return name !== 'serving' ? 'wait' : worker.isBusy ? 'replaceable' : 'free'
  }

  get isShuttingDown(): boolean {
    return this.#state.shutdown !== undefined
  }

  /** Set once the workspace is past saving: R has exited for good, or is being stopped by force. */
  get loss(): Loss | undefined {
    const state = this.#state
    if (state.shutdown?.killTimer) return state.shutdown
    return state.name === 'exited'
      ? { workspace: 'gone', cause: state.exit.cause, isUndoable: state.isUndoable }
      : undefined
  }

  /** Set once new requests are refused. A request that replaces the worker can bring back an R that has exited. */
  refusal(replacesWorker: boolean): ArfError | undefined {
    const loss = this.#state.shutdown ?? (replacesWorker ? undefined : this.loss)
    return loss && notRunError(loss.cause, loss)
  }

  /** Call when no request is running or waiting. */
  onIdle(): void {
    const { worker, shutdown } = this.#state
    // An idle R doesn't keep Node running. If Node exits, the guard ends R.
    worker.keepProcessAlive(shutdown !== undefined)
    if (!shutdown) return
    this.#enter({ name: 'quitting', worker, shutdown })
    const { onText, keepRedraws } = this.#options.text
    // R leaves as it does for `quit()`, so that `.Last` and finalizers run.
    const evalMode = worker.launch.mode ? 'direct' : 'typed'
    const quit = () => void callWorker(worker, { operation: 'quit', text: '' }, { evalMode, onText, keepRedraws })
    const lastWork = this.#options.beforeQuit()
    if (lastWork) void lastWork.then(quit)
    else quit()
  }

  /** Interrupts whatever R was last sent. A worker that is being set up to replace the current one is simply killed. */
  interrupt(): void {
    if (this.#state.name === 'replacing') this.#state.successor.kill('It was interrupted')
    else this.worker.interrupt()
  }

  /** Puts a copy of the checkpoint in the worker's place, and returns what was lost. After a failure, nothing has changed. */
  async goBack(checkpoint: Checkpoint): Promise<string[]> {
    const before = this.#state
    const { worker } = before
    if (before.shutdown?.killTimer) throw new Error(before.shutdown.cause)
    const successor = this.#options.startWorker(checkpoint.origin(undefined))
    if (this.#exited.isSettled) this.#exited = deferred()
    this.#enter({ name: 'replacing', worker, successor, shutdown: before.shutdown })
    let lost: string[]
    try {
      lost = await wake(checkpoint, successor)
    } catch (error) {
      successor.kill()
      await successor.exited
      this.#enter({ ...before, shutdown: this.#state.shutdown } as State)
      if (before.name === 'exited') void this.#followShutdown()
      throw error
    }

    this.lineage = checkpoint.lineage
    this.#enter({ name: 'serving', worker: successor, shutdown: this.#state.shutdown })
    return [...lost, ...(await retire(worker))]
  }

  /** Wakes a copy of the checkpoint beside the worker, for as long as `use` takes. */
  async withCopy<Value>(checkpoint: Checkpoint, use: (copy: Worker) => Promise<Value>): Promise<Value> {
    const folder = checkpoint.folder.branch()
    const release = folder.retain()
    let copy: Worker | undefined
    try {
      copy = this.#options.startWorker(checkpoint.origin(folder))
      await wake(checkpoint, copy)
      return await use(copy)
    } finally {
      copy?.kill()
      await copy?.exited
      await release()
    }
  }

  /** Refuses new requests, and has R leave when it is idle. With `force`, an R that hasn't left soon is killed. */
  stop(cause: string, force: boolean): Promise<Exit> {
    const { shutdown } = this.#state
    if (shutdown?.workspace === 'replaced') this.#ready.reject(notRunError(cause, { workspace: 'gone', cause }))
    this.#shutDown(shutdown?.workspace === 'gone' ? shutdown : { workspace: 'gone', cause }, force)
    return this.exited
  }

  /** Call while R is doing its last work. If it is being stopped by force, it gets its full time again. */
  postponeKill(): void {
    this.#state.shutdown?.killTimer?.refresh()
  }

  /** Stops R by force, and then starts a fresh one. */
  restart(launch: RLaunch): Promise<RIdentity> {
    const { shutdown } = this.#state
    if (shutdown?.workspace === 'gone') return Promise.reject(notRunError(shutdown.cause, shutdown))
    if (this.#ready.isSettled) this.#ready = deferReady()
    if (this.#exited.isSettled) this.#exited = deferred()
    this.#shutDown({ workspace: 'replaced', cause: 'R is restarting', launch }, true)
    return this.ready
  }

  /** Call when R has died and no checkpoint has taken its place. `cleanup` settles once all that R held is gone. */
  end(exit: Exit, cleanup: Promise<unknown>, isUndoable: boolean): Loss {
    const { worker, shutdown } = this.#state
    this.#enter({ name: 'exited', worker, exit, cleanup, isUndoable, shutdown })
    void this.#followShutdown()
    return this.loss as Loss
  }

  #shutDown(wanted: Shutdown, force: boolean): void {
    const state = this.#state
    const kill = () => {
      if (this.#state.name === 'replacing') this.#state.successor.kill()
      this.worker.kill()
    }
    const killTimer =
      state.shutdown?.killTimer ??
      (force ? setTimeout(kill, state.name === 'starting' ? 0 : FORCED_EXIT_MS) : undefined)
    this.#enter({ ...state, shutdown: { ...wanted, killTimer } })
    if (state.name === 'exited') void this.#followShutdown()
  }

  /** For a worker that has exited: starts the next if a restart was asked for, and otherwise reports the exit. */
  async #followShutdown(): Promise<void> {
    if (this.#state.name === 'exited') await this.#state.cleanup.catch(ignoring('cleaning up after R'))
    const state = this.#state
    if (state.name !== 'exited') return
    const { shutdown, exit } = state
    clearTimeout(shutdown?.killTimer)
    if (shutdown?.workspace === 'replaced') {
      try {
        this.#enter({ name: 'starting', worker: this.#options.startWorker({ launch: shutdown.launch }) })
        this.#options.onRestart()
        return void this.#start({})
      } catch (error) {
        this.#enter({ ...state, shutdown: undefined })
        this.#ready.reject(error)
      }
    }
    // The requests that R had, or that were waiting for it, are answered first.
    setImmediate(() => this.#state.name === 'exited' && this.#exited.resolve(exit))
  }

  async #start({ source, seed }: InitialState): Promise<void> {
    const { worker } = this
    this.lineage = source?.lineage ?? Lineage.empty
    if (seed !== undefined) this.lineage = this.lineage.add({ kind: 'seed', seed })
    // Whoever waits for an R that is being restarted is answered when the new R is ready.
    const isWanted = () => this.worker === worker && this.#state.shutdown?.workspace !== 'replaced'
    try {
      const [r, lost = []] = await Promise.all([worker.ready, source?.setUp(worker, seed)])
      this.lostAtStart = lost
      if (this.#state.name === 'starting') this.#enter({ ...this.#state, name: 'serving' })
      if (isWanted()) this.#ready.resolve(r)
      this.#options.onChange()
    } catch (error) {
      const { code, message } = error as ArfError
      const cause = code === 'STARTUP_FAILED' ? message : `R could not take up the workspace: ${message}`
      worker.kill()
      if (isWanted()) this.#ready.reject(new ArfError('STARTUP_FAILED', cause))
    }
  }

  #enter(state: State): void {
    log('%s (R is process %s)%s', state.name, state.worker.pid, state.shutdown ? `: ${state.shutdown.cause}` : '')
    this.#state = state
  }
}

/** A caller that stops the workspace at once never asks how its start went. */
function deferReady(): Deferred<RIdentity> {
  const ready = deferred<RIdentity>()
  void mayGoUnawaited(ready.promise, 'starting R')
  return ready
}

/** Has a new worker take up the checkpoint, and returns what was lost. */
function wake(checkpoint: Checkpoint, copy: Worker): Promise<string[]> {
  // An image takes as long as its size needs, but a fork that hasn't woken by then never will.
  const onLate = () => {
    // The copy's answer may have been waiting while Node was busy.
    copy.catchUp()
    if (copy.isBusy) copy.kill('The checkpoint did not wake')
  }
  const wakeTimer = checkpoint.kind === 'fork' ? setTimeout(onLate, limits.wakeMs) : undefined
  return checkpoint.setUp(copy).finally(() => clearTimeout(wakeTimer))
}

/** Ends a worker that has been replaced, having let it close the files that it was writing. Returns what was lost. */
async function retire(worker: Worker): Promise<string[]> {
  const lost: string[] = []
  if (!worker.exit && !worker.isBusy) {
    // R says when it has finished. The limit is only for a pipe whose program doesn't end with its input.
    const onLate = () => {
      worker.catchUp()
      if (worker.isBusy) lost.push(UNFINISHED)
      worker.kill()
    }
    const timer = setTimeout(onLate, limits.finishingMs)
    await callHelper(worker, 'finish_files').catch(ignoring('finishing the files of a replaced R'))
    clearTimeout(timer)
  }
  worker.kill()
  await worker.exited
  return lost
}
