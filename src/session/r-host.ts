import { deferred } from '../deferred.js'
import type { ExitStatus } from '../subprocess/supervision.js'
import { notRunError } from './failures.js'
import type { RLaunch } from './launch.js'
import { Runtime } from './runtime.js'
import type { RIdentity, SessionListener } from './worker.js'

/** An R that can be replaced by a fresh one, though only ever on request. */
export class RHost {
  #launch: RLaunch
  readonly #idleListener: SessionListener
  readonly #exited = deferred<ExitStatus | null>()
  #runtime: Runtime
  #restarting: Promise<RIdentity> | undefined
  #replacing = false
  #stoppedBecause: string | undefined

  constructor(launch: RLaunch, idleListener: SessionListener) {
    this.#launch = launch
    this.#idleListener = idleListener
    this.#runtime = this.#start()
  }

  get runtime(): Runtime {
    return this.#runtime
  }

  get isRestarting(): boolean {
    return this.#restarting !== undefined
  }

  /** Settles when the first R is ready or, if it is restarted before that, its replacement. */
  get ready(): Promise<RIdentity> {
    return this.#runtime.ready.catch((error: unknown) => (this.#replacing ? this.restart() : Promise.reject(error)))
  }

  /** Settles when R first exits for any reason but a restart. */
  get exited(): Promise<ExitStatus | null> {
    return this.#exited.promise
  }

  /** Interrupts the running task and refuses the queued ones, which were meant for the old workspace. */
  restart(launch = this.#launch): Promise<RIdentity> {
    this.#launch = launch
    return (this.#restarting ??= this.#replace().finally(() => (this.#restarting = undefined)))
  }

  stop(reason: string, force: boolean): Promise<ExitStatus | null> {
    this.#stoppedBecause = reason
    return force ? this.#runtime.stopNow(reason) : this.#runtime.stop(reason)
  }

  async #replace(): Promise<RIdentity> {
    if (this.#stoppedBecause) throw notRunError(this.#stoppedBecause)
    this.#replacing = true
    const status = await this.#runtime.stopNow('R is restarting')
    this.#replacing = false
    try {
      if (this.#stoppedBecause) throw notRunError(this.#stoppedBecause)
      this.#runtime = this.#start()
    } catch (error) {
      this.#exited.resolve(status)
      throw error
    }
    return this.#runtime.ready
  }

  #start(): Runtime {
    const runtime = new Runtime(this.#launch, this.#idleListener)
    void runtime.exited.then((status) => this.#replacing || this.#exited.resolve(status))
    return runtime
  }
}
