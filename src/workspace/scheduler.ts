import { createLog, logIgnored } from '../debug.js'
import { ArfError } from '../protocol/errors.js'
import type { Exit } from '../worker/listeners.js'
import { passAllowedVariables } from './allowed-variables.js'
import type { Branches } from './branches.js'
import type { Checkpoints } from './checkpoints/checkpoints.js'
import { describeEffect, KEPT, type WorkspaceEffect } from './effect.js'
import { notRunError } from './failures.js'
import type { Generation } from './generation.js'
import type { WorkerLifecycle } from './lifecycle.js'
import { idleCheckpoint } from './operations/checkpoint.js'
import type { OutputLimits } from './output/collector.js'
import { Queue } from './queue.js'
import type { CommandRecorder } from './recorder.js'
import { toEntry } from './request-entry.js'
import { type Completion, Request, type RequestHost } from './request.js'
import { StaleAnswers } from './stale-answers.js'
import type { WrittenFiles } from './written-files.js'

const log = createLog('scheduler')

/**
 * How long R must have been idle before it gets a checkpoint, so that quick requests don't wait for one.
 * R uses that time to see which pages the last step wrote.
 */
const IDLE_CHECKPOINT_MS = 50

/** Called at once. If it returns a promise, the request joins the queue when that resolves, or fails if it rejects. */
export type Gate = (request: Request<unknown>) => Promise<void> | void

export interface SchedulerParts {
  lifecycle: WorkerLifecycle
  generation: Generation
  checkpoints: Checkpoints
  branches: Branches
  recorder: CommandRecorder
  writtenFiles: WrittenFiles
  limits: OutputLimits
  /** Hears that R died and the workspace was recovered, in words for a person. */
  onRecovery?(news: string, wasIdle: boolean): void
  /** Hears that code can no longer be undone. The request that caused that is told too. */
  onWarning?(message: string): void
}

/** Who has the worker. */
type State = { name: 'idle' | 'recovering' } | { name: 'running'; request: Request<unknown> }

/** Gives the worker to one request at a time, in order, and decides what each failure has done to the workspace. */
export class Scheduler implements RequestHost {
  readonly limits: OutputLimits
  readonly #parts: SchedulerParts
  readonly #lifecycle: WorkerLifecycle
  readonly #queue = new Queue()
  readonly #staleAnswers: StaleAnswers
  #state: State = { name: 'idle' }
  #idleTimer: NodeJS.Timeout | undefined

  constructor(parts: SchedulerParts) {
    this.limits = parts.limits
    this.#parts = parts
    this.#lifecycle = parts.lifecycle
    this.#staleAnswers = new StaleAnswers(parts)
  }

  get effect(): WorkspaceEffect {
    return this.#lifecycle.loss ?? KEPT
  }

  /** arf's own operations are brief, and a client should no more see them than it sees R's garbage collection. */
  get isBusy(): boolean {
    return this.#state.name !== 'idle' && !this.#running?.operation.isInternal
  }

  /** Settles when every rollback that has been accepted is over. */
  get rollbacksSettled(): Promise<unknown> | undefined {
    return [this.#running, ...this.#queue].findLast((request) => request?.operation.replacesWorker)?.settled
  }

  /** It throws if the request is refused at once. */
  submit(request: Request<unknown>, gate?: Gate): void {
    try {
      // That the workspace is gone matters more than any earlier change to it.
      this.#assertOpen(request)
      this.#assertKnown(request)
      const opening = gate?.(request)
      if (opening) opening.then(() => this.#accept(request)).catch((error: unknown) => request.refuse(error))
      else this.#accept(request)
    } catch (error) {
      request.refuse(error)
      throw error
    }
  }

  /** Interrupts the running request, and returns whether there was a client's. A runaway idle callback stops too. */
  interruptRunning(): boolean {
    const running = this.#running
    if (running?.cancel()) return !running.operation.isInternal
    this.#lifecycle.worker.interruptCallback()
    return false
  }

  /** For a forced stop. The queued requests are refused or, for a caller that made them all itself, cancelled. */
  dropAll(how: 'refuse' | 'cancel'): void {
    for (const request of this.#queue.takeAll()) {
      if (how === 'cancel') request.cancel()
      else request.refuse(this.#lifecycle.refusal(false))
    }
    this.advance()
    // With no request running, this reaches an idle callback that is in the way of the exit, but never `.Last`.
    if (this.#running) this.#running.cancel()
    else this.#lifecycle.worker.interrupt()
  }

  /** Takes the next step, if there is one. Call it whenever the queue or the worker has changed. */
  advance(): void {
    const next = this.#queue.first
    if (this.#state.name !== 'idle') return next?.operation.replacesWorker ? this.#makeWayForRollback() : undefined
    const { availability, loss } = this.#lifecycle
    if (availability === 'died') void this.#occupy(this.#afterExit())
    else if (availability === 'free' && !next) this.#lifecycle.onIdle()
    else if (!next || availability === 'wait') return
    else if (availability === 'free' || next.operation.replacesWorker) void this.#occupy(this.#run(next), next)
    else if (loss) {
      // The request was accepted behind a rollback, which then failed to bring R back.
      next.refuse(notRunError(loss.cause, loss))
    }
  }

  catchUp(): void {
    this.#lifecycle.worker.catchUp()
  }

  dequeue(request: Request<unknown>): void {
    // The next request may be a rollback, which can run though this one could not.
    if (this.#queue.remove(request)) queueMicrotask(() => this.advance())
  }

  withdraw(request: Request<unknown>): void {
    if (!this.#staleAnswers.stop(request)) this.#lifecycle.worker.withdraw()
  }

  interrupt(request: Request<unknown>): void {
    const { worker } = this.#lifecycle
    if (this.#staleAnswers.stop(request)) return
    if (request === this.#running) this.#lifecycle.interrupt()
    else if (request.options.inBrowser && request.phase === 'begun') worker.interruptCallback()
    // All that the request is waiting for is an idle callback. Had it been sent, the interrupt would have stopped that too.
    else if (request === this.#queue.first && worker.isHeldUp && this.#isOnlyCheckpointing) worker.interrupt()
  }

  killToRecover(request: Request<unknown>, cause: string): boolean {
    const { worker } = this.#lifecycle
    const isToBlame = worker.isBusy && (request === this.#running || request.options.inBrowser === true)
    if (!isToBlame || !this.#parts.checkpoints.recovery.isPossible) return false
    worker.kill(cause)
    return true
  }

  get #running(): Request<unknown> | undefined {
    return this.#state.name === 'running' ? this.#state.request : undefined
  }

  get #isOnlyCheckpointing(): boolean {
    return this.#state.name === 'idle' || this.#running?.operation === idleCheckpoint
  }

  #assertOpen({ operation }: Request<unknown>): void {
    const refusal = this.#lifecycle.refusal(operation.replacesWorker === true)
    if (refusal) throw refusal
  }

  #assertKnown({ operation, options }: Request<unknown>): void {
    if (!operation.isInternal) this.#parts.generation.assertKnown(options.ifStartedAt)
  }

  #accept(request: Request<unknown>): void {
    if (request.phase !== 'gated') return
    const { operation, options } = request
    this.#assertOpen(request)

    const { prompt } = this.#lifecycle.worker
    const waiting = prompt && this.#running
    if (options.inBrowser && !(waiting && prompt.isCode)) throw new ArfError('R_BUSY', 'R has left the debugger')
    if (waiting && (options.inBrowser || operation.worksAtPrompt)) {
      this.#assertKnown(request)
      return void this.#runAtPrompt(request, waiting).catch((error: unknown) => request.abort(error))
    }
    this.#queue.add(request)
    request.markQueued()
    const running = this.#running
    if (options.acceptsStale && running?.operation.isUndoStep && ['sent', 'begun'].includes(running.phase))
      this.#answerStale()
    this.advance()
  }

  /** Call when the running code has its checkpoint, and has begun or is about to. */
  #answerStale(): void {
    for (const request of this.#queue)
      if (request.options.acceptsStale && this.#queue.remove(request)) void this.#staleAnswers.answer(request)
  }

  /** Going back is the way out of an R that is stuck, so a rollback must not wait for that R. */
  #makeWayForRollback(): void {
    const { worker } = this.#lifecycle
    if (this.#running?.isIgnoringInterrupt) worker.detach()
    else if (this.#running?.operation === idleCheckpoint && worker.isHeldUp) worker.withdraw()
  }

  /** `work` has left the state `idle`, and this goes back to it. */
  async #occupy(work: Promise<unknown>, request?: Request<unknown>): Promise<void> {
    try {
      await work
    } catch (error) {
      // This is a fault in arf itself. It fails the request, and must neither end the host nor stop the queue.
      logIgnored('running a request', error)
      request?.abort(error)
    }
    this.#enter({ name: 'idle' })
    this.advance()
  }

  async #run(request: Request<unknown>): Promise<void> {
    const { checkpoints, branches, recorder, writtenFiles } = this.#parts
    const { timeline } = checkpoints
    const { operation, options, output } = request
    const isCovered = options.isAtomic === true || (timeline.isAutomatic && operation.runsUserCode)
    this.#queue.remove(request)
    this.#enter({ name: 'running', request })
    this.#lifecycle.worker.keepProcessAlive(true)
    request.markPreparing()
    if (!operation.isInternal) timeline.role = options.role

    let completion: Completion | undefined
    let isJournaled = false
    try {
      // The workspace may have gone back while the request was in the queue.
      this.#assertKnown(request)
      if (timeline.files.isRecording) await timeline.files.resume()
      const passing = operation.runsUserCode && passAllowedVariables(this.#lifecycle.worker)
      if (passing) await passing
      if (isCovered) await checkpoints.protection.beforeRequest(options.isAtomic === true)
      else if (operation.isInternal && !operation.changesNothing) checkpoints.protection.forgetSpare()
      if (operation.isUndoStep && this.#lifecycle.worker.family.journal) isJournaled = await timeline.beginSet()
      if (output.changes && !isJournaled) await writtenFiles.start(this.#lifecycle.worker)
    } catch (error) {
      completion = request.skip(error)
    }
    const record = request.phase === 'preparing' ? recorder.begin(request) : undefined
    const { worker } = this.#lifecycle
    const folder = worker.cwd ?? worker.launch.cwd
    if (operation.isUndoStep && request.phase === 'preparing' && this.#queue.first) this.#answerStale()
    completion ??= await request.start({ checkpoints, branches, worker }, 'topLevel')
    if (output.changes || timeline.files.isRecording) await this.#reportFiles(request, completion, isJournaled)
    const entry = toEntry(request, completion, folder)
    if (entry) timeline.note(entry)
    const recording = record?.(completion)

    // If R died just after it had answered, the answer stands, and the next request hears of the death.
    const hasDied = completion.isCutShort && this.#lifecycle.availability === 'died'
    const effect = hasDied
      ? await this.#afterExit(request, completion)
      : (this.#lifecycle.loss ?? (isCovered ? await this.#afterCoveredRequest(request, completion) : KEPT))
    timeline.settleFiles()
    // The caller hears only once history has the command, but the next request need not wait for that.
    if (recording) void recording.then(() => request.conclude(effect))
    else request.conclude(effect)
    if (!operation.isInternal) this.#planIdleCheckpoint()
  }

  /** `isJournaled` means that the request has a change set of its own. Otherwise the working folder has been watched. */
  async #reportFiles(request: Request<unknown>, { outcome }: Completion, isJournaled: boolean): Promise<void> {
    const { checkpoints, writtenFiles } = this.#parts
    const { changes } = request.output
    // An R that was left to ignore its interrupt is not idle.
    const recorded = outcome === 'detached' ? undefined : await checkpoints.timeline.files.pause()
    if (outcome === 'notRun') return
    if (changes) Object.assign(changes, isJournaled ? recorded?.changes : await writtenFiles.take())
    if (isJournaled) for (const warning of recorded?.warnings ?? []) request.addWarning(warning)
  }

  /** The request that is waiting at the prompt keeps the worker, and its checkpoint stands for this one too. */
  async #runAtPrompt(request: Request<unknown>, waiting: Request<unknown>): Promise<void> {
    const { checkpoints, branches, recorder } = this.#parts
    const { worker } = this.#lifecycle
    const record = recorder.begin(request)
    const completion = await request.start({ checkpoints, branches, worker }, 'prompt')
    await record?.(completion)
    request.conclude(worker.exit && completion.failure !== null ? (await waiting.settled).effect : this.effect)
  }

  async #afterCoveredRequest(request: Request<unknown>, { outcome, failure }: Completion): Promise<WorkspaceEffect> {
    const hasRun = outcome !== 'notRun' && outcome !== 'syntaxError'
    const { checkpoints, recorder, onWarning } = this.#parts
    const { timeline, protection, recovery } = checkpoints
    const step = hasRun && request.operation.isUndoStep ? (request.description ?? '') : undefined
    const mustRollBack = hasRun && failure !== null && request.options.isAtomic
    const effect = mustRollBack ? await recovery.rollBackAtomic(request.author, step ?? '') : KEPT
    await timeline.afterRequest(effect.workspace === 'kept' ? step : undefined, request.output.changes)
    // R sees no change if the host sets a variable to the value that the model gave it.
    if (timeline.role === 'host' && outcome === 'success' && effect.workspace === 'kept' && request.assigned)
      timeline.steps.noteHostVariables([request.assigned])
    if (effect.workspace === 'rolledBack')
      await recorder.note('# rollback of the last command, which was atomic and failed')
    else if (step !== undefined && timeline.isAutomatic && timeline.role !== 'host') {
      const warning = await protection.afterStep()
      if (warning) request.addWarning(warning)
      if (warning) onWarning?.(warning)
    }
    return this.#lifecycle.loss ?? effect
  }

  /** Recovers the workspace if it can, and refuses the queued requests. `request` is the one that R died in or before. */
  async #afterExit(request?: Request<unknown>, completion?: Completion): Promise<WorkspaceEffect> {
    const { checkpoints, generation, recorder, onRecovery } = this.#parts
    const { timeline, recovery } = checkpoints
    const { worker, state } = this.#lifecycle
    const exit = worker.exit as Exit
    const { cause } = exit
    const wasIdle = !request || request.operation.isInternal || completion?.outcome === 'notRun'
    const step =
      !wasIdle && request.operation.isUndoStep
        ? { code: request.description ?? '', isAwaited: request.isAwaitedByClient }
        : undefined
    this.#enter({ name: 'recovering' })
    // That checkpoint was planned for the R that has died.
    clearTimeout(this.#idleTimer)
    this.#idleTimer = undefined
    const effect = exit.isCrash && state === 'serving' ? await recovery.afterCrash(cause, wasIdle, step) : undefined
    if (!effect) {
      // A stop or a restart that was asked for ends the steps too.
      const hasQuit = !exit.isCrash && state === 'serving' && !this.#lifecycle.isShuttingDown
      const isUndoable = hasQuit && recovery.afterQuit(step?.code)
      const queued = this.#queue.takeAll()
      const cleanup = isUndoable
        ? worker.exited.then(() => timeline.files.end())
        : Promise.all([worker.exited, timeline.clear()])
      const loss = this.#lifecycle.end(exit, cleanup, isUndoable)
      generation.noteEnd()
      await cleanup
      for (const refused of queued) refused.refuse(notRunError(cause, loss))
      return loss
    }

    const queued = this.#queue.takeAll()
    // The person at a console hears of it at once, and its clients by the change of `startedAt`.
    const isHeard = worker.launch.mode === 'console' || [request, ...queued].some((other) => other?.isAwaitedByClient)
    const news = notRunError(cause, effect)
    if (!isHeard) generation.reportToNextRequest(news)
    for (const refused of queued) refused.refuse(generation.completeNews(news, refused.options.ifStartedAt))
    await recorder.note(`# rollback, since ${cause}`)
    onRecovery?.(describeEffect(cause, effect, wasIdle ? 'idle' : 'begun'), wasIdle)
    return this.#lifecycle.loss ?? effect
  }

  /** With a checkpoint of the idle R, the next step waits for none, and a crash between requests undoes nothing. */
  #planIdleCheckpoint(): void {
    if (!this.#parts.checkpoints.protection.needsIdleCheckpoint) return
    const onIdle = () => {
      if (!this.#parts.checkpoints.protection.needsIdleCheckpoint || this.#lifecycle.refusal(false) || this.isBusy)
        return
      // In the queue of an R that is stuck, it would be in the way of a rollback.
      const isFree = this.#state.name === 'idle' && this.#lifecycle.availability === 'free'
      if (isFree) this.submit(new Request(idleCheckpoint, null, {}, this))
      else this.#idleTimer?.refresh()
    }
    this.#idleTimer = this.#idleTimer?.refresh() ?? setTimeout(onIdle, IDLE_CHECKPOINT_MS).unref()
  }

  #enter(state: State): void {
    log(state.name)
    this.#state = state
  }
}
