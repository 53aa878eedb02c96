import { resolve } from 'node:path'

import { type Address, findAddress } from '../client/address.js'
import { exchange } from '../client/exchange.js'
import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { SandboxStatus, SessionResult, Transcript } from '../protocol/results.js'
import { fromWirePlot } from '../protocol/wire-details.js'
import type { PublicOperation } from '../workspace/operations/operation.js'
import { plotStyle } from '../workspace/plot-style.js'
import type { RequestOptions } from '../workspace/request-options.js'
import type { TranscriptQuery } from '../workspace/transcript/log.js'
import type { WorkspaceHandle } from './api-request.js'
import { assertOptions } from './options.js'
import { type Destination, RemoteRequest } from './remote-request.js'
import { Session } from './session.js'
import type { PlotOptions } from './types.js'

export interface ConnectOptions {
  /** With neither `pid` nor `socket`, the only running session is chosen. */
  pid?: number
  socket?: string
  /** The default for every `eval`. */
  visible?: boolean
  plot?: PlotOptions
  /** What the session calls this client, in its questions, its history and its transcript. */
  name?: string
  /** At a console, wait while the person is typing, in place of failing with `USER_IS_TYPING`. */
  waitForBlankLine?: boolean
}

/** Attaches to a running arf, and obeys its policy. */
export async function connect(options: ConnectOptions = {}): Promise<Session> {
  assertOptions('connect', options)
  const { pid, socket, visible, plot, name, waitForBlankLine } = options
  plotStyle(plot)
  if (pid !== undefined && socket !== undefined) throw new ArfError('INVALID_PARAMS', 'Give pid or socket, not both')
  const path = socket === undefined ? await findAddress(pid) : resolve(socket)
  const session = await exchange(path, 'session', {}, { waitMs: limits.quickReplyMs })
  const client = { client: name, wait_for_blank_line: waitForBlankLine }
  return new Session(new RemoteWorkspace(path, session, client), { visible, plot })
}

class RemoteWorkspace implements WorkspaceHandle {
  readonly pid: number
  readonly sandbox: SandboxStatus | undefined
  readonly #address: string | Address
  readonly #client: Destination['client']
  /**
   * Each request has a connection of its own, so to keep the order a request waits until the previous request has been
   * accepted.
   */
  #lastAccepted: Promise<unknown> = Promise.resolve()
  /** The start time of the R that the caller knows of. The server refuses a call if R has been restarted since. */
  #known: { startedAt: string }
  #interruptible: Promise<unknown> = Promise.resolve()
  /** How many requests that may change `#known` are unfinished. Later requests are held until these finish. */
  #held = 0
  readonly #unfinished = new Set<Promise<unknown>>()
  readonly #branches = new Map<string, RemoteWorkspace>()

  readonly branches: WorkspaceHandle['branches'] = {
    open: async (name) => {
      await this.#lastAccepted
      const params = { name, if_started_at: this.#known.startedAt }
      const opening = exchange(this.#address, 'branch', params, { waitMs: limits.defaultTimeoutMs })
      opening.catch((error: unknown) => this.#noteChange(error))
      const { started_at, ...opened } = await opening
      const session = { pid: this.pid, sandbox: this.sandbox, started_at }
      this.#branches.set(name, new RemoteWorkspace(this.#address, session, { ...this.#client, branch: name }))
      return opened
    },
    get: (name) => ({ workspace: this.#branches.get(name) as RemoteWorkspace }),
    end: async (name) => {
      this.#branches.delete(name)
      return (await exchange(this.#address, 'end_branch', { name }, { waitMs: limits.quickReplyMs })).ended
    },
  }

  constructor(
    path: string | Address,
    { pid, started_at, sandbox }: Pick<SessionResult, 'pid' | 'started_at' | 'sandbox'>,
    client: Destination['client'],
  ) {
    this.#client = client
    this.#known = { startedAt: started_at }
    this.sandbox = sandbox
    this.#address = path
    this.pid = pid
  }

  run<Params, Value>(
    operation: PublicOperation<Params, Value>,
    params: Params,
    options: RequestOptions,
  ): RemoteRequest<Value> {
    plotStyle(options.details)
    const destination = { address: this.#address, client: this.#client, known: this.#known, turn: this.#lastAccepted }
    const request = new RemoteRequest(destination, operation, params, options)
    const finished: Promise<unknown> = request.result
      .then(({ details, value }) => {
        // The caller asked for this change, so the calls that it has already made are meant for the outcome.
        const startedAt = operation.replacesWorker ? (value as { started_at: string }).started_at : details.started_at
        if (startedAt) destination.known.startedAt = startedAt
      })
      .catch((error: unknown) => this.#noteChange(error))
      .then(() => this.#unfinished.delete(finished))
    this.#unfinished.add(finished)
    const mayGoBack = operation.replacesWorker || options.isAtomic
    const accepted = Promise.race([request.accepted, finished])
    // A request that was dropped while it was held must not let the next overtake those before it.
    this.#lastAccepted = (mayGoBack ? finished : accepted).then(() => destination.turn)
    // Calls queued behind a possible rollback are held here, and an interrupt must not wait for them.
    if (this.#held === 0) this.#interruptible = accepted.then(() => destination.turn)
    if (mayGoBack) {
      this.#held++
      void finished.then(() => this.#held--)
    }
    return request
  }

  async readTranscript(query: TranscriptQuery): Promise<Transcript> {
    const { entries, ...rest } = await exchange(
      this.#address,
      'transcript',
      { ...query, branch: this.#client.branch },
      { waitMs: limits.defaultTimeoutMs },
    )
    return { entries: entries.map((entry) => ({ ...entry, plots: entry.plots.map(fromWirePlot) })), ...rest }
  }

  async releaseCheckpoint(checkpoint: string): Promise<void> {
    await this.#lastAccepted
    await exchange(
      this.#address,
      'release',
      { checkpoint, branch: this.#client.branch },
      { waitMs: limits.quickReplyMs },
    )
  }

  async interrupt(): Promise<boolean> {
    await this.#interruptible
    return (
      await exchange(this.#address, 'interrupt', { branch: this.#client.branch }, { waitMs: limits.quickReplyMs })
    ).interrupted
  }

  async restart(): Promise<void> {
    await this.#interruptible
    const { started_at } = await exchange(
      this.#address,
      'restart',
      { branch: this.#client.branch },
      { waitMs: limits.defaultTimeoutMs },
    )
    this.#known = { startedAt: started_at }
  }

  async close(): Promise<void> {
    await Promise.all(this.#unfinished)
  }

  /** This error tells the caller that R was restarted, so its later calls may go to the new R. */
  #noteChange(error: unknown): void {
    if (error instanceof ArfError && typeof error.data?.started_at === 'string')
      this.#known = { startedAt: error.data.started_at }
  }
}
