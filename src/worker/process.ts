import { dirname } from 'node:path'

import { deferred } from '../deferred.js'
import { ArfError } from '../protocol/errors.js'
import type { Usage } from '../protocol/results.js'
import type { Release } from '../ref-count.js'
import type { ExitStatus } from '../subprocess/supervision.js'
import { Channel, type ChannelListener } from './channel.js'
import type { Compartment } from './compartment.js'
import { Family, type FamilyHandle, type Member } from './family.js'
import type { GuardReplies } from './guard-replies.js'
import type { RLaunch } from './launch.js'
import type { Exit } from './listeners.js'
import { describeCap } from './memory-cap.js'
import type { Sleeper } from './sleeper.js'
import { makeTempFolder, removeTempFolder, TempFolder } from './temp-folder.js'

/** A fresh R, which gets a new temp folder unless it is given one, or a copy of a sleeper, which may enter a new compartment. */
export type Origin =
  { launch: RLaunch; folder?: TempFolder } | { sleeper: Sleeper; folder: TempFolder; family?: Compartment }

export interface ProcessListener extends Pick<ChannelListener, 'onFrame'> {
  /** Follows the last frame. `startupFailure` is the error for a process that never became ready. */
  onExit(exit: Exit, startupFailure: ArfError): void
  /** R's children have been killed for passing the memory cap, and R lives. */
  onChildrenKilled(cause: string): void
}

/** A worker's process, from its start to its exit: its channel, its guard and its temp folder. */
export class WorkerProcess {
  readonly channel: Channel
  readonly family: FamilyHandle
  usage: Usage | undefined
  /** Set when the worker says that R is leaving by its normal exit. */
  isQuitting = false
  readonly #origin: Origin
  readonly #listener: ProcessListener
  readonly #gone = deferred<Exit>()
  readonly #releaseFamily: Release
  #folder: { held: TempFolder; release: Release }
  #measurements: GuardReplies | undefined
  #copyPid: number | undefined
  /** Set once the owner or the guard has killed the process. A `cause` says more than its exit status would. */
  #killing: { cause?: string } | undefined
  #hasExited = false

  constructor(origin: Origin, listener: ProcessListener) {
    this.#origin = origin
    this.#listener = listener
    const undo: (() => unknown)[] = []
    try {
      const isCopy = 'sleeper' in origin
      const { sandbox } = isCopy ? origin.sleeper.family.launch : origin.launch
      const channel = (this.channel = new Channel(!sandbox, {
        onFrame: (kind, payload) => listener.onFrame(kind, payload),
        onCorruption: (cause) => this.kill(`R was ended for corrupting its channel to arf (${cause})`),
        // The guard reports the end of any process that it knows of.
        onHangUp: () => this.#isUnknownToGuard && this.#onEnd(null),
      }))
      undo.push(() => channel.close())
      // A sandbox's rights are fixed at its start, so the folders of R and of all its later copies go in one root.
      const needsRoot = !isCopy && sandbox && !origin.folder
      const root = needsRoot ? makeTempFolder(origin.launch.env, origin.launch.cwd) : undefined
      if (root) undo.push(() => removeTempFolder(root))
      this.family = isCopy
        ? (origin.family ?? origin.sleeper.family)
        : new Family(origin.launch, origin.folder ? dirname(origin.folder.path) : root, channel.native, this.#member)
      if (root) this.family.removeAtEnd(root)
      undo.push((this.#releaseFamily = this.family.refCount.retain()))
      const held =
        origin.folder ?? (root ? new TempFolder(this.family, root).nest() : this.#makeFolder(this.family.launch.env))
      this.#folder = { held, release: held.retain() }
      undo.push(this.#folder.release)
      if (isCopy) origin.sleeper.wake(channel.native, held.path, origin.family?.id)
      else channel.sendUrgent({ type: 'tempFolder', path: held.path })
    } catch (error) {
      this.#hasExited = true
      for (const step of undo) void step()
      throw new ArfError('STARTUP_FAILED', (error as Error).message)
    }
  }

  get pid(): number | undefined {
    return 'sleeper' in this.#origin ? this.#copyPid : this.family.firstPid
  }

  get folder(): TempFolder {
    return this.#folder.held
  }

  /** Resolves once the process is gone, together with the resources that nothing else refers to. */
  get gone(): Promise<Exit> {
    return this.#gone.promise
  }

  get isKilled(): boolean {
    return this.#killing !== undefined
  }

  /** A copy reports its own pid. The guard accepts the pid only if it belongs to one of the guard's children. */
  noteCopy(pid: number): void {
    if (!this.#isUnknownToGuard || !Number.isInteger(pid) || pid < 1) throw new Error('only a copy names itself, once')
    this.family.adopt(pid, this.folder.path, this.#member)
    this.#copyPid = pid
  }

  /** For an R whose `.Renviron` has changed where temp folders go. */
  chooseFolderAgain(variables: NodeJS.ProcessEnv): void {
    if (!this.#origin.folder && !this.family.launch.sandbox) {
      const held = this.#makeFolder(variables)
      void this.#folder.release()
      this.#folder = { held, release: held.retain() }
    }
    this.channel.sendUrgent({ type: 'tempFolder', path: this.folder.path })
  }

  /** Brings `usage` up to date. */
  async measure(): Promise<void> {
    const { pid } = this
    if (this.#hasExited || pid === undefined) return
    await (this.#measurements ??= this.family.newReplies()).ask(() => this.family.measure(pid))
  }

  catchUp(): void {
    if (this.#hasExited || this.channel.isDelivering) return
    this.channel.catchUp()
    this.family.catchUp()
  }

  /** The exit will be reported with this `cause`. */
  kill(cause?: string): void {
    if (this.#hasExited) return
    this.#killing ??= { cause }
    this.channel.keepProcessAlive(true)
    // A copy ends itself when its channel closes.
    if (this.#isUnknownToGuard) queueMicrotask(() => this.#onEnd(null))
    else this.family.end(this.pid)
  }

  get #isUnknownToGuard(): boolean {
    return 'sleeper' in this.#origin && this.#copyPid === undefined
  }

  #makeFolder(variables: NodeJS.ProcessEnv): TempFolder {
    return new TempFolder(this.family, makeTempFolder(variables, this.family.launch.cwd, this.family))
  }

  readonly #member: Member = {
    onEnd: (status, startup) => this.#onEnd(status, startup),
    onUsage: (usage) => {
      this.usage = usage
      this.#measurements?.onReply(usage)
    },
    onOverMemory: (isKilled) => {
      const cap = describeCap(this.family.launch.maxMemory ?? 0)
      if (isKilled) this.#killing ??= { cause: `R was killed for passing ${cap}` }
      else this.#listener.onChildrenKilled(`The programs that R started were killed for passing ${cap}`)
    },
  }

  #onEnd(...[status, startup]: Parameters<Member['onEnd']>): void {
    if (this.#hasExited) return
    this.#hasExited = true
    this.usage &&= { ...this.usage, memoryBytes: 0 }
    this.#measurements?.close()
    const wasKnown = !this.#isUnknownToGuard
    // With no status the guard was lost, and R may live for a moment more.
    const areAllEventsRead = this.channel.close() && status !== null
    const cause =
      this.#killing?.cause ?? (wasKnown ? describeStatus(status) : 'The copy of R ended before it was ready')
    const exit = { status, cause, isCrash: !this.isQuitting, wasKilled: this.isKilled, areAllEventsRead }
    const { sandbox } = this.family.launch
    const spawnFailure = startup?.message && (sandbox?.explainFailure(startup.message) ?? startup.message)
    const explanation = spawnFailure ?? (startup?.output ? `${cause}:\n${startup.output.trim()}` : cause)
    this.#listener.onExit(exit, new ArfError('STARTUP_FAILED', `R failed to start: ${explanation}`))
    void Promise.all([this.#folder.release(), this.#releaseFamily()]).then(() => this.#gone.resolve(exit))
  }
}

function describeStatus(status: ExitStatus | null): string {
  if (!status) return 'R ended because its guard process was killed'
  return status.signal ? `R was killed by ${status.signal}` : `R exited with status ${status.code}`
}
