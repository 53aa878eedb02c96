import { type Address, findAddress } from '../client/address.js'
import { exchange } from '../client/exchange.js'
import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { Notice } from '../protocol/results.js'
import { fromWireDetails, fromWirePlot, withPlotsFromWire } from '../protocol/wire-details.js'
import { type Deferred, deferred } from '../deferred.js'
import { fromWireObject, toWireObject } from '../session/data/wire.js'
import { assertFitsRequest } from '../session/data/wire-size.js'
import { interruptedError } from '../session/failures.js'
import { plotStyle } from '../session/plot-style.js'
import type { Work } from '../session/work.js'
import type { Backend, BackendOptions, Running } from './backend.js'
import { Session } from './session.js'
import type { PlotOptions } from './types.js'

/** Longer than the server itself waits for R to obey an interrupt. */
const CANCEL_MS = 6000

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
  return new Session(new RemoteBackend(path, session.pid, session.started_at), { visible, plot })
}

class RemoteBackend implements Backend {
  readonly pid: number
  readonly #path: string | Address
  /** Each call has a connection of its own, so to keep their order it waits until the last has been accepted. */
  #lastAccepted: Promise<unknown> = Promise.resolve()
  /** Identifies the R that the caller knows of, so that no call lands in another unawares. */
  #startedAt: string
  readonly #unfinished = new Set<Promise<unknown>>()

  constructor(path: string | Address, pid: number, startedAt: string) {
    this.#startedAt = startedAt
    this.#path = path
    this.pid = pid
  }

  run(work: Work, options: BackendOptions): Running {
    plotStyle(options.plot)
    const call = new RemoteCall(this.#path, this.#startedAt, work, options, this.#lastAccepted)
    const finished: Promise<unknown> = call.result
      .catch((error: unknown) => this.#noteRestart(error))
      .then(() => this.#unfinished.delete(finished))
    this.#unfinished.add(finished)
    this.#lastAccepted = Promise.race([call.token, finished])
    return call
  }

  async interrupt(): Promise<boolean> {
    await this.#lastAccepted
    return (await exchange(this.#path, 'interrupt', {}, { waitMs: limits.quickReplyMs })).interrupted
  }

  async restart(): Promise<void> {
    await this.#lastAccepted
    this.#startedAt = (await exchange(this.#path, 'restart', {}, { waitMs: limits.defaultTimeoutMs })).started_at
  }

  async close(): Promise<void> {
    await Promise.all(this.#unfinished)
  }

  /** The caller is being told, so its later calls may go to the new R. */
  #noteRestart(error: unknown): void {
    if (error instanceof ArfError && typeof error.data?.started_at === 'string') this.#startedAt = error.data.started_at
  }
}

class RemoteCall implements Running {
  readonly result: Running['result']
  readonly #path: string | Address
  readonly #options: BackendOptions
  readonly #token = deferred<string>()
  readonly #hangUp = new AbortController()
  #isCancelled = false
  readonly #stalls = new Set<Deferred<void>>()

  constructor(path: string | Address, startedAt: string, work: Work, options: BackendOptions, turn: Promise<unknown>) {
    this.#path = path
    this.#options = options
    this.result = turn
      .then(() => this.#send(work, startedAt))
      .catch((error: unknown) => Promise.reject(withPlotsFromWire(error)))
  }

  get token(): Promise<string> {
    return this.#token.promise
  }

  cancel(): void {
    this.#isCancelled = true
    for (const stall of this.#stalls) stall.resolve()
    const timer = setTimeout(() => this.#hangUp.abort(), CANCEL_MS)
    void this.result.catch(() => {}).then(() => clearTimeout(timer))
    // If this fails, so does the call itself.
    this.token.then((token) => exchange(this.#path, 'interrupt', { token }, { waitMs: CANCEL_MS })).catch(() => {})
  }

  async #send(work: Work, startedAt: string): Running['result'] {
    if (this.#isCancelled) throw interruptedError({ started: false })
    const { plot, visible, onText, onPlot, onPrompt } = this.#options
    const stream = [
      'accepted' as const,
      ...(onText ? ['output' as const] : []),
      ...(onPlot ? ['plot' as const] : []),
      ...(onPrompt ? ['prompt' as const] : []),
    ]
    const common = { stream, timeout_ms: limits.longestTimeoutMs, if_started_at: startedAt }
    const options = { signal: this.#hangUp.signal, onNotice: (notice: Notice) => this.#onNotice(notice) }

    if (work.type === 'evaluate') {
      const result = await exchange(
        this.#path,
        'evaluate',
        { ...common, code: work.code, visible, plot, details: true, keep_redraws: this.#options.keepRedraws },
        options,
      )
      return { details: fromWireDetails(result), object: null }
    }
    if (work.type === 'objects') {
      const { objects } = await exchange(this.#path, 'objects', common, options)
      return { details: fromWireDetails({ stdout: '', stderr: '', value: null, error: null }), object: null, objects }
    }
    if ('value' in work) assertFitsRequest(work.value)
    const value = 'value' in work ? toWireObject(work.value) : undefined
    const result = await exchange(
      this.#path,
      work.type,
      { ...common, name: work.name, [work.type === 'call' ? 'args' : 'value']: value },
      options,
    )
    return { details: fromWireDetails(result), object: fromWireObject(result.object) }
  }

  #onNotice(notice: Notice): Promise<unknown> | void {
    if (notice.method === 'accepted') return this.#token.resolve(notice.params.token)
    if (notice.method === 'prompt') {
      const { token, text, is_code } = notice.params
      this.#options
        .onPrompt?.({ text, isCode: is_code })
        .then((answer) => exchange(this.#path, 'answer', { token, text: answer }, { waitMs: limits.quickReplyMs }))
        .catch(() => this.cancel())
      return
    }
    const stall =
      notice.method === 'plot'
        ? this.#options.onPlot?.(fromWirePlot(notice.params))
        : this.#options.onText?.(notice.params.type, notice.params.text)
    // After a cancel the reply has to be reached, however slow the listener is.
    if (!stall || this.#isCancelled) return
    const end = deferred()
    this.#stalls.add(end)
    void stall.then(() => this.#stalls.delete(end) && end.resolve())
    return end.promise
  }
}
