import { basename, join } from 'node:path'

import { field, numbers, type RObject, stringField, strings } from '../data/r-object.js'
import { Unserializer } from '../data/unserialize.js'
import { deferred } from '../deferred.js'
import { ArfError } from '../protocol/errors.js'
import type { Plot } from '../protocol/results.js'
import type { Ending, ExitStatus } from '../subprocess/supervision.js'
import { Backpressure } from './backpressure.js'
import { Channel } from './channel.js'
import { launchOptions, type RLaunch } from './launch.js'
import type { Exit, IdleListener, OutputListener, RequestEnding, RequestListener, Stall } from './listeners.js'
import { type EncodedOperation, kinds, type RequestSettings, type WorkerEvent } from './messages.js'
import { makeTempFolder, removeTempFolder } from './temp-folder.js'

export interface RIdentity {
  version: string
  home: string
  /** The last error that a profile printed. */
  error: string | undefined
}

const streams = { [kinds.stdout]: 'stdout', [kinds.stderr]: 'stderr', [kinds.value]: 'value' } as const

/** One R process, which takes one request at a time. */
export class Worker {
  /** It is set before the running request hears of the exit. */
  exit: Exit | undefined
  readonly #channel: Channel
  readonly #backpressure: Backpressure
  readonly #idleListener: IdleListener
  readonly #cwd: string
  readonly #ready = deferred<RIdentity>()
  readonly #exited = deferred<Exit>()
  #tempFolder = ''
  #hasSpoken = false
  #attachment: Unserializer | undefined
  #request: { id: number; listener: RequestListener; hasBegun: boolean } | undefined
  #lastId = 0

  constructor(launch: RLaunch, idleListener: IdleListener) {
    this.#idleListener = idleListener
    this.#cwd = launch.cwd ?? '.'
    let channel: Channel | undefined
    try {
      this.#channel = channel = new Channel(launchOptions(launch), {
        onFrame: (kind, payload) => this.#onFrame(kind, payload),
        onEnd: (ending, earlyOutput, corruption) => this.#onEnd(ending, earlyOutput, corruption),
      })
      this.#giveTempFolder(launch.env)
    } catch (error) {
      channel?.kill()
      throw new ArfError('STARTUP_FAILED', (error as Error).message)
    }
    this.#backpressure = new Backpressure(channel)
  }

  get pid(): number | undefined {
    return this.#channel.pid
  }

  get ready(): Promise<RIdentity> {
    return this.#ready.promise
  }

  /** Settles once R and its children are gone. */
  get exited(): Promise<Exit> {
    return this.#exited.promise
  }

  run({ operation, text, argument }: EncodedOperation, settings: RequestSettings, listener: RequestListener): void {
    const id = ++this.#lastId
    this.#request = { id, listener, hasBegun: false }
    this.#channel.send({ type: 'request', request: { id, operation, ...settings }, text }, argument)
  }

  /** Skips the request if R, busy with an idle callback, hasn't begun it. The listener hears which it was. */
  withdraw(): void {
    this.#urge('withdraw')
  }

  /** Withdraws the request, and interrupts R until it is done with it. */
  interrupt(): void {
    this.#urge('interrupt')
  }

  /** Signals R once if it is in an idle callback or at a prompt. */
  interruptCallback(): void {
    this.#channel.sendUrgent({ type: 'interruptCallback' })
  }

  /** Tells the listeners of all that has arrived. A timer runs before Node reads, so it calls this before it judges. */
  catchUp(): void {
    this.#channel.catchUp()
  }

  kill(): void {
    this.#channel.kill()
  }

  keepProcessAlive(keep: boolean): void {
    this.#channel.keepProcessAlive(keep)
  }

  #urge(type: 'withdraw' | 'interrupt'): void {
    if (!this.#request) return
    this.#channel.sendUrgent({ type, id: this.#request.id })
    this.#backpressure.readAhead()
  }

  #giveTempFolder(variables: NodeJS.ProcessEnv): void {
    if (this.#tempFolder) removeTempFolder(this.#tempFolder)
    this.#tempFolder = makeTempFolder(variables, this.#cwd, (path) => this.#channel.removeAtEnd(path))
    this.#channel.sendUrgent({ type: 'tempFolder', path: this.#tempFolder })
  }

  /** It throws if the frame makes no sense, and for nothing else. */
  #onFrame(kind: number, payload: Buffer): void {
    if (kind === kinds.message) this.#onEvent(JSON.parse(payload.toString()) as WorkerEvent)
    else if (kind === kinds.attachment) (this.#attachment ??= new Unserializer()).push(payload)
    else if (kind === kinds.data) this.#tellRequest((output) => output.onData(payload))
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
        // The worker says this before any R code has run. Later it could only be that code's doing.
        if (this.#hasSpoken) throw new Error('the temp folder can be chosen only at the start')
        return this.#giveTempFolder(event.variables)
      case 'ready': {
        this.#tell((output) => output.onEndOfText())
        const r = this.#takeAttachment()
        const error = stringField(r, 'error') || undefined
        return this.#ready.resolve({ version: stringField(r, 'version'), home: stringField(r, 'home'), error })
      }
      case 'begun':
        this.#tell((output) => output.onEndOfText())
        if (request) request.hasBegun = true
        return request?.listener.onBegun()
      case 'withdrawn':
        if (event.id !== request?.id) return
        this.#backpressure.stopReadingAhead()
        return request.listener.onWithdrawn()
      case 'printing':
        return void this.#tellRequest((output) => output.onValue(event.isLast))
      case 'drawing':
        return void this.#tellRequest((output) => output.onDrawing(event.page))
      case 'plot': {
        const { plot, page } = this.#readPlot(this.#takeAttachment())
        return this.#backpressure.note(
          this.#tellRequest((output) => output.onPlot(plot, page)),
          plot.data.length,
        )
      }
      case 'history':
        return void this.#recall(this.#takeAttachment())
      case 'prompt':
        return void this.#tell((output) => {
          void output.onPrompt?.({ text: event.text, isCode: event.isCode }).then((text) => {
            // A profile's prompt belongs to no request, and has the id 0.
            if (request === this.#request) this.#channel.send({ type: 'answer', id: request?.id ?? 0, text })
          })
        })
      case 'done':
        return this.#endRequest({ outcome: event.outcome, cwd: event.cwd, report: this.#takeAttachment() })
    }
  }

  /** Calls whoever the output now belongs to. What a listener throws must not pass for a fault of the channel. */
  #tell(action: (output: OutputListener) => Stall): Stall {
    if (this.#request?.hasBegun) return this.#tellRequest(action)
    try {
      return action(this.#idleListener)
    } catch (error) {
      queueMicrotask(() => {
        throw error
      })
    }
  }

  #tellRequest(action: (output: RequestListener['output']) => Stall): Stall {
    const listener = this.#request?.listener
    try {
      return listener && action(listener.output)
    } catch (error) {
      listener?.onFault(error)
    }
  }

  #takeAttachment(): RObject {
    const attachment = this.#attachment?.end() ?? null
    this.#attachment = undefined
    return attachment
  }

  /** The image comes as bytes. Its path is only passed on, and can't be made to point out of the temp folder. */
  #readPlot(image: RObject): { plot: Plot; page: number } {
    const number = (name: string) => numbers(field(image, name))[0] ?? 0
    const bytes = field(image, 'data')
    const plot: Plot = {
      format: stringField(image, 'format') === 'svg' ? 'svg' : 'png',
      width: number('width'),
      height: number('height'),
      path: join(this.#tempFolder, basename(stringField(image, 'name')).replace(/^\.+/, '')),
      data: Buffer.from(bytes?.type === 'raw' ? bytes.values : []),
    }
    return { plot, page: number('page') }
  }

  async #recall(question: RObject): Promise<void> {
    const [wanted = 0] = numbers(field(question, 'wanted'))
    const text = await this.#idleListener.onHistory(strings(field(question, 'added')), wanted)
    this.#channel.send({ type: 'recall', text })
  }

  #endRequest(ending: RequestEnding): void {
    this.#tell((output) => output.onEndOfText())
    const request = this.#request
    this.#request = undefined
    this.#backpressure.reset()
    request?.listener.onEnd(ending)
  }

  #onEnd({ status, spawnFailure }: Ending, earlyOutput: string, corruption: string | undefined): void {
    // The guard has done this, unless it was killed or R ended before the guard had heard of the folder.
    if (this.#tempFolder) removeTempFolder(this.#tempFolder)
    const cause = corruption ? `R was ended for corrupting its channel to arf (${corruption})` : describeStatus(status)
    const exit = (this.exit = { status, cause })
    const startupCause = spawnFailure?.message ?? `${cause}${earlyOutput && `:\n${earlyOutput.trim()}`}`
    this.#ready.reject(new ArfError('STARTUP_FAILED', `R failed to start: ${startupCause}`))
    this.#endRequest({ outcome: 'exited', exit })
    this.#exited.resolve(exit)
  }
}

function describeStatus(status: ExitStatus | null): string {
  if (!status) return 'R ended because its guard process was killed'
  return status.signal ? `R was killed by ${status.signal}` : `R exited with status ${status.code}`
}
