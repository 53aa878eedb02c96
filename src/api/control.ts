import { ArfError } from '../protocol/errors.js'
import type { Work } from '../session/work.js'
import type { Backend, Running } from './backend.js'
import { asRError, RError } from './r-error.js'
import type { EvalOptions, Prompt } from './types.js'

const LONGEST_TIMEOUT_MS = 2 ** 31 - 1

type Stop = { by: 'timeout' | 'signal' | 'close' | 'callback'; reason?: unknown }

/** One call of the API: its timeout, its signal and its callbacks, the same for either backend. */
export class Control {
  readonly #options: EvalOptions
  readonly #running: Running
  #stop: Stop | undefined
  #onStop: (() => void) | undefined
  /** Settles when `onOutput` and `onPlot` have dealt with all that they were given. */
  #delivery: Promise<unknown> | undefined

  constructor(backend: Backend, work: Work, options: EvalOptions) {
    const { timeout, signal, plot, visible, onOutput, onPlot, onInput } = options
    if (timeout !== undefined && timeout !== Infinity && !(timeout >= 0 && timeout <= LONGEST_TIMEOUT_MS)) {
      throw new ArfError('INVALID_PARAMS', `timeout must be from 0 to ${LONGEST_TIMEOUT_MS} ms, not ${timeout}`)
    }
    if (signal !== undefined && !(signal instanceof AbortSignal))
      throw new ArfError('INVALID_PARAMS', 'signal must be an AbortSignal')
    if (signal?.aborted)
      throw Object.assign(new RError('R_INTERRUPTED', 'The call was aborted before it began', {}, { started: false }), {
        cause: signal.reason,
      })

    this.#options = options
    this.#running = backend.run(work, {
      plot,
      visible,
      keepRedraws: options.keepRedraws,
      onText: onOutput && ((type, text) => this.#deliver(() => onOutput({ type, text }))),
      onPlot: onPlot && ((image) => this.#deliver(() => onPlot(image))),
      onPrompt: onInput && ((prompt) => this.#ask(prompt)),
    })
  }

  async finish(): Running['result'] {
    const { timeout = Infinity, signal } = this.#options
    const timer = timeout === Infinity ? undefined : setTimeout(() => this.stop({ by: 'timeout' }), timeout)
    const onAbort = () => this.stop({ by: 'signal', reason: signal?.reason })
    signal?.addEventListener('abort', onAbort)
    try {
      const result = await this.#running.result.finally(() => this.#delivered())
      if (this.#stop?.by === 'callback') throw this.#stop.reason
      return result
    } catch (error) {
      throw this.#explain(asRError(error))
    } finally {
      clearTimeout(timer)
      signal?.removeEventListener('abort', onAbort)
    }
  }

  stop(stop: Stop): void {
    if (this.#stop) return
    this.#stop = stop
    this.#running.cancel()
    this.#onStop?.()
  }

  #explain(error: unknown): unknown {
    const stop = this.#stop
    if (stop?.by === 'callback') return stop.reason
    if (!stop || !(error instanceof RError) || error.code !== 'R_INTERRUPTED') return error
    if (stop.by !== 'timeout') return Object.assign(error, { cause: stop.reason })
    const { timeout } = this.#options
    return new RError('TIMEOUT', `The call timed out after ${timeout} ms. ${error.message}`, error, {
      ...error.data,
      timeout_ms: timeout,
    })
  }

  /** A callback that never settles can't outlast a stop. */
  #delivered(): Promise<unknown> | undefined {
    if (!this.#delivery || this.#stop) return undefined
    return Promise.race([this.#delivery, new Promise<void>((resolve) => (this.#onStop = resolve))])
  }

  /** Runs one callback at a time, however slow they are. */
  #deliver(callback: () => unknown): Promise<unknown> | undefined {
    const fail = (reason: unknown) => this.stop({ by: 'callback', reason })
    const call = () => (this.#stop?.by === 'callback' ? undefined : callback())
    try {
      const result = this.#delivery ? this.#delivery.then(call) : call()
      if (!(result instanceof Promise)) return undefined
      const delivery: Promise<unknown> = result
        .catch(fail)
        .then(() => this.#delivery === delivery && (this.#delivery = undefined))
      return (this.#delivery = delivery)
    } catch (reason) {
      fail(reason)
      return undefined
    }
  }

  async #ask(prompt: Prompt): Promise<string | null> {
    try {
      await this.#delivery
      const answer = (await this.#options.onInput?.(prompt)) ?? null
      if (answer !== null && typeof answer !== 'string')
        throw new TypeError(`onInput must return a string, not a ${typeof answer}`)
      return answer
    } catch (reason) {
      this.stop({ by: 'callback', reason })
      return null
    }
  }
}
