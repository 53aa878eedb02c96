// The background process of `arf agent`: one folder's R, behind a private socket.
import { randomUUID } from 'node:crypto'
import { realpathSync } from 'node:fs'
import { dirname } from 'node:path'
import { setTimeout } from 'node:timers/promises'
import { setFlagsFromString } from 'node:v8'

import { attempt } from '../attempt.js'
import { createLog, ignoring } from '../debug.js'
import { deferred } from '../deferred.js'
import { FileKeeper, type KeptFile } from '../discovery/keeper.js'
import { addon } from '../native/addon.js'
import { version } from '../native/version.js'
import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { Method } from '../server/dispatch.js'
import { Listener } from '../server/listener.js'
import { openLogFile } from '../server/log-file.js'
import { SocketFile } from '../server/socket-file.js'
import { type Facts, writeInstructions } from '../tools/instructions.js'
import type { ReplyLimits } from '../tools/limits.js'
import { type OwnR, SoughtTarget } from '../tools/sought-target.js'
import { listTools } from '../tools/table.js'
import { type Caller, Workbench } from '../tools/workbench.js'
import type { Claim } from './claim.js'
import { EXIT, type Outcome, type Requests } from './client.js'
import { IdleTimer } from './idle-timer.js'
import { describeSettings, type Place, readRecord, type SessionRecord, type Settings } from './record.js'
import { ShellTools } from './shell-tools.js'
import { withCommandNames } from './signature.js'

const log = createLog('agent')

/** How long R gets to leave by itself and to have its workspace kept. After that this process exits, and the guard ends R. */
const CLOSING_MS = 10_000
/** How long callers get to read their last replies. */
const PARTING_MS = 2000

export interface ServerOptions {
  place: Place
  claim: Claim
  settings: Settings
  choice: OwnR
  own: Facts['own']
  limits: ReplyLimits
  idleSeconds: number
  /** Lines for the caller. The next reply takes all that are there. */
  notes: string[]
}

export class AgentServer {
  readonly #options: ServerOptions
  readonly #id = randomUUID()
  readonly #previous: SessionRecord | undefined
  readonly #socket: SocketFile
  readonly #bench: Workbench<SoughtTarget>
  readonly #tools: ShellTools
  readonly #keeper: FileKeeper
  readonly #idleTimer: IdleTimer
  readonly #ended = deferred()
  #closing: Promise<void> | undefined

  /** It listens before R is ready, so that a start which hangs can still be stopped. */
  constructor(options: ServerOptions) {
    const { place, claim, choice, own, idleSeconds } = options
    // As for `arf mcp`, a model makes too few calls for V8 to compile their functions by itself.
    setFlagsFromString('--always-sparkplug')
    this.#options = options
    this.#previous = readRecord(place)
    const methods = new Map([
      this.#method('ping', async () => ({ stdout: '', stderr: '', status: EXIT.done })),
      this.#method('describe', (_, caller) => this.#attend(caller, () => this.#describe())),
      this.#method('call', (request, caller) => this.#attend(caller, () => this.#tools.call(request, caller))),
      this.#method('stop', () => this.#stop()),
    ])
    const listen = (path: string) => new Listener(path, methods, limits.requestBytes)
    this.#socket = new SocketFile({ bind: undefined, listen, onMove: (_, reason) => log('moved: %s', reason) })
    process.on('exit', () => this.#socket.remove())

    this.#bench = new Workbench((hooks) => new SoughtTarget(this.#guarding(choice), hooks), options.limits)
    this.#tools = new ShellTools(this.#bench, listTools({ own }, options.limits))
    claim.publish(() => this.#record())
    addon().redirectStderr(openLogFile(place.log).descriptor)
    this.#keeper = new FileKeeper([this.#folderAsFile(), this.#socket, claim], (problem) => log('%s', problem))
    this.#idleTimer = new IdleTimer(idleSeconds * 1000, () => this.#end(`it had no call for ${idleSeconds} seconds`))
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => this.#end(`it got ${signal}`))
    options.notes.push(...this.#describeStart())
  }

  /** Settles when the session has ended, and the process may exit. */
  get ended(): Promise<void> {
    return this.#ended.promise
  }

  /** Settles when R is ready. If R can't start, the session ends and leaves no trace of its flags. */
  async ready(): Promise<void> {
    const cutShort = () => this.ended.then(() => Promise.reject(new Error('the session was stopped first')))
    try {
      await this.#idleTimer.during(() => Promise.race([this.#bench.target.session(), cutShort()]))
    } catch (error) {
      await this.#close(this.#previous)
      throw error
    }
  }

  #method<Name extends keyof Requests>(
    name: Name,
    answer: (request: Requests[Name], caller: Caller) => Promise<Outcome>,
  ): [string, Method] {
    const method: Method = (params, peer) => {
      const request = params as Requests[Name] & { id?: string }
      if (request.id !== this.#id || this.#closing)
        throw new ArfError('METHOD_NOT_FOUND', 'That session is no longer at this socket')
      const controller = new AbortController()
      peer.onLeft = () => controller.abort()
      // A caller that is killed has most likely met its shell tool's timeout, so its code goes on.
      return answer(request, { signal: controller.signal, limits: this.#options.limits, isStop: () => false })
    }
    return [`agent_${name}`, method]
  }

  /** Keeps the session from being idle for as long as the call or its code lasts, and adds the notes to the reply. */
  async #attend(caller: Caller, answer: () => Promise<Outcome>): Promise<Outcome> {
    const answering = answer()
    const untilResting = () => this.#bench.untilResting({ ...caller, signal: new AbortController().signal })
    void this.#idleTimer.during(() => answering.catch(ignoring('answering a call')).then(untilResting))
    const outcome = await answering
    caller.signal.throwIfAborted()
    const notes = this.#options.notes.splice(0).map((note) => `[${note}]\n`)
    return { ...outcome, stderr: notes.join('') + outcome.stderr }
  }

  async #describe(): Promise<Outcome> {
    const { own, settings } = this.#options
    const instructions = withCommandNames(writeInstructions({ ...(await this.#bench.target.info()), own }))
    const stdout = `The session is running, with pid ${process.pid} and ${describeSettings(settings)}.\n${instructions}\n`
    return { stdout, stderr: '', status: EXIT.done }
  }

  /** A caller must never take a new R for the one that it knew. */
  #describeStart(): string[] {
    const { place, settings, choice, own } = this.#options
    const previous = this.#previous
    const killed =
      'it was killed. If that happens after every command, this shell ends its background processes: ask the user to run `arf agent start` in a terminal'
    return [
      previous && `The last R session in this folder has ended, because ${previous.ending ?? killed}.`,
      `Started a new R session in ${place.folder}${settings.flags.length > 0 ? `, with ${settings.flags.join(' ')}` : ''}.`,
      own?.sandbox &&
        !choice.project.isLikely &&
        "R can't write here, since this is the home folder or above it. Work in a project's folder.",
    ].filter((note) => typeof note === 'string')
  }

  #record(): SessionRecord {
    const { place, settings } = this.#options
    const [id, socket, tools] = [this.#id, this.#socket.path, this.#tools.signatures]
    return { id, folder: place.folder, pid: process.pid, socket, version, settings, tools }
  }

  /** The socket may be in a folder that R can otherwise write, such as /tmp. */
  #guarding(choice: OwnR): OwnR {
    const findR = async () => {
      const { ownerPaths, ...options } = await choice.findR()
      const ownersFiles = [...(ownerPaths?.ownersFiles ?? []), ...this.#socket.paths.map((path) => dirname(path))]
      return { ...options, ownerPaths: { ...ownerPaths, ownersFiles } }
    }
    return { ...choice, findR }
  }

  /** No command could ever reach the session of a deleted folder. One that was only moved may be moved back. */
  #folderAsFile(): KeptFile {
    return {
      name: 'folder',
      paths: [this.#options.place.folder],
      isInPlace: () => attempt(() => realpathSync.native('.')) !== undefined,
      restore: () => void this.#close(undefined),
    }
  }

  async #stop(): Promise<Outcome> {
    await this.#close(undefined)
    return { stdout: `Stopped the R session in ${this.#options.place.folder}.\n`, stderr: '', status: EXIT.done }
  }

  #end(ending: string): void {
    void this.#close({ ...this.#record(), ending })
  }

  /** Settles when R has gone. The first reason to close wins. */
  #close(record: SessionRecord | undefined): Promise<void> {
    return (this.#closing ??= (async () => {
      log('closing: %s', record?.ending ?? 'for good')
      // The keeper may be the caller, and in the middle of restoring its files.
      await Promise.resolve()
      this.#keeper.stop()
      await Promise.race([this.#bench.close().catch(ignoring('closing R')), setTimeout(CLOSING_MS)])
      this.#options.claim.leave(record)
      this.#socket.remove()
      void this.#socket.listener.close(setTimeout(PARTING_MS)).then(this.#ended.resolve)
    })())
  }
}
