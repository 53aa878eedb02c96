import { type Address, findAddress } from '../client/address.js'
import { exchange } from '../client/exchange.js'
import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { PublicOperation } from '../workspace/operations/operation.js'
import { plotStyle } from '../workspace/plot-style.js'
import type { RequestOptions } from '../workspace/request.js'
import type { Reachable } from './api-request.js'
import { RemoteRequest } from './remote-request.js'
import { Session } from './session.js'
import type { PlotOptions } from './types.js'

export interface ConnectOptions {
  /** With neither of these, the only session that is running. */
  pid?: number
  socket?: string
  /** The default for every `eval`. */
  visible?: boolean
  plot?: PlotOptions
}

/** Attaches to a running arf, and obeys its policy. */
export async function connect(options: ConnectOptions = {}): Promise<Session> {
  const { pid, socket, visible, plot } = options
  plotStyle(plot)
  if (pid !== undefined && socket !== undefined) throw new ArfError('INVALID_PARAMS', 'Give pid or socket, not both')
  const path = socket ?? (await findAddress(pid))
  const session = await exchange(path, 'session', {}, { waitMs: limits.quickReplyMs })
  return new Session(new RemoteWorkspace(path, session.pid, session.started_at), { visible, plot })
}

class RemoteWorkspace implements Reachable {
  readonly pid: number
  readonly #address: string | Address
  /** Each request has a connection of its own, so to keep their order it waits until the last has been accepted. */
  #lastAccepted: Promise<unknown> = Promise.resolve()
  /** The start time of the R that the caller knows of. The server refuses a call if R has been restarted since. */
  #startedAt: string
  readonly #unfinished = new Set<Promise<unknown>>()

  constructor(path: string | Address, pid: number, startedAt: string) {
    this.#startedAt = startedAt
    this.#address = path
    this.pid = pid
  }

  run<Params, Value>(
    operation: PublicOperation<Params, Value>,
    params: Params,
    options: RequestOptions,
  ): RemoteRequest<Value> {
    plotStyle(options.details)
    const destination = { address: this.#address, startedAt: this.#startedAt, turn: this.#lastAccepted }
    const request = new RemoteRequest(destination, operation, params, options)
    const finished: Promise<unknown> = request.result
      .catch((error: unknown) => this.#noteRestart(error))
      .then(() => this.#unfinished.delete(finished))
    this.#unfinished.add(finished)
    this.#lastAccepted = Promise.race([request.accepted, finished])
    return request
  }

  async interrupt(): Promise<boolean> {
    await this.#lastAccepted
    return (await exchange(this.#address, 'interrupt', {}, { waitMs: limits.quickReplyMs })).interrupted
  }

  async restart(): Promise<void> {
    await this.#lastAccepted
    this.#startedAt = (await exchange(this.#address, 'restart', {}, { waitMs: limits.defaultTimeoutMs })).started_at
  }

  async close(): Promise<void> {
    await Promise.all(this.#unfinished)
  }

  /** This error tells the caller that R was restarted, so its later calls may go to the new R. */
  #noteRestart(error: unknown): void {
    if (error instanceof ArfError && typeof error.data?.started_at === 'string') this.#startedAt = error.data.started_at
  }
}
