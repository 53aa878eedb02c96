import { setTimeout } from 'node:timers/promises'

import type { IpcPolicy, SessionEntry } from '../protocol/results.js'
import { Endpoint, type EndpointOptions } from '../server/endpoint.js'
import { describePolicy } from '../server/methods.js'
import type { MethodContext } from '../server/operation-method.js'
import type { RIdentity } from '../worker/messages.js'

/** How long clients get to read their replies when the server stops. */
const LAST_READ_MS = 250

/** A console's server, which the person can start and stop. */
export class IpcServer {
  readonly #options: EndpointOptions
  readonly #context: MethodContext
  readonly #cwd = process.cwd()
  #endpoint: Endpoint | undefined

  constructor(options: EndpointOptions, context: MethodContext) {
    this.#options = options
    this.#context = context
  }

  get socketPath(): string | undefined {
    return this.#endpoint?.advertisement.entry.socket_path
  }

  get policy(): IpcPolicy {
    return describePolicy(this.#context)
  }

  start(r: Pick<SessionEntry, 'r_version' | 'r_home'>): void {
    const entry = { ...r, cwd: this.#cwd, session_type: 'interactive', log_file: null } as const
    this.#endpoint ??= new Endpoint(this.#options, this.#context, entry)
  }

  advertise(r: RIdentity): void {
    this.#endpoint?.advertise(r)
  }

  stopRestoring(): void {
    this.#endpoint?.stopRestoring()
  }

  async stop(): Promise<void> {
    const endpoint = this.#endpoint
    this.#endpoint = undefined
    await endpoint?.close(setTimeout(LAST_READ_MS))
  }
}
