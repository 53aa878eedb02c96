import { setTimeout } from 'node:timers/promises'

import { localTimestamp } from '../discovery/advertisement.js'
import type { History } from '../history/history.js'
import type { IpcPolicy, SessionEntry } from '../protocol/results.js'
import { describeExit } from '../session/failures.js'
import type { RHost } from '../session/r-host.js'
import { deferred } from '../deferred.js'
import { type ExitStatus, statusNumber } from '../subprocess/supervision.js'
import type { Handlers } from './dispatch.js'
import { Endpoint, type EndpointOptions } from './endpoint.js'
import { HeadlessVenue } from './headless-venue.js'
import { queryHistory } from './history-method.js'
import type { SessionOutput } from './session-output.js'
import { SessionStatus } from './session-status.js'
import { workMethods } from './work-methods.js'

/** Once R is gone, how long slow readers get to take their replies and the session's output. */
const LAST_READ_MS = 10_000
const HURRIED_LAST_READ_MS = 250
const SHUTTING_DOWN = 'The session is shutting down'

export interface HeadlessOptions extends EndpointOptions {
  host: RHost
  history: History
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
    const { r_version, r_home, log_file } = options.expected
    this.#options = options
    this.policy = { silent: options.policy.describe(), visible: { mode: 'approval_not_required' } }
    const entry = {
      r_version,
      r_home,
      cwd: process.cwd(),
      session_type: 'headless' as const,
      log_file,
      history_session_id: options.history.sessionId,
    }
    this.#endpoint = new Endpoint(options, entry, this.#handlers())
  }

  /** Serves until R exits, and returns the status for arf to exit with. */
  async run(onReady: (session: SessionEntry) => void): Promise<number> {
    const { host, history, output } = this.#options
    const { advertisement } = this.#endpoint
    try {
      const [r] = await Promise.all([host.ready, history.opened])
      advertisement.update({ r_version: r.version, r_home: r.home, history_session_id: history.sessionId })
      if (r.error) this.#options.warn(`R's start-up printed an error: ${r.error}`)
      onReady(advertisement.entry)
      return this.#exitCode(await host.exited)
    } catch (error) {
      if (!this.#stopAsked) throw error
      return 0
    } finally {
      const deadline = Promise.race([
        setTimeout(LAST_READ_MS),
        this.#hurry.promise.then(() => setTimeout(HURRIED_LAST_READ_MS)),
      ])
      await this.#endpoint.close(deadline)
      await Promise.all([history.close(), Promise.race([output.flush(), deadline])])
    }
  }

  stop(force: boolean): void {
    this.#stopAsked = true
    this.#endpoint.stopRestoring()
    if (force) this.#hurry.resolve()
    void this.#options.host.stop(SHUTTING_DOWN, force)
  }

  #handlers(): Handlers {
    const { host, history, output } = this.#options
    const venue = new HeadlessVenue(host, history, output)
    const status = new SessionStatus()
    return {
      ...workMethods(venue, this.#options, () =>
        host.isRestarting ? undefined : this.#endpoint.advertisement.entry.started_at,
      ),
      user_input: async ({ code }) => ({ accepted: await venue.send(code) }),
      session: () => status.describe(host.runtime, this.#endpoint.advertisement.entry, this.policy),
      history: (params) => queryHistory(history, params),
      restart: async () => {
        const { version } = await host.restart()
        const started_at = localTimestamp()
        this.#endpoint.advertisement.update({ started_at, r_version: version })
        return { accepted: true, started_at }
      },
      shutdown: ({ force }) => {
        this.stop(force === true)
        return { accepted: true }
      },
    }
  }

  #exitCode(status: ExitStatus | null): number {
    const { host, output } = this.#options
    // A forced stop may have to kill R, and that is still the stop that was asked for.
    if (this.#stopAsked && host.runtime.wasKilled) return 0
    if (status?.code !== 0) output.log(describeExit(status))
    return status ? statusNumber(status) : 1
  }
}
