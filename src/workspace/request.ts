import { field, type RObject } from '../data/r-object.js'
import { Serialized } from '../data/serialize.js'
import { deferred } from '../deferred.js'
import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { Author, Details } from '../protocol/results.js'
import type { Explanation } from '../sandbox/refusals.js'
import type { RequestEnding, RequestListener } from '../worker/listeners.js'
import type { EncodedOperation, Manner, RequestSettings } from '../worker/messages.js'
import type { Worker } from '../worker/worker.js'
import type { Timeline } from './checkpoints/timeline.js'
import {
  exitedError,
  interruptedError,
  type Progress,
  type Setback,
  setbackError,
  setbackFields,
  timeoutError,
} from './failures.js'
import type { Operation } from './operations/operation.js'
import { Collector, type OutputLimits, type OutputOptions } from './output/collector.js'
import { plotStyle } from './plot-style.js'

export interface RequestOptions extends OutputOptions {
  /** It counts from now, so it includes the time at the gate and in the queue. */
  timeoutMs?: number
  /** How much of the timeout had passed before the request reached the workspace. */
  waitedMs?: number
  /** Without this, a request that has begun runs on after its timeout. */
  interruptOnTimeout?: boolean
  /** The default is `captured`, or `traceless` for arf's own operations. */
  manner?: Manner
  /** The columns that R prints in, unless it has a terminal or the user has chosen a width. */
  width?: number
  /** Whether it shows in the session. History keeps a syntax error only if it does. */
  isVisible?: boolean
  /** By default it is a client that has given no name. */
  author?: Author
  /** Its code is given to the browser that the person's request is waiting at, and runs in that frame. */
  isGuest?: boolean
  /** The workspace goes back if the request fails in any way. */
  isAtomic?: boolean
  /** The request is refused unless the workspace still has this `startedAt` when its turn comes. */
  ifStartedAt?: string
  /** Called at once. If it returns a promise, the request joins the queue when that resolves, or fails if it rejects. */
  gate?(request: Request<unknown>): Promise<void> | void
}

/** What came of a request that R saw through, well or badly. */
export interface Reply<Value> {
  outcome: 'success' | 'error' | 'syntaxError'
  details: Details
  /** It is undefined after an error. */
  value: Value | undefined
}

/** What a request needs from its workspace. */
export interface RequestHost {
  limits: OutputLimits
  dequeue(request: Request<unknown>): void
  /** Kills R if the workspace can then come back, and returns whether it has. `cause` is what its exit is put down to. */
  killToRecover(cause?: string): boolean
  /** The request has been cancelled while it waited, perhaps only for arf's own work that an idle callback holds up. */
  clearWayFor(request: Request<unknown>): void
  /** Whether the next request would put another R in this one's place. */
  isRescueWaiting(): boolean
}

/**
 * One request, from the queue to its result. It has the only timeout, and the only cancellation.
 *
 * What it says of a request that was cut short is what the worker said. In particular `started: false` means that the
 * request was never sent or that the worker has promised to skip it, so that sending it again is safe.
 */
export class Request<Value> implements RequestListener {
  readonly operation: Operation<unknown, Value>
  /** A procedure has none. */
  readonly encoded: EncodedOperation | undefined
  readonly settings: RequestSettings
  readonly options: RequestOptions
  readonly output: Collector
  /** How it reads in history or on a screen, if it belongs there. */
  readonly description: string | undefined
  state: 'gated' | 'queued' | 'sent' | 'begun' | 'over' = 'gated'
  hasBegun = false
  /** Unix milliseconds, when it was sent. */
  startedAt = 0
  durationMs = 0
  /** The latest step that has been taken on this request's behalf. */
  delegate: Request<unknown> | undefined
  readonly #params: unknown
  readonly #ended = deferred<RequestEnding | undefined>()
  readonly #host: RequestHost
  readonly #result = deferred<Reply<Value>>()
  readonly #settled = deferred<RequestEnding | undefined>()
  #worker: Worker | undefined
  #startedTick = 0
  #timer: NodeJS.Timeout | undefined
  #hasTimedOut = false
  #isInterrupted = false
  #isDisobeyed = false
  #isWithdrawn = false
  /** R has been killed, though it may yet report that the request is done. */
  #isDoomed = false
  #ending: RequestEnding | undefined
  #verdict: { reply: Reply<Value> } | { error: unknown } | undefined
  #fault: { error: unknown } | undefined

  /** `params` must be what the operation takes. */
  constructor(operation: Operation<unknown, Value>, params: unknown, options: RequestOptions, host: RequestHost) {
    const { manner = operation.access === 'own' ? 'traceless' : 'captured', details, onPrompt, timeoutMs } = options
    this.operation = operation
    this.#params = params
    this.#host = host
    this.options = options
    const valueLimits = { valueBytes: host.limits.valueBytes, staysSerialized: options.staysSerialized === true }
    this.encoded = 'encode' in operation ? operation.encode(params, valueLimits) : undefined
    this.description = operation.describe?.(params)
    this.settings = {
      manner,
      hasAnswerer: onPrompt !== undefined,
      details: details && plotStyle(details),
      wantsChanges: options.changes === true,
      width: checkWidth(options.width),
      isWatched: options.screen !== undefined,
    }
    this.output = new Collector(options, manner, host.limits)
    // Some callers don't wait for the result, and its failure must not end their process.
    this.result.catch(() => {})
    if (timeoutMs !== undefined)
      this.#judgeAfter(Math.max(0, timeoutMs - (options.waitedMs ?? 0)), () => this.#onTimeout())
  }

  /** An R error is a reply. This rejects if the request was refused or cut short. */
  get result(): Promise<Reply<Value>> {
    return this.#result.promise
  }

  /** For a caller that wants only the value. This rejects for an R error too. */
  get value(): Promise<Value> {
    return this.result.then(({ details: { error }, value }) => {
      if (error !== null) throw new ArfError('R_ERROR', error)
      return value as Value
    })
  }

  /** Resolves when R is done with the request, which may be long after `result`, or with nothing if it was never sent. */
  get settled(): Promise<RequestEnding | undefined> {
    return this.#settled.promise
  }

  /** Whether R has begun to run it, as opposed to only parsing it. */
  get hasRun(): boolean {
    return this.hasBegun && this.#ending?.outcome !== 'incomplete' && this.#ending?.outcome !== 'syntaxError'
  }

  get hasFailed(): boolean {
    return !this.#verdict || 'error' in this.#verdict || this.#verdict.reply.outcome !== 'success'
  }

  /** Why it failed, once it is over. */
  get failure(): string | null {
    const verdict = this.#verdict
    return verdict && 'error' in verdict ? (verdict.error as Error).message : (verdict?.reply.details.error ?? null)
  }

  /** For a caller that has gone: the request is dropped unless it has begun. */
  abandon(): void {
    if (this.state === 'sent') return this.#worker?.withdraw()
    if (this.state === 'queued') this.delegate?.abandon()
    this.refuse(this.#cutShort({ started: false }))
  }

  /**
   * Drops the request if it is waiting, and interrupts it if R has it. `result` then settles within a bound. Returns
   * false if the request was already over.
   */
  cancel(): boolean {
    if (this.state === 'sent' || this.state === 'begun') this.#worker?.catchUp()
    if (this.state === 'over') return false
    this.delegate?.cancel()
    if (this.state === 'queued') this.#host.clearWayFor(this)
    if (this.state === 'gated' || this.state === 'queued') this.abandon()
    else if (!this.#isInterrupted) {
      this.#isInterrupted = true
      if (this.options.isGuest) this.#worker?.interruptCallback()
      else this.#worker?.interrupt()
      this.#judgeAfter(limits.interruptWaitMs, () => this.#onDisobedience())
    }
    return true
  }

  /** Lets the workspace go on, though R still has this request, if R has ignored its interrupt or will never begin it. */
  giveWay(): void {
    this.delegate?.giveWay()
    if (!this.#isDisobeyed && !this.#isWithdrawn) return
    this.#ended.resolve(undefined)
    this.#settled.resolve(undefined)
  }

  /** Fails the request, unless it has been sent. */
  refuse(error: unknown): void {
    if (this.state !== 'gated' && this.state !== 'queued') return
    this.#host.dequeue(this)
    this.state = 'over'
    this.#fail(error)
    this.#settled.resolve(undefined)
  }

  /** Resolves when R is done with the request. Its caller hears nothing until `conclude` is called. */
  start(worker: Worker, timeline?: Timeline): Promise<RequestEnding | undefined> {
    this.startedAt = Date.now()
    this.#startedTick = performance.now()
    this.delegate = undefined
    if (this.encoded) {
      this.state = 'sent'
      this.#worker = worker
      if (this.operation.access === 'code')
        for (const explanation of worker.launch.sandbox?.explainVariablesIn(this.encoded.text) ?? [])
          this.onRefusal(explanation)
      if (this.options.isGuest) worker.runAsGuest(this.encoded, this.settings, this)
      else worker.run(this.encoded, this.settings, this)
    } else if ('perform' in this.operation && timeline) {
      this.onBegun()
      this.operation.perform(timeline, this.#params).then(
        (value) => this.#end('success', { reply: { outcome: 'success', details: this.#details(false, null), value } }),
        (error: unknown) => this.#end('error', { error: this.#explainStep(error) }),
      )
    }
    return this.#ended.promise
  }

  /**
   * Has R answer while another request waits at a prompt, and tells the caller. If R dies first, this returns false and
   * leaves the request as it found it.
   */
  async answerAside(worker: Worker): Promise<boolean> {
    this.#startedTick = performance.now()
    this.onBegun()
    const answer = await worker.askAside(this.encoded as EncodedOperation)
    if (!answer && worker.exit) {
      this.state = 'gated'
      this.hasBegun = false
      return false
    }
    const hasFailed = field(answer, 'error') !== null
    const outcome = hasFailed ? 'error' : 'success'
    try {
      if (!answer) throw new ArfError('R_BUSY', 'R is busy')
      const value =
        hasFailed || !('decode' in this.operation) ? undefined : this.operation.decode(field(answer, 'value'))
      this.#end(outcome, { reply: { outcome, details: this.#details(hasFailed, answer), value } })
    } catch (error) {
      this.#end('error', { error })
    }
    this.conclude()
    return true
  }

  /** Tells the caller how it went, and of the setback if the workspace has gone back because of it. */
  conclude(setback?: Setback): void {
    const verdict = this.#verdict
    if (!verdict) return
    if (setback) this.output.noteChanges(null)
    if ('error' in verdict) this.#fail(setback ? this.#withSetback(verdict.error, setback) : verdict.error)
    else if (!setback) this.#result.resolve(verdict.reply)
    else this.#result.resolve({ ...verdict.reply, details: { ...verdict.reply.details, ...setbackFields(setback) } })
    this.#settled.resolve(this.#ending)
  }

  onBegun(): void {
    this.state = 'begun'
    this.hasBegun = true
    // The request's end may have arrived together with this, and is the better answer.
    if (this.#hasTimedOut && !this.#isInterrupted) queueMicrotask(() => this.state === 'begun' && this.#giveUp())
  }

  onWithdrawn(): void {
    // An interrupt's timer runs on, for the idle callback that was in the way.
    if (!this.#isInterrupted) clearTimeout(this.#timer)
    this.#isWithdrawn = true
    this.#result.reject(this.#cutShort({ started: false }))
    if (this.#host.isRescueWaiting()) this.giveWay()
  }

  onRefusal(explanation: Explanation): void {
    this.output.explanations.add(explanation)
  }

  onChildrenKilled(cause: string): void {
    // The code has lost part of its work, and what it goes on to do with the rest can't be trusted.
    this.#isDoomed = this.#host.killToRecover(cause)
    if (!this.#isDoomed) this.onRefusal({ text: `${cause}.` })
  }

  onFault(error: unknown): void {
    this.#fault ??= { error }
    this.cancel()
  }

  onEnd(ending: RequestEnding): void {
    if (this.#isDoomed && ending.outcome !== 'exited')
      return void this.#worker?.exited.then((exit) => this.onEnd({ outcome: 'exited', exit }))
    this.durationMs = performance.now() - this.#startedTick
    try {
      if (ending.outcome !== 'exited') this.output.noteChanges(ending.report)
      if (ending.outcome !== 'error') this.output.printExplanations()
      this.#end(ending, { reply: this.#toReply(ending) })
    } catch (error) {
      this.#end(ending, { error })
    }
  }

  #end(ending: RequestEnding | 'success' | 'error', verdict: { reply: Reply<Value> } | { error: unknown }): void {
    clearTimeout(this.#timer)
    this.state = 'over'
    this.durationMs ||= performance.now() - this.#startedTick
    this.#ending = typeof ending === 'string' ? { outcome: ending, cwd: null, report: null } : ending
    this.#verdict = verdict
    this.#ended.resolve(this.#ending)
  }

  /** A procedure that was stopped fails as any request would, whatever its step made of that. */
  #explainStep(error: unknown): unknown {
    return this.#isInterrupted ? this.#cutShort(this.#progress(false)) : error
  }

  #withSetback(error: unknown, setback: Setback): unknown {
    const ending = this.#ending
    if (!(error instanceof ArfError)) return error
    if (ending?.outcome !== 'exited') return setbackError(error.code, error.message, setback, error.data ?? {})
    if (!this.#isDisobeyed)
      return setbackError('R_EXITED', ending.exit.cause, setback, { ...error.data, started: this.hasBegun })
    const { code, data = {} } = this.#cutShort(this.#progress(false))
    const cause = this.#hasTimedOut ? `The request timed out after ${this.options.timeoutMs} ms, and R` : 'R'
    return setbackError(code, `${cause} ignored the interrupt, so it was killed`, setback, data)
  }

  #details(hasFailed: boolean, report: RObject): Details {
    const details = this.output.details(hasFailed, report, this.durationMs)
    return this.options.isGuest ? { ...details, in_browser: true } : details
  }

  #onDisobedience(): void {
    this.#isDisobeyed = this.#worker !== undefined
    if (this.#isDisobeyed && this.#host.killToRecover()) return
    this.#giveUp()
    if (this.#host.isRescueWaiting()) this.giveWay()
  }

  #toReply(ending: RequestEnding): Reply<Value> {
    const { outcome } = ending
    if (outcome === 'exited') throw exitedError(ending.exit, this.hasBegun ? this.output.soFar : undefined)
    if (this.#fault) throw this.#fault.error
    // Whoever interrupted has been told that the request was stopped, even if R got to its end first.
    if (outcome === 'interrupted' || (this.#isInterrupted && !this.#hasTimedOut))
      throw this.#cutShort(this.hasBegun ? this.#progress(false) : { started: false })
    // Incomplete code is the caller's mistake, and not an R error.
    if (outcome === 'incomplete') throw new ArfError('INCOMPLETE_INPUT', 'R code is syntactically incomplete')
    const details = this.#details(outcome !== 'success', ending.report)
    if (outcome !== 'success' || !('decode' in this.operation)) return { outcome, details, value: undefined }
    const object = this.output.object(ending.report)
    return { outcome, details, value: object instanceof Serialized ? (object as Value) : this.operation.decode(object) }
  }

  #onTimeout(): void {
    this.#hasTimedOut = true
    if (this.options.interruptOnTimeout || this.options.isAtomic) return void this.cancel()
    if (this.state === 'begun') return this.#giveUp()
    this.abandon()
    // The worker's answer to the withdrawal says whether the request began. For arf's own operations no one needs to
    // know.
    if (this.state === 'sent')
      this.#judgeAfter(this.operation.access === 'own' ? 0 : limits.interruptWaitMs, () => this.#giveUp())
  }

  /** Stops waiting for a request that R still has. If the worker has not said that it began, it still may. */
  #giveUp(): void {
    this.#fail(this.#fault ? this.#fault.error : this.#cutShort(this.#progress(true)))
  }

  #progress(running: boolean): Progress {
    return { started: true, running, ...this.output.soFar }
  }

  #cutShort(progress: Progress): ArfError {
    if (!this.#hasTimedOut) return interruptedError(progress)
    const isUnheard = progress.started && !this.hasBegun
    const sequel = isUnheard ? 'R does not answer, so it may still run' : undefined
    return timeoutError(this.options.timeoutMs, progress, this.state === 'gated' ? 'was not approved or run' : sequel)
  }

  #fail(error: unknown): void {
    clearTimeout(this.#timer)
    this.#result.reject(error)
  }

  /** The answer may have been waiting while Node was busy, so it is read before `judge` is called. */
  #judgeAfter(ms: number, judge: () => void): void {
    clearTimeout(this.#timer)
    const timer = setTimeout(() => {
      this.#worker?.catchUp()
      if (this.state !== 'over' && this.#timer === timer) judge()
    }, ms)
    this.#timer = timer
  }
}

function checkWidth(width: number | undefined): number | undefined {
  const { leastWidth, mostWidth } = limits
  if (width === undefined || (Number.isInteger(width) && width >= leastWidth && width <= mostWidth)) return width
  throw new ArfError('INVALID_PARAMS', `width must be an integer from ${leastWidth} to ${mostWidth}, not ${width}`)
}
