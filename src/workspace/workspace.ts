import { randomInt } from 'node:crypto'

import { History, type HistoryPlace } from '../history/history.js'
import type { Release } from '../holds.js'
import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { Author, Plot, SandboxStatus, Transcript } from '../protocol/results.js'
import { localTimestamp } from '../protocol/timestamp.js'
import { readPlot } from '../worker/attachments.js'
import type { RLaunch } from '../worker/launch.js'
import type { Exit, IdleListener, Prompt, RequestEnding, RIdentity, Surroundings } from '../worker/listeners.js'
import { assertMemoryCap } from '../worker/memory-cap.js'
import type { Checkpoint } from './checkpoints/checkpoint.js'
import { checkImage, IMAGE_HEADER_BYTES } from './checkpoints/image-file.js'
import { Timeline } from './checkpoints/timeline.js'
import { notRunError, type Setback, setbackError } from './failures.js'
import { restoreImage } from './operations/copying.js'
import { drawKeptPlot } from './operations/draw-kept-plot.js'
import type { Operation } from './operations/operation.js'
import { CleanText, type TextOptions } from './output/clean-text.js'
import { Queue } from './queue.js'
import { Recall } from './recall.js'
import { Request, type RequestHost, type RequestOptions } from './request.js'
import { type Beginning, Succession } from './succession.js'
import { TranscriptLog, type TranscriptQuery } from './transcript/log.js'
import { WrittenFiles } from './written-files.js'

/** How long R must have been idle before a checkpoint of it at rest is made, so that quick requests don't wait for one. */
const REST_MS = 200
/** The time limit for making an image of a kept page. The person's next command has to wait for it. */
const DRAWING_MS = 10_000

/** The text and prompts are those that belong to no request: of start-up, of idle callbacks and of R's exit. */
export interface WorkspaceOptions extends TextOptions {
  launch: RLaunch
  /** Without a place there is no history, beyond the recent commands that R's own `history()` shows. */
  history?: { place: HistoryPlace; warn(message: string): void }
  /** Gets the lines that `loadhistory()` has read. */
  onHistoryLoaded?(lines: string[]): void
  /** The most output that one request keeps. */
  outputBytes?: number
  /** The most that a returned value may take. By default only memory limits it. */
  valueBytes?: number
  /** Keep a checkpoint from before each request, to undo it or to come back from a crash. */
  recover?: boolean
  /** Hears that R died and the workspace came back, with a sentence that says so. */
  onRecovery?(news: string, wasIdle: boolean): void
  /** The absolute path of an image to start from. */
  restore?: string
}

const noteRest: Operation<null, void> = { access: 'own', perform: (timeline) => timeline.notePresent() }

/** One R workspace over time, and the only way to reach R. It carries out one request at a time. */
export class Workspace {
  readonly history: History
  readonly transcript = new TranscriptLog({
    prompt: () => this.prompt?.text,
    hasPerson: () => this.launch.mode === 'console',
    drawKeptPlot: (key) => this.#drawKeptPlot(key),
  })
  /** Identifies the workspace as clients know it. It changes at a restart, and when the workspace goes back. */
  startedAt = localTimestamp()
  /** Called when `startedAt` has changed because the workspace went back. */
  onRenewal: (() => void) | undefined
  readonly #options: WorkspaceOptions
  readonly #queue = new Queue()
  readonly #recall: Recall
  readonly #host: RequestHost
  readonly #r: Succession
  readonly #timeline: Timeline
  /** Whether a request or a recovery has the worker, so that the queue must wait. */
  #isOccupied = false
  #running: Request<unknown> | undefined
  #restarting: Promise<RIdentity> | undefined
  #stoppedBecause: string | undefined
  /** What a client that knew an earlier `startedAt` is told. */
  #lastChange = ''
  /** R died between requests, and no client has heard that the workspace went back. */
  #untold: { cause: string; setback: Setback } | undefined
  #writtenFiles: WrittenFiles | undefined
  #rest: NodeJS.Timeout | undefined
  #lastGoingBack: Promise<unknown> | undefined
  readonly #releaseSandbox: Release | undefined

  constructor(options: WorkspaceOptions, beginning?: Beginning) {
    const { launch, history, outputBytes = limits.outputBytes, valueBytes = Infinity } = options
    this.#options = options
    this.#host = {
      limits: { outputBytes, valueBytes },
      dequeue: (request) => this.#queue.remove(request),
      killToRecover: (cause) => this.#killToRecover(cause),
      clearWayFor: (request) => request === this.#queue.first && this.#restStep?.cancel(),
      isRescueWaiting: () => this.#queue.first?.operation.replacesR === true,
    }
    // R takes longest to start, so it goes first.
    this.#releaseSandbox = launch.sandbox?.holds.take()
    try {
      assertMemoryCap(launch.maxMemory)
      this.#r = new Succession(launch, beginning ?? beginningOf(options), {
        host: this.#host,
        textOptions: options,
        idleListener: () => this.#idleListener(),
        onChange: () => this.#advance(),
        onRenewal: () => this.#renew('The workspace has gone back to an earlier state'),
      })
    } catch (error) {
      void this.#releaseSandbox?.()
      throw error
    }
    this.#timeline = new Timeline(this.#r, options.recover ?? false)
    this.history = new History(history?.place ?? {}, history?.warn ?? (() => {}))
    this.#recall = new Recall(history && this.history, this.transcript, launch.mode === 'console')
  }

  get pid(): number | undefined {
    return this.#r.worker.pid
  }

  get launch(): RLaunch {
    return this.#r.launch
  }

  /** What did not survive in the checkpoint or image that this workspace began from. */
  get lost(): string[] {
    return this.#r.lostAtStart
  }

  /** It is complete once R is ready. */
  get sandbox(): SandboxStatus | undefined {
    return this.launch.sandbox?.status
  }

  /** Whether a forced stop had to kill R, because it didn't exit in time. */
  get wasKilled(): boolean {
    return this.#r.wasKilled
  }

  /** The prompt that running code is waiting at. */
  get prompt(): Prompt | undefined {
    return this.#r.worker.prompt
  }

  get surroundings(): Surroundings | undefined {
    return this.#r.worker.surroundings
  }

  get activity(): 'starting' | 'idle' | 'busy' | 'stopping' {
    const { state } = this.#r
    // arf's own operations are brief, and a client should no more see them than it sees R's garbage collection.
    if (state === 'serving') return this.#isOccupied && this.#running?.operation.access !== 'own' ? 'busy' : 'idle'
    return state === 'starting' ? 'starting' : 'stopping'
  }

  /** Settles when R is ready or, if it is restarted before that, when its replacement is. */
  get ready(): Promise<RIdentity> {
    return this.#r.ready.catch((error: unknown) => this.#restarting ?? Promise.reject(error))
  }

  /** Resolves when R has gone and was not replaced, once its children are gone and every request has its answer. */
  get exited(): Promise<Exit> {
    return this.#r.exited.then(
      (exit) =>
        this.#restarting?.then(
          () => this.exited,
          () => exit,
        ) ?? exit,
    )
  }

  /** It throws if the parameters are wrong, the queue is full or R is gone. */
  run<Params, Value>(
    operation: Operation<Params, Value>,
    params: Params,
    options: RequestOptions = {},
  ): Request<Value> {
    const request = new Request(operation, params, options, this.#host)
    try {
      this.#assertInformed(request)
      const opening = options.gate?.(request)
      if (opening) opening.then(() => this.#enqueue(request)).catch((error: unknown) => request.refuse(error))
      else this.#enqueue(request)
      return request
    } catch (error) {
      request.refuse(error)
      throw error
    }
  }

  /** It answers while R is busy. */
  async readTranscript(query: TranscriptQuery): Promise<Transcript> {
    const { revision: _, ...transcript } = await this.transcript.read(query)
    return transcript
  }

  /** Puts a line that is not R code in the history and the transcript. */
  note(command: string, author: Author): Promise<void> {
    return this.#recall.note(command, author)
  }

  /** Starts a workspace of its own from a checkpoint of this one, with the same settings. */
  branchFrom(checkpoint: Checkpoint, keepSeed: boolean): Workspace {
    const seed = keepSeed ? undefined : randomInt(2 ** 31 - 1)
    const folder = checkpoint.folder.branch()
    // If no worker comes to hold the folder, this removes it.
    const release = folder.hold()
    try {
      return new Workspace({ ...this.#options, launch: this.launch }, { source: checkpoint, folder, seed })
    } finally {
      void release()
    }
  }

  /** Returns whether there was such a checkpoint. It waits only for a rollback that was asked for first. */
  async releaseCheckpoint(id: string): Promise<boolean> {
    await this.#lastGoingBack
    return this.#timeline.releaseNamed(id)
  }

  /** Interrupts the running request, and returns whether there was one. A runaway idle callback stops too. */
  interrupt(): boolean {
    const running = this.#running
    if (running?.cancel()) return running.operation.access !== 'own'
    this.#r.worker.interruptCallback()
    return false
  }

  /** Acts as Ctrl+C does at a prompt inside R, where the browser forgets an unfinished line and stays open. */
  interruptPrompt(): void {
    this.#r.worker.interruptCallback()
  }

  /** Interrupts the running request and refuses the queued ones, which were meant for the old R. */
  restart(launch = this.launch): Promise<RIdentity> {
    return (this.#restarting ??= this.#replaceR(launch).finally(() => (this.#restarting = undefined)))
  }

  /** Refuses new requests and has R leave by its normal exit. With `force` it drops accepted ones, and ends in bounded time. */
  async stop(reason: string, force: boolean): Promise<Exit> {
    this.#stoppedBecause = reason
    const exit = await this.#stopR(reason, force)
    this.#writtenFiles?.close()
    await this.#timeline.clear()
    await this.#releaseSandbox?.()
    return exit
  }

  /** Stops R by force, and saves the history. */
  async close(reason: string): Promise<void> {
    await this.stop(reason, true)
    await this.history.close()
  }

  /** No request may land in a workspace other than the one that its client had in mind. */
  #assertInformed({ operation, options: { ifStartedAt } }: Request<unknown>): void {
    const untold = operation.access === 'own' ? undefined : this.#untold
    if (untold) {
      this.#untold = undefined
      throw setbackError('R_EXITED', untold.cause, untold.setback, { started: false })
    }
    if (ifStartedAt && this.#restarting) throw notRunError('R is restarting')
    if (ifStartedAt && ifStartedAt !== this.startedAt)
      throw notRunError(this.#lastChange || 'This is another R', { started_at: this.startedAt })
  }

  #enqueue(request: Request<unknown>): void {
    if (request.state !== 'gated') return
    const { closedBecause, state } = this.#r
    const revives = request.operation.replacesR && state === 'exited' && !this.#stoppedBecause && !this.#restarting
    if (closedBecause && !revives) throw notRunError(closedBecause)
    if (request.operation.worksAtPrompt && this.prompt) return void this.#carryOutAside(request)
    if (request.options.isGuest) {
      if (!this.prompt?.isCode) throw new ArfError('R_BUSY', 'R has left the debugger')
      this.#assertInformed(request)
      return void this.#carryOutInBrowser(request)
    }
    this.#queue.add(request)
    // Going back is the way out of an R that ignores interrupts, so it must not wait for that R.
    if (request === this.#queue.first && request.operation.replacesR) {
      this.#restStep?.abandon()
      this.#running?.giveWay()
    }
    if (request.operation.replacesR) this.#lastGoingBack = request.settled
    this.#advance()
  }

  /** The step of a checkpoint at rest, if R hasn't begun it. */
  get #restStep(): Request<unknown> | undefined {
    const step = this.#running?.operation === noteRest ? this.#running.delegate : undefined
    return step?.state === 'sent' ? step : undefined
  }

  #advance(): void {
    const { worker, state, closedBecause } = this.#r
    if (this.#isOccupied) return
    if (worker.exit && state !== 'exited') return void this.#occupy(() => this.#afterExit())
    const request = this.#queue.first
    // An R that is still stuck in an earlier request can only be replaced.
    if (worker.isBusy && !request?.operation.replacesR) return
    if (state !== 'serving' && !(state === 'exited' && request)) return
    // An idle R doesn't keep Node running. If Node exits, the guard ends R.
    worker.keepProcessAlive(request !== undefined || closedBecause !== undefined)
    if (request) void this.#occupy(() => this.#carryOut(request))
    else if (closedBecause) this.#r.quit()
  }

  async #occupy(work: () => Promise<unknown>): Promise<void> {
    this.#isOccupied = true
    await work()
    this.#isOccupied = false
    this.#running = this.#r.onBehalfOf = undefined
    this.#advance()
  }

  async #carryOut(request: Request<unknown>): Promise<void> {
    this.#queue.remove(request)
    this.#running = this.#r.onBehalfOf = request
    const isGuarded = this.#timeline.guards(request)
    const { changes } = request.output
    const written = changes && this.#watchFiles()
    try {
      // The workspace may have gone back while the request was in the queue.
      this.#assertInformed(request)
      if (isGuarded) await this.#timeline.before(request)
      if (written) await written.take()
    } catch (error) {
      // If R has died, the request waits to be refused with the news of what became of the workspace.
      if (this.#r.worker.exit) return void (await this.#afterExit(undefined, request))
      request.refuse(error)
    }

    const entry = request.state === 'over' ? undefined : this.#recall.begin(request)
    const ending = request.state === 'over' ? undefined : await request.start(this.#r.worker, this.#timeline)
    this.#r.onBehalfOf = undefined
    if (request.delegate) await request.delegate.settled
    if (changes && written) changes.files = await written.take()
    const recording = entry && this.#recall.record(request, entry, ending)
    const setback = isGuarded || ending?.outcome === 'exited' ? await this.#afterRequest(request, ending) : undefined
    if (recording) void recording.then(() => request.conclude(setback))
    else request.conclude(setback)
    if (request.operation.access !== 'own') this.#planRest()
  }

  /** The request that opened the browser still has the worker, and its checkpoint stands for the guest too. */
  async #carryOutInBrowser(request: Request<unknown>): Promise<void> {
    const entry = this.#recall.begin(request)
    const ending = await request.start(this.#r.worker)
    if (entry) await this.#recall.record(request, entry, ending)
    request.conclude()
  }

  /** If R dies meanwhile, the request joins the queue, to be refused with the news of what became of the workspace. */
  async #carryOutAside(request: Request<unknown>): Promise<void> {
    try {
      if (!(await request.answerAside(this.#r.worker))) this.#enqueue(request)
    } catch (error) {
      request.refuse(error)
    }
  }

  async #drawKeptPlot(key: string): Promise<Plot | null | undefined> {
    if (this.activity !== 'idle' && !this.prompt?.isCode) return undefined
    const drawing = this.run(drawKeptPlot, { key }, { timeoutMs: DRAWING_MS, interruptOnTimeout: true })
    return drawing.value.then(
      (image) => image && readPlot(image, this.#r.worker.folder.path),
      (error: ArfError) => (error.code === 'R_BUSY' ? undefined : null),
    )
  }

  async #afterRequest(request: Request<unknown>, ending: RequestEnding | undefined): Promise<Setback | undefined> {
    if (ending?.outcome === 'exited') return this.#afterExit(request)
    const setback = await this.#timeline.after(request, request.hasFailed)
    if (setback) await this.#recall.note('# rollback of the last command, which was atomic and failed')
    return setback
  }

  /** `victim` is the request that R died in, and `unsent` one that was about to be sent. */
  async #afterExit(victim?: Request<unknown>, unsent?: Request<unknown>): Promise<Setback | undefined> {
    const { cause, isCrash } = this.#r.worker.exit as Exit
    const wasIdle = !victim?.hasBegun || victim.operation.access === 'own'
    const setback = isCrash && this.#r.mayBeReplaced ? await this.#timeline.recover(wasIdle) : undefined
    const refused = [...(unsent ? [unsent] : []), ...this.#queue.takeAll()]
    if (!setback) {
      const closedBecause = `${cause} and its workspace is gone`
      await this.#r.end(closedBecause, this.#timeline.clearSteps())
      for (const request of refused) request.refuse(notRunError(closedBecause))
      return undefined
    }

    const news = setbackError('R_EXITED', cause, setback, { started: false })
    const isTold = !wasIdle || refused.some(({ operation }) => operation.access !== 'own')
    for (const request of refused) request.refuse(news)
    // The person at a console hears of it at once, and its clients by the change of `startedAt`.
    if (!isTold && this.launch.mode !== 'console') this.#untold = { cause, setback }
    await this.#recall.note(`# rollback, since ${cause}`)
    this.#options.onRecovery?.(
      setbackError('R_EXITED', cause, setback, wasIdle ? undefined : { started: true }).message,
      wasIdle,
    )
    return setback
  }

  #watchFiles(): WrittenFiles {
    // A confined R must not be able to have its owner look into some other folder.
    const root = (this.launch.sandbox ? undefined : this.#r.worker.cwd) ?? this.launch.cwd
    if (this.#writtenFiles?.isWatching(root)) return this.#writtenFiles
    this.#writtenFiles?.close()
    return (this.#writtenFiles = new WrittenFiles(root))
  }

  #killToRecover(cause: string | undefined): boolean {
    const { canRecover } = this.#timeline
    if (canRecover) this.#r.worker.kill(cause)
    return canRecover
  }

  /** Without a checkpoint at rest, a crash between requests would undo one that had been answered. */
  #planRest(): void {
    if (!this.#timeline.wantsRest) return
    const rest = () => {
      const isFree = !this.#isOccupied && !this.#r.closedBecause && this.#timeline.wantsRest
      if (isFree) this.run(noteRest, null)
    }
    this.#rest = this.#rest?.refresh() ?? setTimeout(rest, REST_MS).unref()
  }

  #renew(change: string): string {
    this.#lastChange = change
    this.startedAt = localTimestamp()
    this.onRenewal?.()
    return this.startedAt
  }

  #idleListener(): IdleListener {
    return Object.assign(new CleanText(this.#options), {
      onHistory: (added: string[], wanted: number) => {
        this.#options.onHistoryLoaded?.(added)
        return this.#recall.exchange(added, wanted)
      },
    })
  }

  #stopR(reason: string, force: boolean): Promise<Exit> {
    const exited = this.#r.close(reason, force)
    if (force) for (const request of this.#queue.takeAll()) request.refuse(notRunError(reason))
    this.#advance()
    if (force) this.#running?.cancel()
    // With no request running, this reaches an idle callback that is in the way of the exit, but never `.Last`.
    if (force && !this.#running) this.#r.worker.interrupt()
    return exited
  }

  async #replaceR(launch: RLaunch): Promise<RIdentity> {
    if (!this.#stoppedBecause) await this.#stopR('R is restarting', true)
    if (this.#stoppedBecause) throw notRunError(this.#stoppedBecause)
    this.#untold = undefined
    this.#r.startAfresh(launch)
    this.#renew('R has been restarted and its workspace is gone')
    return this.#r.ready
  }
}

function beginningOf({ launch, restore }: WorkspaceOptions): Beginning {
  if (restore === undefined) return {}
  const isSound = checkImage(restore)
  return { source: { origin: () => ({ launch }), isSound, setUp: restoreImage(restore, IMAGE_HEADER_BYTES) } }
}
