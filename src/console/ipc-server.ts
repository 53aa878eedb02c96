import { setTimeout } from 'node:timers/promises'

import type { History } from '../history/history.js'
import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { IpcPolicy, SessionEntry } from '../protocol/results.js'
import type { Handlers } from '../server/dispatch.js'
import { Endpoint, type ServerOptions } from '../server/endpoint.js'
import { queryHistory } from '../server/history-method.js'
import { SessionStatus } from '../server/session-status.js'
import { workMethods } from '../server/work-methods.js'
import type { RHost } from '../session/r-host.js'
import type { Sharing } from './sharing.js'

const LAST_READ_MS = 250

interface Parts {
  host: RHost
  history: History
  sharing: Sharing
  warn(message: string): void
}

/** A console's server, which the person can start and stop. */
export class IpcServer {
  readonly #options: ServerOptions
  readonly #parts: Parts
  readonly #cwd = process.cwd()
  #endpoint: Endpoint | undefined

  constructor(options: ServerOptions, parts: Parts) {
    this.#options = options
    this.#parts = parts
  }

  get socketPath(): string | undefined {
    return this.#endpoint?.advertisement.entry.socket_path
  }

  get policy(): IpcPolicy {
    const mode = this.#parts.sharing.sendPolicy === 'allow' ? 'approval_not_required' : 'approval_required'
    return { silent: this.#options.policy.describe(), visible: { mode } }
  }

  start(r: Pick<SessionEntry, 'r_version' | 'r_home'>): void {
    const { history, warn } = this.#parts
    const entry = {
      ...r,
      cwd: this.#cwd,
      session_type: 'interactive',
      log_file: null,
      history_session_id: history.sessionId,
    } as const
    this.#endpoint ??= new Endpoint({ ...this.#options, warn }, entry, this.#handlers())
  }

  update(change: Partial<SessionEntry>): void {
    this.#endpoint?.advertisement.update({ ...change, history_session_id: this.#parts.history.sessionId })
  }

  stopRestoring(): void {
    this.#endpoint?.stopRestoring()
  }

  async stop(): Promise<void> {
    const endpoint = this.#endpoint
    this.#endpoint = undefined
    await endpoint?.close(setTimeout(LAST_READ_MS))
  }

  #handlers(): Handlers {
    const { host, history, sharing } = this.#parts
    const status = new SessionStatus()
    const refuse = (): never => {
      throw new ArfError('METHOD_NOT_FOUND', 'Only the person at the console can restart or end this session')
    }
    return {
      ...workMethods(sharing, this.#options, () => this.#endpoint?.advertisement.entry.started_at),
      user_input: async ({ code }, peer) => {
        await sharing.send(code, limits.defaultTimeoutMs, peer)
        return { accepted: true }
      },
      session: () => {
        if (!this.#endpoint) throw new ArfError('INTERNAL_ERROR', 'The server has been stopped')
        return status.describe(host.runtime, this.#endpoint.advertisement.entry, this.policy)
      },
      history: (params) => queryHistory(history, params),
      restart: refuse,
      shutdown: refuse,
    }
  }
}
