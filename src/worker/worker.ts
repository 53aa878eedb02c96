import { field, numbers, type RObject, stringField, strings } from '../data/r-object.js'
import { Unserializer } from '../data/unserialize.js'
import { createLog, mayGoUnawaited } from '../debug.js'
import { deferred } from '../deferred.js'
import type { Link } from '../native/binding.js'
import type { Usage } from '../protocol/results.js'
import type { Explanation } from '../sandbox/refusals.js'
import { readPlot, readPromptState, readStatements, readWidget } from './attachments.js'
import { Backpressure } from './backpressure.js'
import type { Channel } from './channel.js'
import type {
  Drain,
  Exit,
  Fork,
  IdleListener,
  OutputListener,
  Prompt,
  PromptState,
  RequestEnding,
  RequestListener,
} from './listeners.js'
import type { FamilyHandle } from './family.js'
import { InputFeed } from './input-feed.js'
import type { RLaunch } from './launch.js'
import { describeCap } from './memory-cap.js'
import { type EncodedOperation, kinds, type RequestSettings, type RIdentity, type WorkerEvent } from './messages.js'
import { type Origin, WorkerProcess } from './process.js'
import { Sleeper } from './sleeper.js'
import type { TempFolder } from './temp-folder.js'

const log = createLog('worker')

const streams = { [kinds.stdout]: 'stdout', [kinds.stderr]: 'stderr', [kinds.value]: 'value' } as const

/** The request that R has been sent and is not done with. */
interface Running {
  id: number
  /** There is none once the request has been withdrawn or detached. */
  listener: RequestListener | undefined
  hasBegun: boolean
  /** The prompt that the request is waiting at. */
  prompt?: Prompt
  /** A client's code that is running at this request's browser, and gets the output meanwhile. */
  inBrowser?: RequestListener
  /** The unanswered prompt queries, by id. */
  promptQueries?: Map<number, RequestListener>
  /** For a checkpoint: the link that its sleeper is to have, and then what came of forking. */
  link?: Link
  fork?: Fork
}

/** One R process, which takes one request at a time. */
export class Worker {
  /** Set before the running request is told of the exit. */
  exit: Exit | undefined
  /** The working folder at the end of the last request. */
  cwd: string | undefined
  /** Only a console's worker reports its prompt state. */
  promptState: PromptState | undefined
  /**
   * It rises whenever the workspace may change without a request: when R begins to run idle callbacks, and when a checkpoint
   * finds that a thread can receive data meanwhile.
   */
  callbackCount = 0
  readonly #process: WorkerProcess
  readonly #channel: Channel
  readonly #backpressure: Backpressure
  readonly #input: InputFeed
  readonly #idleListener: IdleListener
  readonly #onFree: () => void
  readonly #ready = deferred<RIdentity>()
  #r: RIdentity | undefined
  #hasSpoken = false
  #attachment: Unserializer | undefined
  #request: Running | undefined
  #lastId = 0
  /** Only this prompt still takes an answer. R leaves a prompt unanswered for a client's code, or when it is signalled. */
  #latestPrompt: Prompt | undefined

  /** `onFree` is called soon after R is done with a request, or has exited. */
  constructor(origin: Origin, idleListener: IdleListener, onFree: () => void) {
    this.#onFree = onFree
    this.#idleListener = idleListener
    this.#r = 'sleeper' in origin ? origin.sleeper.r : undefined
    this.#process = new WorkerProcess(origin, {
      onFrame: (kind, payload) => this.#onFrame(kind, payload),
      onExit: (exit, startupFailure) => {
        log('%s: %s', this.pid, exit.cause)
        this.exit = exit
        this.launch.sandbox?.listeners.delete(this)
        this.#ready.reject(startupFailure)
        if (!exit.areAllEventsRead) this.#request?.listener?.onBegun?.()
        this.#endRequest({ outcome: 'exited', exit })
      },
      onChildrenKilled: (cause) =>
        this.#request?.listener ? this.#request.listener.onChildrenKilled(cause) : this.#tellIdle(`${cause}.`),
    })
    this.launch.sandbox?.listeners.add(this)
    this.#channel = this.#process.channel
    this.#backpressure = new Backpressure(this.#channel)
    this.#input = new InputFeed(this.#channel, idleListener.readInput)
    // A copy's first request reports its failure to start.
    void mayGoUnawaited(this.ready, 'starting a worker')
  }

  get pid(): number | undefined {
    return this.#process.pid
  }

  /** It is known once R is ready. */
  get r(): RIdentity | undefined {
    return this.#r
  }

  get launch(): RLaunch {
    return this.#process.family.launch
  }

  get family(): FamilyHandle {
    return this.#process.family
  }

  get folder(): TempFolder {
    return this.#process.folder
  }

  /** As of the last `measure`, or of R's exit. */
  get usage(): Usage | undefined {
    return this.#process.usage
  }

  get isBusy(): boolean {
    return this.#request !== undefined
  }

  /**
   * Whether R has been sent a request and has not begun it. For more than a moment, only an idle callback can hold a
   * request up.
   */
  get isHeldUp(): boolean {
    return this.#request?.hasBegun === false
  }

  get prompt(): Prompt | undefined {
    return this.#request?.listener && this.#request.prompt
  }

  get ready(): Promise<RIdentity> {
    return this.#ready.promise
  }

  /** Resolves once R and its children are gone, and its temp folder too unless something else refers to the folder. */
  get exited(): Promise<Exit> {
    return this.#process.gone
  }

  run({ operation, text, argument }: EncodedOperation, settings: RequestSettings, listener: RequestListener): void {
    if (this.exit) return listener.onEnd({ outcome: 'exited', exit: this.exit })
    const id = ++this.#lastId
    const request: Running = (this.#request = { id, listener, hasBegun: false })
    if (operation === 'checkpoint') {
      try {
        this.#process.family.stay(this.folder.path)
        request.link = this.#channel.sendLink({ type: 'link', id })
      } catch (error) {
        request.fork = { obstacle: (error as Error).message }
        return this.#endRequest({ outcome: 'success', cwd: null, report: null })
      }
    }
    this.#channel.send({ type: 'request', request: { id, operation, ...settings }, text }, argument)
  }

  /**
   * For when the running request is waiting at a prompt. A helper runs there as a prompt query. Code is given to the browser as its next
   * line, and ends at the next prompt for code.
   */
  runAtPrompt(
    { operation, text, argument }: EncodedOperation,
    { details }: RequestSettings,
    listener: RequestListener,
  ): void {
    const request = this.#request as Running
    listener.onBegun?.()
    if (operation === 'helper') {
      const id = ++this.#lastId
      ;(request.promptQueries ??= new Map()).set(id, listener)
      return this.#channel.send({ type: 'promptQuery', id, helper: text }, argument)
    }
    this.#tell((output) => output.onEndOfText())
    request.inBrowser = listener
    request.prompt = this.#latestPrompt = undefined
    this.#channel.send({ type: 'runInBrowser', id: request.id, text, wantsPlots: details !== undefined })
  }

  /** Ends the request for its listener, though R goes on with it. The worker stays busy until R is done. */
  detach(): void {
    this.#endListeners({ outcome: 'detached' })
  }

  /**
   * Skips the request if R, busy with an idle callback, hasn't begun it. The listener gets either `onBegun` or the
   * ending `withdrawn`.
   */
  withdraw(): void {
    this.#urge('withdraw')
  }

  /** Withdraws the request, and interrupts R until the request has ended. */
  interrupt(): void {
    this.#urge('interrupt')
  }

  /** Signals R once if it is in an idle callback or at a prompt. */
  interruptCallback(): void {
    this.#channel.sendUrgent({ type: 'interruptCallback' })
  }

  /** Lets R copy, until its next request, up to so many bytes of the pages that it shares with its latest checkpoint. */
  prefault(bytes: number): void {
    this.#channel.send({ type: 'prefault', bytes })
  }

  /** Delivers every frame that has arrived. Node runs timers before it reads, so a timer calls this before it reports a timeout. */
  catchUp(): void {
    this.#process.catchUp()
  }

  /** The exit will be reported with this `cause`. The running request ends with that exit, even if R finishes it first. */
  kill(cause?: string): void {
    this.#process.kill(cause)
  }

  onRefusal(explanation: Explanation): void {
    if (this.#request?.listener) this.#request.listener.output.onExplanation(explanation)
    else this.#tell((output) => void output.onExplanation(explanation))
  }

  measure(): Promise<void> {
    return this.#process.measure()
  }

  keepProcessAlive(keep: boolean): void {
    this.#channel.keepProcessAlive(keep)
  }

  #urge(type: 'withdraw' | 'interrupt'): void {
    if (!this.#request) return
    if (type === 'interrupt') this.#request.prompt = undefined
    this.#channel.sendUrgent({ type, id: this.#request.id })
    this.#backpressure.readAhead()
  }

  /** Throws only if the frame is malformed. */
  #onFrame(kind: number, payload: Buffer): void {
    if (kind === kinds.message) this.#onEvent(JSON.parse(payload.toString()) as WorkerEvent)
    else if (kind === kinds.attachment) (this.#attachment ??= new Unserializer()).push(payload)
    else if (kind === kinds.data) this.#tellRequest((output) => output.onData(payload))
    else if (kind === kinds.image) this.#backpressure.note(this.#request?.listener?.onImage?.(payload), payload.length)
    else {
      const stream = streams[kind as keyof typeof streams]
      if (!stream) throw new Error(`a frame has the unknown kind ${kind}`)
      this.#backpressure.note(
        this.#tell((output) => output.onBytes(stream, payload)),
        payload.length,
      )
    }
    this.#hasSpoken = true
  }

  #onEvent(event: WorkerEvent): void {
    const request = this.#request
    switch (event.type) {
      case 'tempVariables':
        // The worker sends this event before any R code has run. A later event could only have been forged by R code.
        if (this.#hasSpoken) throw new Error('the temp folder can be chosen only at the start')
        return this.#process.chooseFolderAgain(event.variables)
      case 'ready': {
        this.#catchUpOnLimits()
        this.#tell((output) => output.onEndOfText())
        const r = this.#takeAttachment()
        const error = stringField(r, 'error') || undefined
        this.#r = { version: stringField(r, 'version'), home: stringField(r, 'home'), error }
        return this.#ready.resolve(this.#r)
      }
      case 'woken':
        this.#process.noteCopy(event.pid)
        return this.#ready.resolve(this.#r as RIdentity)
      case 'forked':
        if (!request?.link || !Number.isInteger(event.pid)) throw new Error('no checkpoint was asked for')
        request.fork = { sleeper: new Sleeper(event.pid, request.link, this.#process.family, this.#r as RIdentity) }
        request.link = undefined
        if (event.mayFallBehind) this.callbackCount++
        return
      case 'notForked':
        log('%s: not forked, since %s', this.pid, event.obstacle)
        if (request) request.fork = { obstacle: String(event.obstacle) }
        return
      case 'overCap': {
        const text = `R was refused memory, to keep it under ${describeCap(this.launch.maxMemory ?? 0)}. rm() frees what is no longer needed.`
        return this.onRefusal({ text })
      }
      case 'callbacks':
        return void this.callbackCount++
      case 'wantsInput':
        return void this.#input.sendNext()
      case 'quitting':
        this.#process.isQuitting = true
        return
      case 'begun':
        this.#tell((output) => output.onEndOfText())
        if (request) request.hasBegun = true
        return request?.listener?.onBegun?.()
      case 'withdrawn':
        if (event.id !== request?.id) return
        this.#backpressure.stopReadingAhead()
        return this.#endListeners({ outcome: 'withdrawn' })
      case 'printing':
        return void this.#tellRequest((output) => output.onValue(event.isLast))
      case 'drawing':
        return void this.#tellRequest((output) => output.onDrawing(event.page))
      case 'plot': {
        const plot = readPlot(this.#takeAttachment(), this.folder.path)
        return this.#backpressure.note(
          this.#tellRequest((output) => output.onPlot(plot)),
          plot.data.length,
        )
      }
      case 'keptPlot':
      case 'page': {
        const [text = ''] = strings(this.#takeAttachment())
        return void this.#tellRequest((output) =>
          event.type === 'page' ? output.onPage(text) : output.onKeptPlot(text),
        )
      }
      case 'promptState':
        this.promptState = readPromptState(this.#takeAttachment())
        return
      case 'widget': {
        const widget = readWidget(this.#takeAttachment(), this.folder.path)
        return void this.#tellRequest((output) => output.onWidget(widget))
      }
      case 'promptQueryResult': {
        const report = this.#takeAttachment()
        const outcome = field(report, 'error') === null ? 'success' : 'error'
        request?.promptQueries
          ?.get(event.id)
          ?.onEnd({ outcome, cwd: this.cwd ?? null, report, value: field(report, 'value') })
        return void request?.promptQueries?.delete(event.id)
      }
      case 'history':
        return void this.#answerHistoryQuery(this.#takeAttachment())
      case 'prompt': {
        const report = this.#takeAttachment()
        if (event.isCode && request?.hasBegun) request.listener?.output.onBrowserLineEnd(event.outcome, report)
        if (event.isCode) this.#endBrowserRequest({ outcome: event.outcome, cwd: this.cwd ?? null, report })
        return this.#onPrompt({ text: event.text, isCode: event.isCode })
      }
      case 'done': {
        const report = this.#takeAttachment()
        this.cwd = typeof event.cwd === 'string' ? event.cwd : undefined
        this.#catchUpOnLimits()
        const { outcome, hasFailedValue } = event
        const statements = readStatements(event.statements)
        if (!this.#process.isKilled)
          this.#endRequest({ outcome, cwd: this.cwd ?? null, report, hasFailedValue, statements })
      }
    }
  }

  /** The guard has a pipe of its own, so an earlier report from the guard may not have been read yet. */
  #catchUpOnLimits(): void {
    if (this.launch.sandbox || this.launch.maxMemory) this.#process.family.catchUpOnLimits()
  }

  #tellIdle(sentence: string): void {
    void this.#tell((output) => output.onBytes('stderr', Buffer.from(`${sentence}\n`)))
  }

  /** Calls whoever the output now belongs to. What a listener throws must not pass for a fault of the channel. */
  #tell(action: (output: OutputListener) => Drain): Drain {
    if (this.#request?.hasBegun && this.#request.listener) return this.#tellRequest(action)
    try {
      return action(this.#idleListener)
    } catch (error) {
      queueMicrotask(() => {
        throw error
      })
    }
  }

  #tellRequest(action: (output: RequestListener['output']) => Drain): Drain {
    const listener = this.#request?.inBrowser ?? this.#request?.listener
    try {
      return listener && action(listener.output)
    } catch (error) {
      listener?.output.onFault(error)
      listener?.onOutputLost?.()
    }
  }

  #takeAttachment(): RObject {
    const attachment = this.#attachment?.end() ?? null
    this.#attachment = undefined
    return attachment
  }

  async #answerHistoryQuery(question: RObject): Promise<void> {
    const [wanted = 0] = numbers(field(question, 'wanted'))
    const text = await this.#idleListener.onHistory(strings(field(question, 'added')), wanted)
    this.#channel.send({ type: 'historyReply', text })
  }

  #onPrompt(prompt: Prompt): void {
    const request = this.#request
    this.#latestPrompt = prompt
    if (request) request.prompt = prompt
    // The prompts of a client's code at the browser are for the person too.
    const output = (request?.hasBegun && request.listener?.output) || this.#idleListener
    void output.onPrompt?.(prompt).then((text) => {
      if (request?.prompt === prompt) request.prompt = undefined
      if (request !== this.#request || prompt !== this.#latestPrompt) return
      if (text && !prompt.isCode) request?.inBrowser?.output.onAnswer(text)
      // A profile's prompt belongs to no request, and has the id 0.
      this.#channel.send({ type: 'answer', id: request?.id ?? 0, text })
    })
  }

  #endBrowserRequest(ending: RequestEnding): void {
    const request = this.#request
    if (!request?.inBrowser) return
    this.#tell((output) => output.onEndOfText())
    request.inBrowser.onEnd(ending)
    request.inBrowser = undefined
  }

  /** Gives the ending to the running request, and to the requests at its prompt. */
  #endListeners(ending: RequestEnding): void {
    const request = this.#request
    this.#endBrowserRequest(ending)
    this.#tell((output) => output.onEndOfText())
    if (!request) return
    const { listener, promptQueries } = request
    request.listener = request.promptQueries = undefined
    for (const query of promptQueries?.values() ?? [])
      query.onEnd('exit' in ending ? ending : { outcome: 'leftPrompt' })
    listener?.onEnd(ending)
  }

  #endRequest(ending: RequestEnding): void {
    const { listener, link, fork } = this.#request ?? {}
    link?.dispose()
    if (listener && 'report' in ending) ending.fork = fork
    else if (fork && 'sleeper' in fork) void fork.sleeper.release()
    this.#endListeners(ending)
    this.#request = undefined
    this.#backpressure.reset()
    // R's death may have arrived together with this reply, and the next request must then not be sent.
    queueMicrotask(this.#onFree)
  }
}
