import { deferred } from '../deferred.js'
import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { RLaunch } from '../worker/launch.js'
import type { Exit, IdleListener, RIdentity } from '../worker/listeners.js'
import type { Origin } from '../worker/process.js'
import type { TempFolder } from '../worker/temp-folder.js'
import { Worker } from '../worker/worker.js'
import type { Checkpoint, Source } from './checkpoints/checkpoint.js'
import type { Stage } from './checkpoints/stage.js'
import { finishFiles } from './operations/copying.js'
import type { Operation } from './operations/operation.js'
import { quit } from './operations/quit.js'
import type { TextOptions } from './output/clean-text.js'
import { Request, type RequestHost, type RequestOptions } from './request.js'

/** In a forced stop, how long R gets to obey the interrupt and run `.Last`, before the guard ends it. */
const FORCED_EXIT_MS = 3000
/** How long an R that is being replaced gets to finish its files. */
const FINISHING_MS = 1000

/** What a workspace starts with. With no source it is empty. */
export interface Beginning {
  source?: Source
  folder?: TempFolder
  seed?: number
}

export interface SuccessionOptions {
  host: RequestHost
  textOptions: TextOptions
  idleListener(): IdleListener
  /** R has become ready, or has exited. */
  onChange(): void
  onRenewal(): string
}

/** The workers that a workspace has, one after another: starting each, putting one in another's place, and ending them. */
export class Succession implements Stage {
  worker: Worker
  launch: RLaunch
  ready: Promise<RIdentity>
  state: 'starting' | 'serving' | 'quitting' | 'exited' = 'starting'
  /** Why new requests are refused. */
  closedBecause: string | undefined
  lostAtStart: string[] = []
  wasKilled = false
  /** The request that steps are being taken for, so that stopping it stops them. */
  onBehalfOf: Request<unknown> | undefined
  readonly #options: SuccessionOptions
  #exited = deferred<Exit>()
  #forcedExit: NodeJS.Timeout | undefined
  /** A worker that is being set up, to take the current one's place. */
  #successor: Worker | undefined

  constructor(launch: RLaunch, beginning: Beginning, options: SuccessionOptions) {
    this.launch = launch
    this.#options = options
    this.worker = this.#startWorker(beginning.source?.origin(beginning.folder) ?? { launch })
    this.ready = this.#getReady(beginning)
  }

  get exited(): Promise<Exit> {
    return this.#exited.promise
  }

  /** False while R is starting or has been told to go. */
  get mayBeReplaced(): boolean {
    return this.state === 'serving' && !this.#forcedExit
  }

  step<Params, Value>(
    operation: Operation<Params, Value>,
    params: Params,
    options: RequestOptions = {},
    worker = this.worker,
  ): Request<Value> {
    // A step is not traceless, since that would show in the copy: `options(error)` would be missing there.
    const step = new Request(operation, params, { manner: 'captured', keepsOutput: false, ...options }, this.#stepHost)
    if (this.onBehalfOf) this.onBehalfOf.delegate = step
    void step.start(worker).then(() => step.conclude())
    return step
  }

  async goBack(checkpoint: Checkpoint): Promise<string[]> {
    const old = this.worker
    let successor: Worker | undefined
    let lost: string[]
    try {
      if (this.#forcedExit) throw new Error(this.closedBecause)
      this.#successor = successor = this.#startWorker(checkpoint.origin(undefined))
      // An image takes as long as its size needs, but a fork that hasn't woken by then never will.
      const timeoutMs = checkpoint.kind === 'fork' ? limits.wakeMs : undefined
      lost = await this.step(checkpoint.setUp, {}, { timeoutMs }, successor).value
    } catch (error) {
      successor?.kill()
      await successor?.exited
      throw new ArfError(
        'NO_CHECKPOINT',
        `The workspace could not go back, and is as it was: ${(error as Error).message}`,
      )
    } finally {
      this.#successor = undefined
    }

    this.worker = successor
    if (this.state === 'exited') {
      this.state = 'serving'
      this.closedBecause = undefined
      this.#exited = deferred()
    }
    if (!old.exit && !old.isBusy)
      await this.step(finishFiles, null, { timeoutMs: FINISHING_MS }, old).result.catch(() => {})
    old.kill()
    await old.exited
    return lost
  }

  renew(): string {
    return this.#options.onRenewal()
  }

  /** Has R leave by its normal exit. */
  quit(): void {
    const { onText, keepRedraws } = this.#options.textOptions
    this.state = 'quitting'
    this.step(quit, null, { manner: this.launch.mode ? 'direct' : 'typed', onText, keepRedraws })
  }

  /** Refuses new requests. With `force`, an R that hasn't left soon is killed. */
  close(reason: string, force: boolean): Promise<Exit> {
    this.closedBecause ??= reason
    const kill = () => {
      this.wasKilled = true
      this.#successor?.kill()
      this.worker.kill()
    }
    if (force && this.state !== 'exited')
      this.#forcedExit ??= setTimeout(kill, this.state === 'starting' ? 0 : FORCED_EXIT_MS)
    return this.exited
  }

  /** For an R that has exited and was not replaced. */
  async end(reason: string, cleanup: Promise<void>): Promise<void> {
    const exited = this.#exited
    clearTimeout(this.#forcedExit)
    this.#forcedExit = undefined
    this.state = 'exited'
    this.closedBecause = reason
    const [exit] = await Promise.all([this.worker.exited, cleanup])
    // The requests that R had, or that were waiting for it, hear first.
    setImmediate(() => exited.resolve(exit))
  }

  /** Call once R has exited. */
  startAfresh(launch: RLaunch): void {
    this.worker = this.#startWorker({ launch })
    this.launch = launch
    this.state = 'starting'
    this.closedBecause = undefined
    this.wasKilled = false
    this.#exited = deferred()
    this.ready = this.#getReady({})
  }

  get #stepHost(): RequestHost {
    return { ...this.#options.host, killToRecover: () => false }
  }

  #startWorker(origin: Origin): Worker {
    const worker = new Worker(origin, this.#options.idleListener())
    worker.onFree = () => this.#options.onChange()
    return worker
  }

  #getReady({ source, seed }: Beginning): Promise<RIdentity> {
    const { worker } = this
    const takeUp = () => source && this.step(source.setUp, { seed }).value
    const setUp = source?.isSound ? source.isSound.then(takeUp) : takeUp()
    const ready = Promise.all([worker.ready, setUp]).then(
      ([r, lost = []]) => {
        this.lostAtStart = lost
        if (this.state === 'starting') this.state = 'serving'
        this.#options.onChange()
        return r
      },
      (error: ArfError) => {
        worker.kill()
        throw error.code === 'STARTUP_FAILED'
          ? error
          : new ArfError('STARTUP_FAILED', `R could not take up the workspace: ${error.message}`)
      },
    )
    // A caller that stops the workspace at once never asks how its start went.
    ready.catch(() => {})
    return ready
  }
}
