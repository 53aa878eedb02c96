import { type Deferred, deferred } from '../deferred.js'
import { ArfError } from '../protocol/errors.js'
import type { BranchOpening, SandboxStatus, Transcript } from '../protocol/results.js'
import type { Allowance } from '../sandbox/refusals.js'
import type { Prompt, Drain } from '../worker/listeners.js'
import type { Operation } from '../workspace/operations/operation.js'
import type { RequestOptions } from '../workspace/request-options.js'
import type { Reply, Request } from '../workspace/request.js'
import type { TranscriptQuery } from '../workspace/transcript/log.js'
import { asRError, RError } from './r-error.js'
import type { EvalOptions } from './types.js'

const LONGEST_TIMEOUT_MS = 2 ** 31 - 1

/** What the API needs of a workspace, whether the workspace is in this process or behind a socket. */
export interface WorkspaceHandle {
  readonly pid: number | undefined
  readonly sandbox: SandboxStatus | undefined
  run<Params, Value>(operation: Operation<Params, Value>, params: Params, options: RequestOptions): Cancellable<Value>
  askToAllow?(refused: Allowance[]): Promise<string> | undefined
  interrupt(): Promise<boolean> | boolean
  readTranscript(query: TranscriptQuery): Promise<Transcript>
  releaseCheckpoint(id: string): Promise<unknown>
  readonly branches: {
    open(name: string, asking: RequestOptions): Promise<BranchOpening>
    get(name: string): { workspace: WorkspaceHandle }
    end(name: string): Promise<boolean>
  }
  restart(): Promise<unknown>
  close(cause: string): Promise<void>
}

type Cancellable<Value> = Pick<Request<Value>, 'result'> & { cancel(): void; output?: { refused: Allowance[] } }

/** A request with the API's signal and callbacks. The workspace enforces its timeout. */
export class ApiRequest<Value> {
  readonly #workspace: WorkspaceHandle
  readonly #options: EvalOptions
  readonly #request: Cancellable<Value>
  readonly #mayAsk: boolean
  readonly #startedTick = performance.now()
  #stop: { by: 'signal' | 'close' | 'callback'; reason?: unknown } | undefined
  #onStop: (() => void) | undefined
  /** Settles when `onOutput` and `onPlot` have dealt with all that they were given. */
  #delivery: Promise<unknown> | undefined
  /** R is paused on this promise while the callbacks are behind. */
  #drain: Deferred<void> | undefined
  #isOver = false

  constructor(
    workspace: WorkspaceHandle,
    operation: Operation<unknown, Value>,
    params: unknown,
    options: EvalOptions,
    { role, author, ifStartedAt }: RequestOptions = {},
  ) {
    const { timeout = Infinity, signal, plot = {}, visible, atomic, keepRedraws, onOutput, onPlot, onInput } = options
    if (timeout !== Infinity && !(timeout >= 0 && timeout <= LONGEST_TIMEOUT_MS))
      throw new ArfError('INVALID_PARAMS', `timeout must be from 0 to ${LONGEST_TIMEOUT_MS} ms, not ${timeout}`)
    if (signal !== undefined && !(signal instanceof AbortSignal))
      throw new ArfError('INVALID_PARAMS', 'signal must be an AbortSignal')
    if (signal?.aborted) {
      const error = new RError('R_INTERRUPTED', 'The call was aborted before it began', {}, { started: false })
      throw Object.assign(error, { cause: signal.reason })
    }

    const { runsUserCode, takesCode } = operation
    this.#workspace = workspace
    this.#mayAsk = runsUserCode
    this.#options = options
    this.#request = workspace.run(operation, params, {
      timeoutMs: timeout === Infinity ? undefined : timeout,
      interruptOnTimeout: true,
      acceptsStale: operation.worksAtPrompt && options.stale === true,
      role,
      author,
      ifStartedAt,
      isVisible: visible,
      isAtomic: runsUserCode && atomic === true,
      details: runsUserCode ? plot : undefined,
      changes: takesCode && options.changes === true,
      width: options.width,
      keepRedraws,
      isStreamed: onOutput !== undefined,
      onText: onOutput && ((type, text) => this.#deliver(() => onOutput({ type, text }))),
      onPlot: onPlot && ((image) => this.#deliver(() => onPlot(image))),
      onPrompt: onInput && ((prompt) => this.#ask(prompt)),
    })
  }

  async finish(): Promise<Reply<Value>> {
    const { signal } = this.#options
    const onAbort = () => this.stop('signal', signal?.reason)
    signal?.addEventListener('abort', onAbort)
    try {
      const reply = await this.#request.result.finally(() => this.#waitForDelivery())
      if (this.#mayAsk && this.#request.output?.refused.length)
        await this.#askToAllow(this.#request.output.refused, reply)
      if (this.#stop?.by === 'callback') throw this.#stop.reason
      return reply
    } catch (thrown) {
      if (this.#stop?.by === 'callback') throw this.#stop.reason
      const error = asRError(thrown)
      if (this.#stop && error instanceof RError && error.code === 'R_INTERRUPTED') error.cause = this.#stop.reason
      throw error
    } finally {
      signal?.removeEventListener('abort', onAbort)
      // An R that has not stopped yet must not wait for a callback that may never settle.
      this.#isOver = true
      this.#drain?.resolve()
    }
  }

  stop(by: 'signal' | 'close' | 'callback', reason?: unknown): void {
    if (this.#stop) return
    this.#stop = { by, reason }
    this.#request.cancel()
    this.#onStop?.()
  }

  /** Adds the outcome to the reply, after the refusal. An answer that comes too late for this call still takes effect. */
  async #askToAllow(refused: Allowance[], { details }: Reply<Value>): Promise<void> {
    if (this.#stop) return
    this.#options.onRefused?.(refused)
    const tell = async (sentence: string) => {
      if (this.#isOver) return
      if (details.condition) {
        details.error = details.condition.message += `\n${sentence}`
        return
      }
      const output = { type: 'stderr', text: `${sentence}\n` } as const
      details.stderr += output.text
      details.outputs.push(output)
      await this.#options.onOutput?.(output)
    }
    void this.#deliver(() => this.#workspace.askToAllow?.(refused)?.then(tell))
    await this.#waitForDelivery()
  }

  /** A callback that never settles can't hold the call past a stop or its timeout. */
  #waitForDelivery(): Promise<void> | undefined {
    const delivery = this.#delivery
    if (!delivery || this.#stop) return undefined
    const leftMs = (this.#options.timeout ?? Infinity) - (performance.now() - this.#startedTick)
    let timer: NodeJS.Timeout | undefined
    return new Promise<void>((resolve) => {
      this.#onStop = resolve
      if (leftMs !== Infinity) timer = setTimeout(resolve, Math.max(0, leftMs))
      void delivery.then(() => resolve())
    }).finally(() => clearTimeout(timer))
  }

  /** Runs one callback at a time, however slow they are. */
  #deliver(callback: () => unknown): Drain {
    if (this.#isOver) return undefined
    const fail = (reason: unknown) => this.stop('callback', reason)
    const call = () => (this.#stop?.by === 'callback' ? undefined : callback())
    try {
      const result = this.#delivery ? this.#delivery.then(call) : call()
      if (!(result instanceof Promise)) return undefined
      const delivery: Promise<unknown> = result.catch(fail).then(() => {
        if (this.#delivery !== delivery) return
        this.#drain?.resolve()
        this.#delivery = this.#drain = undefined
      })
      this.#delivery = delivery
      return (this.#drain ??= deferred()).promise
    } catch (reason) {
      return fail(reason)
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
      this.stop('callback', reason)
      return null
    }
  }
}
