import { Serialized } from '../data/serialize.js'
import { createLog, mayGoUnawaited } from '../debug.js'
import { deferred } from '../deferred.js'
import { ArfError, withData } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { Author, Details } from '../protocol/results.js'
import type { RequestEnding, RequestListener } from '../worker/listeners.js'
import type { EncodedOperation, Outcome, RequestSettings, Statements } from '../worker/messages.js'
import { Cancellation, type StopReason } from './cancellation.js'
import { detailsWithEffect, errorWithEffect, KEPT, type WorkspaceEffect } from './effect.js'
import {
  exitedError,
  interruptedError,
  isCutShortError,
  NOT_STARTED,
  type Progress,
  STALE,
  timeoutError,
} from './failures.js'
import type { Action } from './lineage/entry.js'
import type { Operation, ProcedureContext } from './operations/operation.js'
import { Collector, type OutputLimits } from './output/collector.js'
import { type RequestOptions, toSettings } from './request-options.js'
import { Sequel } from './sequel.js'

const log = createLog('request')
let lastId = 0

/** What came of a request that R completed, with or without an error. */
export interface Reply<Value> {
  outcome: 'success' | 'error' | 'syntaxError'
  details: Details
  /** Undefined after an error. */
  value: Value | undefined
}

/** How a request's time on the worker ended. */
export interface Completion {
  /** `quit` is an exit with status 0. `detached` means that R ignored an interrupt, and was left running. */
  outcome: Exclude<Outcome, 'incomplete'> | 'notRun' | 'quit' | 'exited' | 'detached'
  /** Null only if the caller is told of a success. A request can fail whatever its outcome, as when the output was too large. */
  failure: string | null
  /** Whether R was interrupted, timed out or exited, as opposed to giving an answer. */
  isCutShort: boolean
  durationMs: number
  cwd: string | null
  statements?: Statements
}

/** What a request needs from its scheduler. */
export interface RequestHost {
  readonly limits: OutputLimits
  /** What a request that fails at this moment is told of the workspace. */
  readonly effect: WorkspaceEffect
  catchUp(): void
  dequeue(request: Request<unknown>): void
  /** Tells the worker to skip the request's message, unless R has begun it. */
  withdraw(request: Request<unknown>): void
  interrupt(request: Request<unknown>): void
  /** Kills R if the workspace can then be recovered, and returns whether R was killed. The exit is reported with this `cause`. */
  killToRecover(request: Request<unknown>, cause: string): boolean
  /** Has the scheduler look again. A request whose interrupt R has ignored can be detached for a rollback. */
  advance(): void
}

type Result<Value> = { reply: Reply<Value> } | { error: unknown }

/** docs/architecture.md has a diagram of these phases. */
type Phase<Value> =
  | { name: 'gated' | 'queued' | 'preparing' | 'dropped' | 'settled' }
  | { name: 'sent' | 'begun'; sentAt: number; complete(completion: Completion): void }
  | { name: 'completed'; result: Result<Value>; completion: Completion }

/**
 * One request's phase and result.
 *
 * Its error has `started: false` only if the request was never sent, or if the worker has shown that it never began it. So
 * it is then safe to send the request again.
 */
export class Request<Value> implements RequestListener {
  readonly operation: Operation<unknown, Value>
  /** A procedure has none. */
  readonly encoded: EncodedOperation | undefined
  readonly settings: RequestSettings
  readonly options: RequestOptions
  readonly output: Collector
  /** How the request reads in history or on a screen, if it belongs there. */
  readonly description: string | undefined
  readonly #id = ++lastId
  readonly #params: unknown
  readonly #host: RequestHost
  readonly #cancellation: Cancellation
  readonly #result = deferred<Reply<Value>>()
  readonly #settled = deferred<{ completion?: Completion; effect: WorkspaceEffect }>()
  #phase: Phase<Value> = { name: 'gated' }
  #sequel: Sequel<Value> | undefined

  /** `params` must be what the operation takes. */
  constructor(operation: Operation<unknown, Value>, params: unknown, options: RequestOptions, host: RequestHost) {
    const { timeoutMs, waitedMs = 0 } = options
    const valueLimits = { valueBytes: host.limits.valueBytes, staysSerialized: options.staysSerialized === true }
    this.operation = operation
    this.options = options
    this.encoded = 'encode' in operation ? operation.encode(params, valueLimits) : undefined
    this.description = operation.describe?.(params)
    this.settings = toSettings(options, operation.isInternal)
    this.output = new Collector(options, this.settings.evalMode, host.limits)
    this.#params = params
    this.#host = host
    this.#cancellation = new Cancellation(timeoutMs && Math.max(0, timeoutMs - waitedMs), {
      catchUp: () => host.catchUp(),
      onTimeout: () => this.#onTimeout(),
      onNoAnswer: () => this.#onNoAnswer(),
    })
    void mayGoUnawaited(this.result, 'a request')
  }

  get phase(): Phase<Value>['name'] {
    return this.#phase.name
  }

  get author(): Author {
    return this.options.author ?? { by: 'client' }
  }

  /** What the request asks for, as the workspace's lineage keeps it. */
  get action(): Action | undefined {
    return this.operation.toAction?.(this.#params, this.encoded)
  }

  get assigned(): string | undefined {
    return this.operation.assigns?.(this.#params)
  }

  /** An R error is a reply. The promise rejects if the request was refused or cut short. */
  get result(): Promise<Reply<Value>> {
    return this.#result.promise
  }

  /** For a caller that wants only the value. The promise rejects for an R error too. */
  get value(): Promise<Value> {
    return this.result.then(({ details: { error, workspace }, value }) => {
      if (error !== null) throw new ArfError('R_ERROR', error, undefined, workspace)
      return value as Value
    })
  }

  /** Resolves when R is done with the request, which may be long after `result`. A refused request has no completion. */
  get settled(): Promise<{ completion?: Completion; effect: WorkspaceEffect }> {
    return this.#settled.promise
  }

  /** Whether a client is still waiting for the result, and so will hear what became of the workspace. */
  get isAwaitedByClient(): boolean {
    return !this.operation.isInternal && !this.#result.isSettled
  }

  get isIgnoringInterrupt(): boolean {
    return this.#cancellation.stage === 'ignored'
  }

  /** For a caller that has gone: the request is dropped unless R has begun it. */
  abandon(): void {
    this.#stopSequel('interrupt')
    if (this.phase === 'preparing' || this.phase === 'sent') this.#host.withdraw(this)
    this.#dropIfUnsent()
  }

  /**
   * Drops the request if it is waiting, and interrupts it if R has it. `result` then settles within a bound. Returns
   * false if the request was already over.
   */
  cancel(reason: StopReason = 'interrupt'): boolean {
    if ('complete' in this.#phase) this.#host.catchUp()
    if (this.phase === 'completed' || this.phase === 'settled') return this.#stopSequel(reason)
    if (this.#cancellation.interrupt(reason)) this.#host.interrupt(this)
    this.#dropIfUnsent()
    return true
  }

  /** Fails a request that is at the gate or in the queue. The error must already say what became of the workspace. */
  refuse(error: unknown): void {
    if (this.phase !== 'gated' && this.phase !== 'queued') return
    this.#host.dequeue(this)
    this.#result.reject(error)
    this.#settle(this.#host.effect)
  }

  markQueued(): void {
    this.#enter({ name: 'queued' })
  }

  /** The request has left the queue, and its checkpoint is being made. */
  markPreparing(): void {
    this.#enter({ name: 'preparing' })
  }

  /** Ends a request that was being prepared, without sending it. */
  skip(error: unknown): Completion {
    return this.#complete('notRun', { error })
  }

  /** Resolves when R is done with the request. The caller gets no result until `conclude` is called. */
  start(context: Omit<ProcedureContext, 'author'>, place: 'topLevel' | 'prompt'): Promise<Completion> {
    if (this.phase === 'dropped') return Promise.resolve(this.skip(this.#stoppedError(NOT_STARTED)))
    return new Promise((complete) => {
      const { operation, encoded } = this
      const { worker } = context
      this.#enter({ name: 'sent', sentAt: performance.now(), complete })
      if ('perform' in operation) return void this.#perform(operation.perform, { ...context, author: this.author })
      if (operation.takesCode) this.output.noteCode(encoded?.text ?? '')
      if (operation.takesCode)
        for (const explanation of worker.launch.sandbox?.explainVariablesIn(encoded?.text ?? '') ?? [])
          this.output.onExplanation(explanation)
      worker[place === 'prompt' ? 'runAtPrompt' : 'run'](encoded as EncodedOperation, this.settings, this)
    })
  }

  /** Adds a warning of arf's own to the output of a request that is complete and not yet concluded. */
  addWarning(message: string): void {
    if (this.#phase.name !== 'completed') return
    const { result } = this.#phase
    const told = 'reply' in result ? result.reply.details : (result.error as Partial<ArfError>).data
    this.output.printLine(`Warning: ${message}`)
    if (told && 'stderr' in told) Object.assign(told, this.output.soFar)
    if ('reply' in result) result.reply.details.warnings.push(message)
  }

  /** In place of `conclude`, for a request that was sent to a copy of a checkpoint. The copy's end is no loss to anyone. */
  concludeStale(): void {
    if (this.#phase.name !== 'completed') return
    const { result, completion } = this.#phase
    if ('reply' in result) {
      const { value, details } = result.reply
      Object.assign(value ?? {}, { stale: true })
      if (details.condition) details.error = details.condition.message += `\n${STALE}`
    } else if (completion.isCutShort) {
      const hasDied = new ArfError('R_BUSY', 'R is busy, and the copy that stood in for it has died')
      return this.abort(this.#cancellation.reason ? this.#stoppedError(NOT_STARTED) : hasDied)
    }
    this.conclude(KEPT)
  }

  /** Gives the caller the result and, if that is a failure, the effect that it had on the workspace. */
  conclude(effect: WorkspaceEffect): void {
    if (this.#phase.name !== 'completed') return
    const { result, completion } = this.#phase
    if (effect.workspace === 'rolledBack') this.output.noteChanges(null)
    if ('error' in result) this.#reject(result.error, effect)
    else if (this.#sequel) this.#awaitSequel(this.#sequel, result.reply)
    else if (completion.failure === null) this.#result.resolve(result.reply)
    else this.#result.resolve({ ...result.reply, details: detailsWithEffect(result.reply.details, effect) })
    this.#settle(effect, completion)
  }

  /** Ends the request in any phase, for a fault in arf itself. */
  abort(error: unknown): void {
    this.#result.reject(error)
    this.#settle(this.#host.effect)
  }

  onBegun(): void {
    if (this.#phase.name !== 'sent') return
    this.#enter({ ...this.#phase, name: 'begun' })
    // The timeout came too late to withdraw the request. The request's end may have arrived in the same read, and is
    // the better answer.
    if (this.#cancellation.stage === 'withdrawing') queueMicrotask(() => this.phase === 'begun' && this.#giveUp())
  }

  onChildrenKilled(cause: string): void {
    // The code has lost part of its work, and what it goes on to do with the rest can't be trusted.
    if (!this.#host.killToRecover(this, cause)) this.output.onExplanation({ text: `${cause}.` })
  }

  onOutputLost(): void {
    this.cancel()
  }

  onEnd(ending: RequestEnding): void {
    const outcome = this.phase === 'begun' ? outcomeOf(ending) : 'notRun'
    let result: Result<Value>
    try {
      result = { reply: this.#toReply(ending) }
    } catch (error) {
      result = { error }
    }
    this.#complete(outcome, result, 'cwd' in ending ? ending : undefined)
  }

  async #perform(
    perform: (context: ProcedureContext, params: unknown) => Promise<Value | Sequel<Value>>,
    context: ProcedureContext,
  ) {
    this.onBegun()
    try {
      const given = await perform(context, this.#params)
      const value = given instanceof Sequel ? void (this.#sequel = given) : given
      if (this.#cancellation.reason) this.#stopSequel(this.#cancellation.reason)
      this.#complete('success', { reply: { outcome: 'success', details: this.#details(false, null), value } })
    } catch (error) {
      // A procedure checks its parameters before it changes anything, so a refusal leaves no step to undo.
      const isRefused = error instanceof ArfError && ['INVALID_PARAMS', 'R_BUSY'].includes(error.code)
      const outcome = isRefused && this.operation.isUndoStep ? 'notRun' : 'error'
      this.#complete(outcome, { error: this.#explainProcedureError(error) })
    }
  }

  #awaitSequel({ value }: Sequel<Value>, reply: Reply<Value>): void {
    value.then(
      (ending) => this.#result.resolve({ ...reply, value: ending }),
      (error: unknown) => this.#reject(error, this.#host.effect),
    )
  }

  #stopSequel(reason: StopReason): boolean {
    if (!this.#sequel) return false
    const progress: Progress = { started: true, running: false }
    return this.#sequel.stop(
      reason === 'timeout' ? timeoutError(this.options.timeoutMs, progress) : interruptedError(progress),
    )
  }

  /** A procedure that was interrupted, or that R died in, fails as any other request would. */
  #explainProcedureError(error: unknown): unknown {
    const progress = this.#progress(false)
    if (this.#cancellation.stage === 'interrupting' || this.isIgnoringInterrupt) return this.#stoppedError(progress)
    const hasExited = error instanceof ArfError && error.code === 'R_EXITED'
    return hasExited ? withData(error, progress) : error
  }

  /** Throws if R did not complete the request. */
  #toReply(ending: RequestEnding): Reply<Value> {
    const { output, operation } = this
    if ('report' in ending) output.noteChanges(ending.report)
    if (ending.outcome !== 'error') output.printExplanations(ending)
    if (ending.outcome === 'exited') {
      const wasKilledForIgnoring = this.isIgnoringInterrupt && ending.exit.wasKilled
      const progress = this.#progress(false)
      throw wasKilledForIgnoring ? this.#stoppedError(progress, ending.exit.cause) : exitedError(ending.exit, progress)
    }
    output.assertWhole()
    if (ending.outcome === 'leftPrompt') throw new ArfError('R_BUSY', 'R is busy')
    // Whoever interrupted has been told that the request was stopped, even if R got to its end first.
    if (!('report' in ending) || ending.outcome === 'interrupted' || this.#cancellation.reason === 'interrupt')
      throw this.#stoppedError(this.#progress(ending.outcome === 'detached'))
    const { outcome, report } = ending
    // Incomplete code is the caller's mistake, and not an R error.
    if (outcome === 'incomplete') throw new ArfError('INCOMPLETE_INPUT', 'R code is syntactically incomplete')
    const details = this.#details(outcome !== 'success', report)
    if (outcome !== 'success' || !('decode' in operation)) return { outcome, details, value: undefined }
    const object = ending.value ?? output.object(report)
    return { outcome, details, value: object instanceof Serialized ? (object as Value) : operation.decode(object) }
  }

  #details(hasFailed: boolean, report: Parameters<Collector['details']>[1]): Details {
    const details = this.output.details(hasFailed, report, this.#durationMs)
    return this.options.inBrowser ? { ...details, in_browser: true } : details
  }

  #complete(
    outcome: Completion['outcome'],
    result: Result<Value>,
    { cwd, statements }: Pick<Completion, 'cwd' | 'statements'> = { cwd: null },
  ): Completion {
    const previous = this.#phase
    const failure =
      'error' in result ? String((result.error as Error | undefined)?.message) : result.reply.details.error
    const isCutShort = 'error' in result && isCutShortError(result.error)
    const completion = { outcome, failure, isCutShort, durationMs: this.#durationMs, cwd, statements }
    this.#cancellation.stopTimer()
    this.#enter({ name: 'completed', result, completion })
    if ('complete' in previous) previous.complete(completion)
    return completion
  }

  #onTimeout(): void {
    if (this.options.interruptOnTimeout || this.options.isAtomic) return void this.cancel('timeout')
    // For arf's own operations no one needs to know whether R began them.
    this.#cancellation.withdraw(this.operation.isInternal ? 0 : limits.interruptWaitMs)
    if (this.phase === 'begun') this.#giveUp()
    else this.abandon()
  }

  #onNoAnswer(): void {
    if (!this.isIgnoringInterrupt) return this.#giveUp()
    if (this.#host.killToRecover(this, 'R ignored the interrupt, so it was killed')) return
    this.#giveUp()
    this.#host.advance()
  }

  #dropIfUnsent(): void {
    const { phase } = this
    if (phase !== 'gated' && phase !== 'queued' && phase !== 'preparing') return
    const error = errorWithEffect(this.#stoppedError(NOT_STARTED), this.#host.effect)
    if (phase !== 'preparing') return this.refuse(error)
    this.#enter({ name: 'dropped' })
    this.#result.reject(error)
  }

  /** Answers the caller, though R still has the request. A request that the worker has not yet begun may still begin. */
  #giveUp(): void {
    const progress: Progress = { started: true, running: true, ...this.output.soFar }
    const isUnanswered = this.phase === 'sent' && this.#cancellation.reason === 'timeout'
    const error = this.#stoppedError(progress, isUnanswered ? 'R does not answer, so it may still run' : undefined)
    this.#reject(this.output.fault ?? error, this.#host.effect)
  }

  #progress(running: boolean): Progress {
    return this.phase === 'begun' ? { started: true, running, ...this.output.soFar } : NOT_STARTED
  }

  #stoppedError(progress: Progress, detail?: string): ArfError {
    if (this.#cancellation.reason !== 'timeout') return interruptedError(progress, detail)
    return timeoutError(this.options.timeoutMs, progress, this.phase === 'gated' ? 'was not approved or run' : detail)
  }

  get #durationMs(): number {
    return 'sentAt' in this.#phase ? performance.now() - this.#phase.sentAt : 0
  }

  #reject(error: unknown, effect: WorkspaceEffect): void {
    this.#result.reject(error instanceof ArfError ? errorWithEffect(error, effect) : error)
  }

  #settle(effect: WorkspaceEffect, completion?: Completion): void {
    this.#cancellation.stopTimer()
    this.#enter({ name: 'settled' })
    this.#settled.resolve({ completion, effect })
  }

  #enter(phase: Phase<Value>): void {
    log('%d (%s): %s', this.#id, this.operation.name, phase.name)
    this.#phase = phase
  }
}

function outcomeOf(ending: RequestEnding): Completion['outcome'] {
  const { outcome } = ending
  if (outcome === 'exited') return ending.exit.status?.code === 0 ? 'quit' : 'exited'
  return outcome === 'incomplete' || outcome === 'withdrawn' || outcome === 'leftPrompt' ? 'notRun' : outcome
}
