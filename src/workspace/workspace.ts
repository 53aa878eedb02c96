import { randomInt } from 'node:crypto'

import { ignoring } from '../debug.js'
import { History, type HistoryPlace } from '../history/history.js'
import type { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { Author, Plot, SandboxStatus, Transcript, Usage } from '../protocol/results.js'
import type { Release } from '../ref-count.js'
import type { Allowance } from '../sandbox/refusals.js'
import { realPath } from '../sandbox/paths.js'
import { filesOfDatabase } from '../sqlite-files.js'
import { readPlot } from '../worker/attachments.js'
import { markOf } from '../worker/family.js'
import type { RLaunch } from '../worker/launch.js'
import type { Exit, IdleListener, Prompt, PromptState } from '../worker/listeners.js'
import { assertMemoryCap } from '../worker/memory-cap.js'
import type { RIdentity } from '../worker/messages.js'
import type { TempFolder } from '../worker/temp-folder.js'
import { Worker } from '../worker/worker.js'
import { Branches } from './branches.js'
import { type Checkpoint, savedImage, type Source } from './checkpoints/checkpoint.js'
import { Checkpoints } from './checkpoints/checkpoints.js'
import { Generation } from './generation.js'
import { Keeper, type KeepPlace } from './keep/keeper.js'
import { type InitialState, WorkerLifecycle } from './lifecycle.js'
import type { Lineage } from './lineage/lineage.js'
import { takeCheckpoint } from './operations/checkpoint.js'
import { drawKeptPlot } from './operations/draw-kept-plot.js'
import type { Operation, ProcedureContext } from './operations/operation.js'
import { traits } from './operations/traits.js'
import type { TextOptions } from './output/clean-text.js'
import { IdleText } from './output/idle-text.js'
import { CommandRecorder } from './recorder.js'
import type { RequestOptions } from './request-options.js'
import { Request } from './request.js'
import { type Gate, Scheduler, type SchedulerParts } from './scheduler.js'
import { type ForkHooks, ScriptForks } from './script-forks.js'
import { Sequels } from './sequel.js'
import { TranscriptLog, type TranscriptQuery } from './transcript/log.js'
import { UsageMeter } from './usage-meter.js'
import { callHelper } from './worker-call.js'
import { WrittenFiles } from './written-files.js'

/** The time limit for making an image of a kept page. The person's next command has to wait for the image. */
const DRAWING_MS = 10_000

/** The text and prompts are those that belong to no request: of start-up, of idle callbacks and of R's exit. */
export interface WorkspaceOptions extends ForkHooks, Pick<SchedulerParts, 'onRecovery' | 'onWarning'> {
  launch: RLaunch
  /** Without a place there is no history, beyond the recent commands that R's own `history()` shows. */
  history?: { place: HistoryPlace; warn(message: string): void }
  /** Gets the lines that `loadhistory()` has read. */
  onHistoryLoaded?(lines: string[]): void
  /** The most output that one request keeps. */
  outputBytes?: number
  /** The most that a returned value may take. By default the only limit is memory. */
  valueBytes?: number
  /** Keep a checkpoint from before each request, to undo it or to come back from a crash. */
  recover?: boolean
  /** The absolute path of an image to start from. */
  restore?: string
  /** What made the workspace in that image, if it is known. */
  restoredLineage?: Lineage
  /** The transcript of a workspace that has ended, which the new workspace continues. */
  earlierTranscript?: TranscriptLog
  /** A branch has no branches of its own. */
  isBranch?: boolean
  /** The property test of the scheduler gives a scripted worker here. */
  workerClass?: typeof Worker
}

export type RunOptions = RequestOptions & { gate?: Gate }

/** One R workspace over time, and the only way to reach R. This class wires the parts together, and holds no state of its own. */
export class Workspace {
  readonly history: History
  readonly generation = new Generation()
  readonly transcript: TranscriptLog
  readonly branches: Branches<Workspace>
  readonly forks: ScriptForks
  readonly writtenFiles = new WrittenFiles()
  /** These get the text that belongs to no request, as the option `onText` does. */
  readonly idleTextListeners = new Set<(text: string) => void>()
  readonly #options: WorkspaceOptions
  readonly #lifecycle: WorkerLifecycle
  readonly #checkpoints: Checkpoints
  readonly #recorder: CommandRecorder
  readonly #usage = new UsageMeter()
  readonly #sequels = new Sequels()
  readonly #scheduler: Scheduler
  readonly #releaseSandbox: Release | undefined
  #keeper: Keeper | undefined

  constructor(options: WorkspaceOptions, initial?: InitialState) {
    const { launch, history, restore, outputBytes = limits.outputBytes, valueBytes = Infinity } = options
    const { workerClass = Worker } = options
    const onChange = () => this.#scheduler.advance()
    this.#options = options
    // R takes longest to start, so it goes first.
    this.#releaseSandbox = launch.sandbox?.refCount.retain()
    try {
      assertMemoryCap(launch.maxMemory)
      initial ??= restore === undefined ? {} : { source: savedImage(restore, launch, options.restoredLineage) }
      this.#lifecycle = new WorkerLifecycle(launch, initial, {
        startWorker: (origin) => this.#usage.add(new workerClass(origin, this.#idleListener(), onChange)),
        text: options,
        onChange,
        beforeQuit: () => this.#keeper?.beforeQuit(),
        onRestart: () => {
          this.#keeper?.afterRestart()
          this.generation.noteRestart()
        },
      })
    } catch (error) {
      void this.#releaseSandbox?.()
      throw error
    }
    const source = {
      prompt: () => this.prompt?.text,
      hasPerson: () => this.launch.mode === 'console',
      drawKeptPlot: (key: string) => this.#drawKeptPlot(key),
    }
    this.transcript = new TranscriptLog(source, options.earlierTranscript)
    this.history = new History(history?.place ?? {}, history?.warn ?? (() => {}))
    const historyFiles = history?.place.path ? filesOfDatabase(realPath(history.place.path)) : []
    this.writtenFiles.ignore((path) => historyFiles.includes(path))
    this.#checkpoints = new Checkpoints(this.#lifecycle, this.generation, options.recover ?? false)
    this.#recorder = new CommandRecorder(history && this.history, this.transcript, launch.mode === 'console')
    this.branches = new Branches({
      obstacle: options.isBranch ? 'A branch has no branches' : launch.mode && "A person's console has no branches",
      takeCheckpoint: (asking) => this.run(takeCheckpoint, null, { ...asking, acceptsStale: true }).value,
      startBranch: (source, folder) => this.#startBranch(source, folder),
    })
    this.forks = new ScriptForks({
      obstacle: launch.mode && "A person's console has no forks. Start a session for them with `arf headless`",
      refusal: () => this.#lifecycle.refusal(false),
      takeCheckpoint: (asking) => this.run(takeCheckpoint, null, asking),
      findCheckpoint: (id) => this.#checkpoints.named.find(id).checkpoint,
      start: (checkpoint, hooks) => this.#startFork(checkpoint, hooks),
      note: (command, author) => this.#recorder.note(command, author),
    })
    this.#scheduler = new Scheduler({
      branches: this.branches,
      lifecycle: this.#lifecycle,
      generation: this.generation,
      checkpoints: this.#checkpoints,
      recorder: this.#recorder,
      writtenFiles: this.writtenFiles,
      limits: { outputBytes, valueBytes },
      onRecovery: options.onRecovery,
      onWarning: options.onWarning,
    })
  }

  get pid(): number | undefined {
    return this.#lifecycle.worker.pid
  }

  get launch(): RLaunch {
    return this.#lifecycle.worker.launch
  }

  /** What did not survive in the checkpoint or image that this workspace began from. */
  get lost(): string[] {
    return this.#keeper?.resumedAtStart?.lost ?? this.#lifecycle.lostAtStart
  }

  /** It is set once the workspace is being kept for a later session. */
  get keeper(): Keeper | undefined {
    return this.#keeper
  }

  /** All that made the workspace, up to the last request that has ended. */
  get lineage(): Lineage {
    return this.#lifecycle.lineage
  }

  get hasUndo(): boolean {
    return this.#checkpoints.timeline.isAutomatic
  }

  /** It is known once R is ready. */
  get rVersion(): string | undefined {
    return this.#lifecycle.worker.r?.version
  }

  /** The status is complete once R is ready. */
  get sandbox(): SandboxStatus | undefined {
    return this.launch.sandbox?.status
  }

  /** The prompt that running code is waiting at. */
  get prompt(): Prompt | undefined {
    return this.#lifecycle.worker.prompt
  }

  get promptState(): PromptState | undefined {
    return this.#lifecycle.worker.promptState
  }

  get activity(): 'starting' | 'idle' | 'busy' | 'stopping' {
    const { state } = this.#lifecycle
    if (state === 'quitting' || state === 'exited') return 'stopping'
    return state === 'starting' ? state : this.#scheduler.isBusy ? 'busy' : 'idle'
  }

  /** Settles when R is ready or, if it is restarted before that, when its replacement is. */
  get ready(): Promise<RIdentity> {
    return this.#lifecycle.ready
  }

  /** Resolves when R has gone and was not replaced, once its children are gone and every request has its answer. */
  get exited(): Promise<Exit> {
    return this.#lifecycle.exited
  }

  /** Throws if the parameters are wrong, the queue is full or R is gone. */
  run<Params, Value>(operation: Operation<Params, Value>, params: Params, options: RunOptions = {}): Request<Value> {
    if (operation.hasSequel) this.#sequels.assertRoom()
    // An undo has to know what the host's calls changed, in order to keep it.
    const isTracked = options.role === 'host' && operation.isUndoStep && this.hasUndo
    const request = new Request(operation, params, isTracked ? { ...options, changes: true } : options, this.#scheduler)
    this.#keeper?.follow(request)
    this.#scheduler.submit(request, options.gate)
    if (operation.hasSequel) this.#sequels.add(request)
    return request
  }

  /** Keeps each later change for another session. A fork or a branch of this workspace is not kept. */
  keepIn(place: KeepPlace, resumedAtStart?: Keeper['resumedAtStart']): void {
    this.#keeper = new Keeper(place, resumedAtStart, {
      lifecycle: this.#lifecycle,
      timeline: this.#checkpoints.timeline,
      isIdle: () => this.activity === 'idle',
      run: (operation) => this.run(operation, null),
    })
  }

  /** Does the work in its turn, with the worker to itself. It must leave the workspace as it is. */
  async withWorker<Value>(perform: (context: ProcedureContext) => Promise<Value>): Promise<Value> {
    return this.run({ ...traits.look, name: 'withWorker', perform }, null).value
  }

  /** Puts one of a request's refusals to whoever the sandbox may ask, and resolves with a sentence on the outcome. */
  askToAllow(refused: Allowance[]): Promise<string> | undefined {
    return this.launch.sandbox?.ask(refused)
  }

  /** Answers even while R is busy. */
  async readTranscript(query: TranscriptQuery): Promise<Transcript> {
    const { revision: _, ...transcript } = await this.transcript.read(query)
    return transcript
  }

  /** Does what the option `recover` does, for a workspace that no client has used. */
  turnOnRecovery(): void {
    this.#checkpoints.timeline.isAutomatic = true
  }

  /** Puts a line that is not R code in the history and the transcript. */
  note(command: string, author: Author): Promise<void> {
    return this.#recorder.note(command, author)
  }

  /** Starts an independent workspace from a checkpoint of this workspace, with the same settings. */
  branchFrom(checkpoint: Checkpoint, keepSeed: boolean): Workspace {
    const folder = checkpoint.folder.branch()
    // If no worker retains the folder, this release removes it.
    const release = folder.retain()
    try {
      return this.branchAs(this.launch, checkpoint, folder, keepSeed)
    } finally {
      void release()
    }
  }

  /** The same for a workspace that has a launch and a temp folder of its own. */
  branchAs(launch: RLaunch, source: Source, folder: TempFolder, keepSeed = false, isBranch = false): Workspace {
    const seed = keepSeed ? undefined : randomInt(2 ** 31 - 1)
    return new Workspace({ ...this.#options, launch, isBranch }, { source, folder, seed })
  }

  /** Answers even while R is busy, and after it has gone. */
  measureUsage(): Promise<Usage> {
    return this.#usage.read()
  }

  /** Returns whether there was such a checkpoint. Waits only for a rollback that was asked for first. */
  async releaseCheckpoint(id: string): Promise<boolean> {
    await this.#scheduler.rollbacksSettled
    return this.#checkpoints.named.release(id)
  }

  /** Interrupts the running request or else any sequels, and returns whether there was one. A runaway idle callback stops too. */
  interrupt(): boolean {
    return this.#scheduler.interruptRunning() || this.#sequels.cancelAll()
  }

  /** Acts as Ctrl+C does at a prompt inside R, where the browser forgets an unfinished line and stays open. */
  interruptPrompt(): void {
    this.#lifecycle.worker.interruptCallback()
  }

  /** Interrupts the running request and refuses the queued ones, which were meant for the old R. */
  restart(launch = this.launch): Promise<RIdentity> {
    this.#keeper?.hurry()
    const ready = this.#lifecycle.restart(launch)
    this.branches.endAll('The main R has been restarted').catch(ignoring('ending branches'))
    if (this.#lifecycle.loss?.workspace === 'replaced') this.#scheduler.dropAll('refuse')
    return ready
  }

  /**
   * Refuses new requests and has R leave by its normal exit. `force` also drops accepted requests, and bounds the time
   * that stopping takes.
   */
  stop(cause: string, force: boolean): Promise<Exit> {
    return this.#stop(cause, force ? 'refuse' : undefined)
  }

  /** For the workspace's owner: cancels every request, stops R by force, and saves the history. */
  async close(cause: string): Promise<void> {
    await this.#stop(cause, 'cancel')
    await this.history.close()
  }

  async #stop(cause: string, queued: 'refuse' | 'cancel' | undefined): Promise<Exit> {
    this.#keeper?.hurry()
    const exited = this.#lifecycle.stop(cause, queued !== undefined)
    if (queued) this.#scheduler.dropAll(queued)
    else this.#scheduler.advance()
    if (queued) {
      this.forks.cancelAll()
      this.#sequels.cancelAll()
    }
    // Without force, a queued merge still needs its branch.
    const [exit] = await Promise.all([exited, queued && this.branches.endAll(cause)])
    await Promise.all([this.branches.endAll(cause), this.forks.settled, this.#sequels.ended])
    this.writtenFiles.close()
    await this.#keeper?.finish()
    await this.#checkpoints.clear()
    await this.#releaseSandbox?.()
    return exit
  }

  #startBranch(source: Checkpoint, folder: TempFolder): Workspace {
    const { family, folder: own } = this.#lifecycle.worker
    family.shareCap(markOf(folder.path), markOf(own.path))
    const setUp: Source['setUp'] = async (worker, seed) => {
      const lost = await source.setUp(worker, seed)
      await callHelper(worker, 'forget_last')
      return lost
    }
    return this.branchAs(this.launch, { ...source, setUp }, folder, false, true)
  }

  /** A script's fork has no undo and no history of its own. */
  #startFork(source: Checkpoint, hooks: ForkHooks): Workspace {
    const { family, folder: own, launch } = this.#lifecycle.worker
    const { outputBytes } = this.#options
    const folder = source.folder.branch()
    const release = folder.retain()
    try {
      family.shareCap(markOf(folder.path), markOf(own.path))
      return new Workspace({ launch, outputBytes, ...hooks }, { source, folder, seed: randomInt(2 ** 31 - 1) })
    } finally {
      void release()
    }
  }

  async #drawKeptPlot(key: string): Promise<Plot | null | undefined> {
    if (this.activity !== 'idle' && !this.prompt?.isCode) return undefined
    const drawing = this.run(drawKeptPlot, { key }, { timeoutMs: DRAWING_MS, interruptOnTimeout: true })
    return drawing.value.then(
      (image) => image && readPlot(image, this.#lifecycle.worker.folder.path),
      (error: ArfError) => (error.code === 'R_BUSY' ? undefined : null),
    )
  }

  #idleListener(): IdleListener {
    const onText: TextOptions['onText'] = (stream, text) => {
      for (const listener of this.idleTextListeners) listener(text)
      return this.#options.onText?.(stream, text)
    }
    return Object.assign(new IdleText({ ...this.#options, onText }), {
      readInput: this.#options.readInput,
      onHistory: (added: string[], wanted: number) => {
        this.#options.onHistoryLoaded?.(added)
        return this.#recorder.exchangeHistory(added, wanted)
      },
    })
  }
}
