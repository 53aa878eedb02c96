import { existsSync } from 'node:fs'

import { attempt } from '../attempt.js'
import { addon } from '../native/addon.js'
import type { Channel, GuardEvent, WorkerGuard } from '../native/binding.js'
import type { Usage } from '../protocol/results.js'
import { RefCount } from '../ref-count.js'
import { type ExitStatus, Supervision, toStatus } from '../subprocess/supervision.js'
import { GuardReplies } from './guard-replies.js'
import { Journal } from './journal.js'
import { launchOptions, type RLaunch } from './launch.js'

/** Hears what the guard reports of one worker. */
export interface Member {
  /** `startupFailure` explains an end that came before the process was ready. */
  onEnd(status: ExitStatus | null, startupFailure?: { message?: string; output: string }): void
  /** Its children have been killed for passing the memory cap, and with `isKilled` so has the worker. */
  onOverMemory(isKilled: boolean): void
  onUsage(usage: Usage): void
}

export type CompartmentEvent = Extract<GuardEvent, { type: 'refused' | 'files' | 'policySet' | 'compartmentClosed' }>

/** What a worker needs of its family. A pool's session gets this from its compartment. */
export type FamilyHandle = Pick<
  Family,
  | 'refCount'
  | 'launch'
  | 'env'
  | 'journal'
  | 'firstPid'
  | 'removeAtEnd'
  | 'stay'
  | 'end'
  | 'spare'
  | 'shareCap'
  | 'measure'
  | 'newReplies'
  | 'catchUp'
  | 'catchUpOnLimits'
> & { adopt(pid: number, folder: string, copy: Member): void }

/** A guard, with the worker that it started and every copy that has been made of that worker. */
export class Family {
  readonly refCount = new RefCount(() => this.#close())
  readonly launch: RLaunch
  /** The variables that the first worker was started with. */
  readonly env: NodeJS.ProcessEnv
  /** Only the sandbox on Linux has a supervisor, which sees the changes to files. */
  readonly journal: Journal | undefined
  readonly #native: WorkerGuard
  readonly #replies: GuardReplies
  readonly #supervision: Supervision
  readonly #cleanedUp: Promise<unknown>
  readonly #tempRoot: string
  readonly #stores: string[]
  readonly #copies = new Map<number, Member>()
  readonly #compartments = new Map<number, (event: CompartmentEvent) => void>()
  readonly #awaited = new Set<GuardReplies>()
  #lastCompartment = 0
  #first: Member | undefined
  /** Reports that have been read, and not yet acted on. */
  #unheeded: GuardEvent[] = []
  #stays = false
  /** The first worker is to be ended as soon as its pid is known. */
  #isFirstDoomed = false

  constructor(launch: RLaunch, tempRoot: string | undefined, channel: Channel, first: Member) {
    const cwd = folderToEnter(launch)
    const stores = process.platform === 'linux' ? launch.sandbox?.nameUndoStores(tempRoot ?? '') : undefined
    const options = { ...launchOptions(launch, tempRoot, stores), cwd }
    this.launch = launch
    this.env = options.env
    this.#tempRoot = tempRoot ?? ''
    this.#stores = stores ?? []
    this.#first = first
    this.#native = new (addon().WorkerGuard)(options, channel, () => this.catchUp())
    // Each worker's own channel says whether Node has to stay for it.
    this.#native.keepProcessAlive(false)
    this.#supervision = new Supervision(this.#native, options.budgetMs)
    this.#replies = this.newReplies()
    this.journal = stores && new Journal(this.#native, this.#replies, stores)
    launch.sandbox?.guards.add(this)
    this.#cleanedUp = this.#supervision.ended.then(({ cleanup }) =>
      cleanup ? undefined : this.journal?.removeStores(),
    )
  }

  /** For a compartment's own orders. */
  get guard(): Pick<WorkerGuard, 'orderFiles' | 'setPolicy' | 'closeCompartment'> {
    return this.#native
  }

  get firstPid(): number | undefined {
    return this.#supervision.pid
  }

  /** Has the guard remove the path at its end, even if this process has been killed. */
  removeAtEnd(path: string): void {
    this.#native.removeAtEnd(path)
  }

  /** Has the guard outlive the first worker, for the sake of what else is held. `folder` is that worker's temp folder. */
  stay(folder: string): void {
    if (!this.#stays) this.#native.stay(markOf(folder))
    this.#stays = true
  }

  adopt(pid: number, folder: string, copy: Member, compartment?: number): void {
    if (this.#supervision.ending || this.#copies.has(pid)) return queueMicrotask(() => copy.onEnd(null))
    this.#copies.set(pid, copy)
    this.#native.adopt(pid, markOf(folder), compartment)
  }

  /** Has the guard end a worker, whatever it is doing. With no pid, it is the first. */
  end(pid = this.firstPid): void {
    if (!this.#stays) void this.#supervision.close()
    else if (pid === undefined) this.#isFirstDoomed = true
    else this.#native.endChild(pid)
  }

  /** Leaves a checkpoint out of the memory cap and the usage, which are for the work that R is doing. */
  spare(pid: number): void {
    this.#native.spare(pid)
  }

  /** Has the workers of one mark count towards the memory cap of those of another. */
  shareCap(branchMark: string, mainMark: string): void {
    if (this.launch.maxMemory !== undefined) this.#native.shareCap(branchMark, mainMark)
  }

  /** Replaces the sandbox's policy, given as JSON. Resolves with whether it is in force, or with undefined if the guard has gone. */
  setPolicy(policy: string): Promise<boolean | undefined> {
    return this.#replies.ask<boolean>(() => this.#native.setPolicy(policy))
  }

  /** For a sandbox that has been widened. */
  async refreshPolicy(): Promise<boolean | undefined> {
    const policy = this.launch.sandbox?.widenedPolicy(this.#tempRoot, this.#stores)
    return policy !== undefined && this.setPolicy(policy)
  }

  /** The worker's `onUsage` gets the answer. */
  measure(pid: number): void {
    this.#native.measure(pid)
  }

  /** For a series of orders that is answered apart from any other. Node keeps running while any series waits. */
  newReplies(): GuardReplies {
    const replies: GuardReplies = new GuardReplies({
      keepProcessAlive: (keep) => {
        if (keep) this.#awaited.add(replies)
        else this.#awaited.delete(replies)
        this.#native.keepProcessAlive(this.#awaited.size > 0)
      },
    })
    return replies
  }

  /** Returns the compartment's id. Its last event is `compartmentClosed`, even if the guard is killed. */
  openCompartment(policy: string, onEvent: (event: CompartmentEvent) => void): number {
    if (this.#supervision.ending) throw new Error("the template's guard has gone")
    const id = ++this.#lastCompartment
    this.#native.openCompartment(id, policy)
    this.#compartments.set(id, onEvent)
    return id
  }

  /** Passes on what the guard has stopped so far. Unlike `catchUp` it ends no worker, so it is safe at any time. */
  catchUpOnLimits(): void {
    if (this.#supervision.ending) return
    const { sandbox } = this.launch
    for (const event of this.#native.poll()) {
      if ('compartment' in event && typeof event.compartment === 'number') this.#tell(event.compartment, event)
      else if (event.type === 'usage') {
        const { memoryBytes, cpuMs, writtenBytes } = event
        ;(this.#copies.get(event.pid) ?? this.#first)?.onUsage({ memoryBytes, cpuMs, writtenBytes })
      } else if (event.type === 'refused') sandbox?.tell(event)
      else if (event.type === 'confined' && sandbox) sandbox.notEnforced = event.notEnforced
      else if (event.type === 'files') this.#replies.onReply(JSON.parse(event.reply))
      else if (event.type === 'policySet') this.#replies.onReply(event.isInForce)
      else if (event.type === 'overMemory') (this.#copies.get(event.pid) ?? this.#first)?.onOverMemory(event.isKilled)
      else if (this.#unheeded.push(event) === 1) queueMicrotask(() => this.catchUp())
    }
  }

  /** Takes in the guard's reports. */
  catchUp(): void {
    if (this.#supervision.ending) return
    this.catchUpOnLimits()
    const events = this.#unheeded.splice(0)
    this.#supervision.note(events)
    for (const event of events) {
      if (event.type === 'started' && this.#isFirstDoomed) this.end()
      if (event.type !== 'childEnded') continue
      const copy = this.#copies.get(event.pid)
      this.#copies.delete(event.pid)
      if (copy) copy.onEnd(toStatus(event))
      else this.#endFirst(toStatus(event))
    }
    this.#noteGuardEnd()
  }

  #tell(compartment: number, event: CompartmentEvent): void {
    this.#compartments.get(compartment)?.(event)
    if (event.type === 'compartmentClosed') this.#compartments.delete(compartment)
  }

  #noteGuardEnd(): void {
    const { ending } = this.#supervision
    if (!ending) return
    this.#endFirst(ending.status, ending.spawnFailure?.message)
    this.launch.sandbox?.guards.delete(this)
    this.#replies.close()
    for (const compartment of this.#compartments.keys())
      this.#tell(compartment, { type: 'compartmentClosed', compartment })
    this.#native.dispose()
    for (const copy of this.#copies.values()) copy.onEnd(null)
    this.#copies.clear()
  }

  #endFirst(status: ExitStatus | null, message?: string): void {
    const first = this.#first
    this.#first = undefined
    first?.onEnd(status, { message, output: this.#native.earlyOutput().toString() })
  }

  #close(): Promise<unknown> {
    this.#replies.close()
    this.#native.keepProcessAlive(true)
    void this.#supervision.close()
    return this.#cleanedUp
  }
}

/** A deleted folder can't be entered, but R can inherit it from a process that is still in it, as a headless session is. */
function folderToEnter({ cwd }: RLaunch): string | undefined {
  if (existsSync(cwd)) return cwd
  if ((attempt(() => process.cwd()) ?? cwd) !== cwd) throw new Error(`the folder ${cwd} does not exist`)
  return undefined
}

/** R puts this in the environment of all that it starts, and each workspace has a temp folder of its own. */
export function markOf(folder: string): string {
  return `R_SESSION_TMPDIR=${folder}`
}
