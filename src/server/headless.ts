import { constants } from 'node:os'

import { Advertisement, localTimestamp } from '../discovery/advertisement.js'
import { defaultSocketPath, removeDefaultSocket } from '../discovery/socket-path.js'
import type { SilentPolicy } from '../policy/policy.js'
import type { IpcPolicy, SessionEntry } from '../protocol/results.js'
import { describeExit } from '../session/failures.js'
import type { RLaunch } from '../session/launch.js'
import { Runtime } from '../session/runtime.js'
import { deferred } from '../subprocess/deferred.js'
import type { ExitStatus } from '../subprocess/supervision.js'
import { CodeRunner } from './code-runner.js'
import type { Handlers } from './dispatch.js'
import { Listener } from './listener.js'
import type { SessionOutput } from './session-output.js'
import { SessionStatus } from './session-status.js'

/** Once R is gone, how long slow readers get to take their replies and the session's output. */
const LAST_READ_MS = 10_000
const HURRIED_LAST_READ_MS = 250
const SHUTTING_DOWN = 'The session is shutting down'

export interface HeadlessOptions {
  launch: RLaunch
  policy: SilentPolicy
  requestBytes: number
  outputBytes: number
  output: SessionOutput
  onReady(session: SessionEntry, policy: IpcPolicy): void
}

/** A headless session's lifetime: R, the socket and the files, from start to exit. */
export class HeadlessServer {
  readonly #options: HeadlessOptions
  readonly #runtime: Runtime
  readonly #policy: IpcPolicy
  readonly #hurry = deferred()
  #stopAsked = false

  constructor(options: HeadlessOptions) {
    this.#options = options
    this.#runtime = new Runtime(options.launch, options.output)
    this.#policy = { silent: options.policy.describe(), visible: { mode: 'approval_not_required' } }
  }

  /** Serves until R exits, and returns the status for arf to exit with. */
  async run(): Promise<number> {
    const { output, launch, requestBytes, onReady } = this.#options
    const cleanups: (() => Promise<unknown> | void)[] = [() => Promise.race([output.flush(), this.#lastReadDeadline()])]
    try {
      const socketPath = defaultSocketPath()
      cleanups.push(() => removeDefaultSocket(socketPath, process.pid))
      const listener = new Listener(
        socketPath,
        this.#handlers(() => advertisement),
        requestBytes,
      )
      cleanups.push(() => listener.close(this.#lastReadDeadline()))

      const advertisement: Advertisement = new Advertisement(
        {
          pid: process.pid,
          r_version: null,
          r_home: launch.home,
          socket_path: socketPath,
          cwd: process.cwd(),
          started_at: localTimestamp(),
          session_type: 'headless',
          log_file: null,
          history_session_id: null,
        },
        (message) => output.log(`Warning: ${message}`),
      )
      cleanups.push(() => advertisement.remove())

      const r = await this.#runtime.ready
      advertisement.update({ r_version: r.version, r_home: r.home })
      onReady(advertisement.entry, this.#policy)
      return this.#exitCode(await this.#runtime.exited)
    } catch (error) {
      await this.#runtime.stopNow(SHUTTING_DOWN)
      if (this.#stopAsked) return 0
      throw error
    } finally {
      for (const cleanup of cleanups.reverse()) await cleanup()
    }
  }

  stop(force: boolean): void {
    this.#stopAsked = true
    if (force) this.#hurry.resolve()
    void (force ? this.#runtime.stopNow(SHUTTING_DOWN) : this.#runtime.stop(SHUTTING_DOWN))
  }

  #handlers(advertisement: () => Advertisement): Handlers {
    const { policy, outputBytes, output } = this.#options
    const runner = new CodeRunner({ policy, outputBytes, screen: output })
    const status = new SessionStatus()
    return {
      evaluate: (params, peer) => runner.evaluate(this.#runtime, params, peer),
      user_input: async ({ code }) => ({ accepted: await runner.send(this.#runtime, code) }),
      session: () => status.describe(this.#runtime, advertisement().entry, this.#policy),
      interrupt: () => ({ interrupted: this.#runtime.interrupt() }),
      shutdown: ({ force }) => {
        this.stop(force === true)
        return { accepted: true }
      },
    }
  }

  #exitCode(status: ExitStatus | null): number {
    // A forced stop may have to kill R, and that is still the stop that was asked for.
    if (this.#runtime.wasKilled) return 0
    if (status?.code !== 0) this.#options.output.log(describeExit(status))
    return status?.code ?? (status?.signal ? 128 + (constants.signals[status.signal] ?? 0) : 1)
  }

  #lastReadDeadline(): Promise<unknown> {
    const after = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms))
    return Promise.race([after(LAST_READ_MS), this.#hurry.promise.then(() => after(HURRIED_LAST_READ_MS))])
  }
}
