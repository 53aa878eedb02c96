import { setTimeout } from 'node:timers/promises'

import { deferred } from '../deferred.js'
import type { IpcPolicy, SessionEntry } from '../protocol/results.js'
import { statusNumber } from '../subprocess/supervision.js'
import type { Exit } from '../worker/listeners.js'
import type { Workspace } from '../workspace/workspace.js'
import type { Admission } from './admission.js'
import { Endpoint, type EndpointOptions } from './endpoint.js'
import { headlessAdmission } from './headless-admission.js'
import { describePolicy } from './methods.js'
import type { SessionOutput } from './session-output.js'

/** Once R is gone, how long slow readers get to take their replies and the session's output. */
const LAST_READ_MS = 10_000
const HURRIED_LAST_READ_MS = 250
const SHUTTING_DOWN = 'The session is shutting down'

export interface HeadlessOptions extends EndpointOptions {
  workspace: Workspace
  output: SessionOutput
  /** What is known of the session before R has started. */
  expected: Pick<SessionEntry, 'r_version' | 'r_home' | 'log_file'>
}

/** A headless session's lifetime, from its socket's first moment to its exit status. */
export class HeadlessServer {
  readonly policy: IpcPolicy
  readonly #options: HeadlessOptions
  readonly #endpoint: Endpoint
  readonly #hurry = deferred()
  #stopAsked = false

  constructor(options: HeadlessOptions) {
    const { workspace, output, policy, expected } = options
    const admission: Admission = {
      ...headlessAdmission(workspace, output),
      restart: async () => this.#endpoint.advertise(await workspace.restart()),
      shutdown: (force) => this.stop(force),
    }
    const context = { workspace, admission, policy }
    this.#options = options
    this.policy = describePolicy(context)
    this.#endpoint = new Endpoint(options, context, { cwd: process.cwd(), session_type: 'headless', ...expected })
  }

  /** Serves until R exits, and returns the status for arf to exit with. */
  async run(onReady: (session: SessionEntry) => void): Promise<number> {
    const { workspace, output } = this.#options
    const { history } = workspace
    try {
      const [r] = await Promise.all([workspace.ready, history.opened])
      this.#endpoint.advertise(r)
      if (r.error) this.#options.warn(`R's start-up printed an error: ${r.error}`)
      for (const lost of workspace.lost) this.#options.warn(`the image has lost ${lost}`)
      onReady(this.#endpoint.advertisement.entry)
      const exit = await workspace.exited
      // A script in a fork is accepted work too. A forced stop has interrupted it.
      if (this.#stopAsked) await workspace.forks.settled
      return this.#exitCode(exit)
    } catch (error) {
      if (!this.#stopAsked) throw error
      return 0
    } finally {
      const deadline = Promise.race([
        setTimeout(LAST_READ_MS),
        this.#hurry.promise.then(() => setTimeout(HURRIED_LAST_READ_MS)),
      ])
      await this.#endpoint.close(deadline)
      await Promise.all([workspace.close(SHUTTING_DOWN), Promise.race([output.flush(), deadline])])
    }
  }

  stop(force: boolean): void {
    this.#stopAsked = true
    this.#endpoint.stopRestoring()
    if (force) this.#hurry.resolve()
    void this.#options.workspace.stop(SHUTTING_DOWN, force)
  }

  #exitCode({ status, cause, wasKilled }: Exit): number {
    // A forced stop may have to kill R, and that is still the stop that was asked for.
    if (this.#stopAsked && wasKilled) return 0
    if (status?.code !== 0) this.#options.output.log(cause)
    return status ? statusNumber(status) : 1
  }
}
