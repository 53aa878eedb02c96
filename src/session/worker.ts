import { ArfError } from '../protocol/errors.js'
import type { Plot } from '../protocol/results.js'
import { type Deferred, deferred } from '../deferred.js'
import type { Ending, ExitStatus } from '../subprocess/supervision.js'
import { normalizeCode } from './code.js'
import { Channel } from './channel.js'
import { field, numbers, type RObject, stringField, strings } from './data/r-object.js'
import { Unserializer } from './data/unserialize.js'
import { describeExit } from './failures.js'
import { launchOptions, type RLaunch } from './launch.js'
import { type Action, kinds, type Outcome, type WorkerEvent } from './messages.js'
import { readPlot } from './report.js'
import { TextCleaner } from './text.js'

export type Stream = 'stdout' | 'stderr' | 'value'

export interface OutputListener {
  /** R is held back until a returned promise settles. */
  onText(stream: Stream, text: string): Promise<unknown> | void
}

export interface RequestListener extends OutputListener {
  /** Leave in the text the escapes that redraw a line, for a reader that applies them. */
  keepRedraws?: boolean
  /** The `value` text that follows is a new value's. */
  onValue?(isLast: boolean): void
  /** The request began to draw on this page here. */
  onDrawing?(page: number): void
  /** A page that changes after a prompt comes again. R is held back until a returned promise settles. */
  onPlot?(plot: Plot, page: number): Promise<unknown> | void
  /** Resolves with the answer, or with null to decline. It must not reject. */
  onPrompt?(prompt: { text: string; isCode: boolean }): Promise<string | null>
  /** Part of the serialized object that the request returns. The bytes don't outlast the call. */
  onData?(bytes: Buffer): void
}

/** Gets what belongs to no request, the output of start-up included. */
export interface SessionListener extends RequestListener {
  /** Adds lines to the history, and resolves with its last `wanted` commands, oldest first. It must not reject. */
  onHistory?(added: string[], wanted: number): Promise<string[]>
}

export type Completion =
  | { outcome: Outcome; hasBegun: boolean; cwd: string | null; report: RObject }
  | { outcome: 'exited'; status: ExitStatus | null }

export interface RIdentity {
  version: string
  home: string
  /** The last error that a profile printed. */
  error: string | undefined
}

interface Running {
  id: number
  listener: RequestListener
  begun: boolean
  interrupted: boolean
  completion: Deferred<Completion>
}

const streams = { [kinds.stdout]: 'stdout', [kinds.stderr]: 'stderr', [kinds.value]: 'value' } as const
/** Output that is let through after an interrupt though the listener is stalled, so that R can get to its end. */
const SLACK_AFTER_INTERRUPT = 4 * 1024 * 1024

/** One R process, which takes one request at a time. */
export class Worker {
  readonly #channel: Channel
  readonly #idleListener: SessionListener
  readonly #ready = deferred<RIdentity>()
  readonly #exited = deferred<ExitStatus | null>()
  readonly #cleaners = { stdout: new TextCleaner(), stderr: new TextCleaner(), value: new TextCleaner() }
  #attachment: Unserializer | undefined
  #running: Running | undefined
  #lastId = 0
  readonly #stalls = new Set<Promise<unknown>>()
  #slack = 0

  /** It is set ahead of the promises, so a request's completion may find it true. */
  hasExited = false

  constructor(launch: RLaunch, idleListener: SessionListener) {
    this.#idleListener = idleListener
    this.#channel = new Channel(launchOptions(launch), {
      onFrame: (kind, payload) => this.#onFrame(kind, payload),
      onEnd: (ending, earlyOutput) => this.#onEnd(ending, earlyOutput),
    })
  }

  get pid(): number | undefined {
    return this.#channel.pid
  }

  /** Whether R is known to have begun the request. The news takes up to 5 ms. */
  get hasBegun(): boolean {
    return this.#running?.begun ?? false
  }

  get ready(): Promise<RIdentity> {
    return this.#ready.promise
  }

  /** Settles once R and its children are gone. Null means that the guard was lost, and R's status with it. */
  get exited(): Promise<ExitStatus | null> {
    return this.#exited.promise
  }

  run(action: Action, listener: RequestListener = this.#idleListener): Promise<Completion> {
    const id = ++this.#lastId
    this.#running = { id, listener, begun: false, interrupted: false, completion: deferred() }
    const { argument, ...message } = { argument: undefined, ...action }
    this.#channel.send({ id, ...message }, argument)
    return this.#running.completion.promise
  }

  /** The request ends as interrupted even if R finishes it first, so that it never looks as if all of it ran. */
  interrupt(): void {
    if (!this.#running || this.#running.interrupted) return
    this.#running.interrupted = true
    this.#channel.sendUrgent({ type: 'interrupt', id: this.#running.id })
    this.#slack = SLACK_AFTER_INTERRUPT
    this.#channel.resume()
  }

  interruptCallback(): void {
    this.#channel.sendUrgent({ type: 'interruptCallback' })
  }

  /** Skips the request if R, busy with an idle callback, hasn't begun it. */
  withdraw(): void {
    if (this.#running && !this.#running.begun) this.#channel.sendUrgent({ type: 'withdraw', id: this.#running.id })
  }

  kill(): void {
    this.#channel.kill()
  }

  keepProcessAlive(keep: boolean): void {
    this.#channel.keepProcessAlive(keep)
  }

  get #listener(): RequestListener {
    return this.#running?.begun ? this.#running.listener : this.#idleListener
  }

  #onFrame(kind: number, payload: Buffer): void {
    if (kind === kinds.message) this.#onEvent(JSON.parse(payload.toString()) as WorkerEvent)
    else if (kind === kinds.data) this.#running?.listener.onData?.(payload)
    else if (kind === kinds.attachment) (this.#attachment ??= new Unserializer()).push(payload)
    else {
      const stream = streams[kind as keyof typeof streams]
      this.#emit(stream, this.#cleaners[stream].write(payload, this.#listener.keepRedraws))
    }
  }

  #onEvent(event: WorkerEvent): void {
    const running = this.#running
    switch (event.type) {
      case 'printing':
        this.#emit('value', this.#cleaners.value.end())
        return this.#listener.onValue?.(event.last)
      case 'drawing':
        return this.#listener.onDrawing?.(event.page)
      case 'plot': {
        const { plot, page } = readPlot(this.#takeAttachment())
        return this.#holdBack(this.#listener.onPlot?.(plot, page), plot.data.length)
      }
      case 'history':
        return void this.#recall(this.#takeAttachment())
      case 'prompt':
        return void this.#listener.onPrompt?.({ text: event.text, isCode: event.isCode }).then((text) => {
          // A profile's prompt belongs to no request.
          if (running === this.#running)
            this.#channel.send({ id: running?.id ?? 0, type: 'answer', text: text && normalizeCode(text) })
        })
      case 'ready': {
        this.#endText()
        const r = this.#takeAttachment()
        return this.#ready.resolve({
          version: stringField(r, 'version'),
          home: stringField(r, 'home'),
          error: stringField(r, 'error') || undefined,
        })
      }
      case 'begun':
        this.#endText()
        if (running) running.begun = true
        return
      case 'done': {
        this.#endText()
        const outcome = running?.interrupted ? 'interrupted' : event.outcome
        return this.#complete({
          outcome,
          hasBegun: this.hasBegun,
          cwd: event.cwd,
          report: this.#takeAttachment(),
        })
      }
    }
  }

  #takeAttachment(): RObject {
    const attachment = this.#attachment?.end() ?? null
    this.#attachment = undefined
    return attachment
  }

  async #recall(question: RObject): Promise<void> {
    const [wanted = 0] = numbers(field(question, 'wanted'))
    const commands = (await this.#idleListener.onHistory?.(strings(field(question, 'added')), wanted)) ?? []
    const text = commands.map((command) => `${normalizeCode(command).trimEnd()}\n`).join('')
    this.#channel.send({ id: 0, type: 'recall', text })
  }

  #onEnd({ status, spawnFailure }: Ending, earlyOutput: string): void {
    this.hasExited = true
    this.#endText()
    const cause = spawnFailure?.message ?? `${describeExit(status)}${earlyOutput && `:\n${earlyOutput.trim()}`}`
    this.#ready.reject(new ArfError('STARTUP_FAILED', `R failed to start: ${cause}`))
    this.#complete({ outcome: 'exited', status })
    this.#exited.resolve(status)
  }

  #emit(stream: Stream, text: string): void {
    if (text) this.#holdBack(this.#listener.onText(stream, text), text.length)
  }

  /** Holds R back until a listener has dealt with output of this size, if it returned a promise for that. */
  #holdBack(stall: Promise<unknown> | void, size: number): void {
    this.#slack = Math.max(0, this.#slack - size)
    if (!stall) return

    if (this.#slack === 0) this.#channel.pause()
    this.#stalls.add(stall)
    const release = () => {
      if (this.#stalls.delete(stall) && this.#stalls.size === 0) this.#channel.resume()
    }
    stall.then(release, release)
  }

  #endText(): void {
    for (const stream of Object.values(streams)) this.#emit(stream, this.#cleaners[stream].end())
  }

  #complete(completion: Completion): void {
    this.#running?.completion.resolve(completion)
    this.#running = undefined
    // One caller's stalled listener must not hold up the next caller.
    this.#slack = 0
    this.#stalls.clear()
    this.#channel.resume()
  }
}
