import type { Address } from '../client/address.js'
import { exchange, exchangeJson } from '../client/exchange.js'
import { ignoring, logIgnored } from '../debug.js'
import { type Deferred, deferred } from '../deferred.js'
import { merged } from '../merged.js'
import type { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { Notice, Results } from '../protocol/results.js'
import { fromWireDetails, fromWirePlot, withPlotsFromWire } from '../protocol/wire-details.js'
import type { Drain } from '../worker/listeners.js'
import { interruptedError, NOT_STARTED, timeoutError } from '../workspace/failures.js'
import type { PublicOperation } from '../workspace/operations/operation.js'
import type { RequestOptions } from '../workspace/request-options.js'
import type { Reply } from '../workspace/request.js'

/** A server answers soon after an interrupt, whatever R does. A server that is silent for this long has stopped working. */
const SERVER_SILENCE_MS = limits.quickReplyMs
const SILENCE_TICKS = 12

export interface Destination {
  address: string | Address
  /** The parameters that say who is asking, and of which branch. */
  client: { client?: string; wait_for_blank_line?: boolean; branch?: string }
  /** The workspace that the request is meant for. This field is read once the request's turn has come. */
  known: { startedAt: string }
  /** Settles when the request before this one is in the server's queue. */
  turn: Promise<unknown>
}

/** A request to a workspace behind a socket. It is held here until its turn, and its timeout counts that time too. */
export class RemoteRequest<Value> {
  readonly result: Promise<Reply<Value>>
  readonly #address: string | Address
  readonly #options: RequestOptions
  readonly #token = deferred<string>()
  readonly #hangUp = new AbortController()
  readonly #drains = new Set<Deferred<void>>()
  readonly #madeAt = performance.now()
  /** Once the request is `sent`, the server enforces its timeout. The reply is `due` after a cancellation or a timeout. */
  #phase: { name: 'held'; drop(error: ArfError): void } | { name: 'sent' | 'due' } = { name: 'sent' }
  #timer: NodeJS.Timeout | undefined

  constructor(to: Destination, operation: PublicOperation<unknown, Value>, params: unknown, options: RequestOptions) {
    this.#address = to.address
    this.#options = options
    const { timeoutMs } = options
    if (timeoutMs !== undefined)
      this.#timer = setTimeout(() => this.#stop(timeoutError(timeoutMs, NOT_STARTED)), timeoutMs)
    this.result = new Promise<Reply<Value>>((resolve, reject) => {
      this.#phase = { name: 'held', drop: reject }
      void to.turn.then(() => this.#phase.name === 'held' && resolve(this.#send(operation, params, to)))
    })
      .catch((error: unknown) => Promise.reject(withPlotsFromWire(error)))
      .finally(() => {
        this.#phase = { name: 'due' }
        clearTimeout(this.#timer)
      })
  }

  /** Resolves once the server has the request in its queue. */
  get accepted(): Promise<unknown> {
    return this.#token.promise
  }

  cancel(): void {
    this.#stop(interruptedError(NOT_STARTED))
    // If the server can't be reached for the interrupt, the request fails too.
    this.#token.promise
      .then((token) => exchange(this.#address, 'interrupt', { token }, { waitMs: limits.quickReplyMs }))
      .catch(ignoring('interrupting a request'))
  }

  /**
   * A request that is still held fails with `notRun`, and is never sent. For a request that was sent, this method reads on to the reply,
   * however slow the listener is, and hangs up if the server doesn't send one.
   */
  #stop(notRun: ArfError): void {
    const phase = this.#phase
    this.#phase = { name: 'due' }
    if (phase.name === 'held') return phase.drop(notRun)
    if (phase.name === 'due') return
    for (const drain of this.#drains) drain.resolve()
    // Counting ticks leaves out any time for which this process was itself too busy to write or read.
    let ticks = 0
    clearTimeout(this.#timer)
    this.#timer = setInterval(
      () => ++ticks === SILENCE_TICKS && this.#hangUp.abort(),
      SERVER_SILENCE_MS / SILENCE_TICKS,
    )
  }

  async #send(operation: PublicOperation<unknown, Value>, params: unknown, to: Destination): Promise<Reply<Value>> {
    this.#phase = { name: 'sent' }
    const {
      timeoutMs = Infinity,
      details: plot,
      isVisible,
      isAtomic,
      acceptsStale,
      keepRedraws,
      changes,
      width,
      onText,
      onPlot,
      onPrompt,
    } = this.#options
    const [own, bytes] = operation.paramsToWire?.(params) ?? [params as object]
    const json = merged(merged(own, to.client), {
      bytes: bytes && 'serialized',
      serialized: operation.returnsData,
      stream: ['accepted', onText && 'output', onPlot && 'plot', onPrompt && 'prompt'].filter(Boolean),
      timeout_ms: Math.min(Math.ceil(timeoutMs), limits.longestTimeoutMs),
      waited_ms: Math.floor(performance.now() - this.#madeAt),
      interrupt_on_timeout: timeoutMs <= limits.longestTimeoutMs,
      if_started_at: to.known.startedAt,
      visible: isVisible,
      atomic: isAtomic,
      stale: acceptsStale,
      details: true,
      plot,
      changes,
      width,
      keep_redraws: keepRedraws,
    })
    const pieces: Buffer[] = []
    const listening = {
      bytes,
      onBytes: (piece: Buffer) => void pieces.push(piece),
      signal: this.#hangUp.signal,
      onNotice: (notice: Notice) => this.#onNotice(notice),
    }
    const result = await exchangeJson(this.#address, operation.name, json, listening)
    const details = fromWireDetails(result as Results['evaluate'])
    if (details.condition) return { outcome: 'error', details, value: undefined }
    const value = operation.valueFromJson
      ? operation.valueFromJson(result as Record<string, unknown>, pieces)
      : ownFields(result as object, operation.reply === 'details' ? details : {})
    return { outcome: 'success', details, value: value as Value }
  }

  #onNotice(notice: Notice): Drain {
    const { onText, onPlot, onPrompt } = this.#options
    if (notice.method === 'accepted') return this.#token.resolve(notice.params.token)
    if (notice.method === 'entry' || notice.method === 'input') return
    if (notice.method === 'prompt') {
      const { token, text, is_code } = notice.params
      return void onPrompt?.({ text, isCode: is_code })
        .then((answer) => exchange(this.#address, 'answer', { token, text: answer }, { waitMs: limits.quickReplyMs }))
        .catch((error: unknown) => {
          logIgnored('answering a prompt', error)
          this.cancel()
        })
    }
    const drain =
      notice.method === 'plot'
        ? onPlot?.(fromWirePlot(notice.params))
        : onText?.(notice.params.type, notice.params.text)
    if (!drain || this.#phase.name === 'due') return
    const end = deferred()
    this.#drains.add(end)
    void drain.then(() => this.#drains.delete(end) && end.resolve())
    return end.promise
  }
}

/** A result has the value's fields beside those of the details. */
function ownFields(result: object, details: object): object {
  return Object.fromEntries(Object.entries(result).filter(([key]) => !(key in details)))
}
