import { randomBytes } from 'node:crypto'
import { rmSync } from 'node:fs'

import { createLog, ignoring } from '../../debug.js'
import { deferred } from '../../deferred.js'
import type { ArfError } from '../../protocol/errors.js'
import { limits } from '../../protocol/limits.js'
import { type Checkpoint, forkIfSafe } from '../checkpoints/checkpoint.js'
import type { Timeline } from '../checkpoints/timeline.js'
import type { WorkerLifecycle } from '../lifecycle.js'
import type { Entry } from '../lineage/entry.js'
import { Lineage } from '../lineage/lineage.js'
import type { Operation } from '../operations/operation.js'
import { traits } from '../operations/traits.js'
import type { Request } from '../request.js'
import { type Capture, fromFork, fromWorker } from './capture.js'
import { Draft } from './kept-file.js'

const log = createLog('keeper')

/** A write begins when the workspace has been unchanged for the first, or has been waiting to be kept for the second. */
const QUIET_MS = 2000
const LONGEST_WAIT_MS = 6000
/** A large workspace is slow to write, so each write is followed by a pause this many times as long. */
const PAUSE_PER_WRITE = 10
/** How often a forced stop is told that R is still making its last write. */
const REPRIEVE_MS = 500

/** Where one workspace is kept. */
export interface KeepPlace {
  /** Returns the file's path, which no other session can write until `close`. */
  claim(): string
  /** Whether a workspace with no variables is kept. Otherwise its file is removed. */
  readonly keepsEmpty: boolean
  afterWrite?(): Promise<void>
  /** The place for the empty R that follows a restart. It may be this one. */
  next(): KeepPlace
  close(): void
  /** Hears that the workspace is not being kept, in a sentence. */
  warn(message: string): void
}

export interface KeeperParts {
  lifecycle: WorkerLifecycle
  timeline: Timeline
  isIdle(): boolean
  run(operation: Operation<null, void>): Request<void>
}

interface Write {
  stop: AbortController
  /** Whether R itself is sending the image, and no copy. */
  isByWorker: boolean
  /** Settles when R has sent all that it will, and `done` when the file is in place or gone. Neither rejects. */
  captured: Promise<unknown>
  done: Promise<void>
}

/** Keeps a file in step with a workspace. The workspace's lineage stands for its state, so an undo is a change like any other. */
export class Keeper {
  /** It is set if the workspace began from what its place had. */
  readonly resumedAtStart: { lost: string[] } | undefined
  readonly #parts: KeeperParts
  /** The last entry that each resume added, with the id of what it resumed. */
  readonly #resumed = new Map<Entry, string>()
  readonly #writes = new Set<Promise<void>>()
  #place: KeepPlace
  /** The state that was noticed last. */
  #latest: Lineage
  /** The last two states, unless a write has begun since. The earlier may still have a checkpoint when the later has none. */
  #unkept: Lineage[] = []
  #write: Write | undefined
  /** The keeper's own request, and the write that it has R itself make. */
  #turn: { request: Request<void>; write?: Write } | undefined
  #timer: NodeJS.Timeout | undefined
  #times = { firstChange: 0, lastChange: 0, restEnd: 0 }
  #lastWarning: string | undefined
  #isFinished = false

  /** The workspace as it is now counts as kept. */
  constructor(place: KeepPlace, resumedAtStart: { lost: string[] } | undefined, parts: KeeperParts) {
    this.resumedAtStart = resumedAtStart && { lost: resumedAtStart.lost }
    this.#place = place
    this.#parts = parts
    this.#latest = parts.lifecycle.lineage
  }

  /** Call just after the kept workspace with this id has been resumed. */
  noteResumed(id: string): void {
    const last = this.#parts.lifecycle.lineage.entries.at(-1)
    if (last) this.#resumed.set(last, id)
  }

  /** Call for each request as it is made. None has to wait for an image. */
  follow(request: Request<unknown>): void {
    void request.settled.then(() => this.#notice())
    if (this.#turn?.write) this.#turn.write.stop.abort()
    else if (this.#parts.lifecycle.worker.isHeldUp) this.#turn?.request.abandon()
  }

  /** Call when R is to be stopped. It may have to be killed, so this begins with what a checkpoint has. */
  hurry(): void {
    this.#notice()
    this.#writeFromCheckpoint()
  }

  /** Call when R is free for the last time. Returns a promise if the keeper needs the worker first. */
  beforeQuit(): Promise<unknown> | undefined {
    this.hurry()
    // A forced stop has interrupted R's own write, which will be due again once it has cleared up.
    const own = this.#write?.isByWorker ? this.#write.done : undefined
    if (!own && this.#unkept.length === 0) return undefined
    // A forced stop interrupts whatever the worker has when this returns, so the worker is asked only afterwards.
    return Promise.resolve(own).then(() => this.#writeLast())
  }

  /** Call when an empty R is about to follow the last one. Nothing is written for it until it has run something. */
  afterRestart(): void {
    const [last, next] = [this.#place, this.#place.next()]
    this.#latest = Lineage.empty
    this.#unkept = []
    if (next === last) return
    this.#track(Promise.resolve(this.#write?.done).then(() => last.close()))
    this.#place = next
    this.#write = undefined
  }

  /** Call when R has gone. Resolves once the last state is in the file, or can't be. */
  async finish(): Promise<void> {
    this.#isFinished = true
    clearTimeout(this.#timer)
    const timer = setTimeout(() => this.#stopLateWrite(), limits.lastKeepMs)
    await Promise.all(this.#writes)
    clearTimeout(timer)
    this.#place.close()
  }

  #notice(): void {
    const { lineage } = this.#parts.lifecycle
    if (lineage === this.#latest) return
    this.#times.lastChange = performance.now()
    if (!this.#timer) this.#times.firstChange = this.#times.lastChange
    this.#unkept = [...this.#unkept.slice(-1), (this.#latest = lineage)]
    this.#plan()
  }

  async #writeLast(): Promise<void> {
    if (this.#unkept.length === 0) return
    const { lifecycle } = this.#parts
    if (lifecycle.loss) lifecycle.worker.interruptCallback()
    // A forced stop kills an R that is stuck in a callback, and spares one that has begun this work.
    const reprieve = setInterval(() => lifecycle.worker.isHeldUp || lifecycle.postponeKill(), REPRIEVE_MS)
    const limit = setTimeout(() => {
      clearInterval(reprieve)
      this.#stopLateWrite()
    }, limits.lastKeepMs)
    await this.#writeFromWorker().catch((error: unknown) => this.#warn(error))
    clearInterval(reprieve)
    clearTimeout(limit)
  }

  #stopLateWrite(): void {
    this.#write?.stop.abort(new Error(`writing it took more than ${limits.lastKeepMs / 1000} s`))
  }

  /** The timer keeps Node running, so a program that ends without closing its session loses nothing. */
  #plan(leastMs = 0): void {
    clearTimeout(this.#timer)
    if (this.#isFinished) return
    const { firstChange, lastChange, restEnd } = this.#times
    const due = Math.max(Math.min(lastChange + QUIET_MS, firstChange + LONGEST_WAIT_MS), restEnd)
    this.#timer = setTimeout(() => this.#onDue(), Math.max(due - performance.now(), leastMs))
  }

  #onDue(): void {
    const { lifecycle, isIdle } = this.#parts
    this.#timer = undefined
    if (this.#unkept.length === 0) return
    if (this.#write || this.#turn || performance.now() < this.#times.restEnd) return this.#plan(QUIET_MS)
    if (!this.#findCheckpoint(this.#latest) && isIdle() && !lifecycle.refusal(false)) return this.#takeTurn()
    this.#writeFromCheckpoint()
    if (this.#unkept.length > 0 && lifecycle.state !== 'exited') this.#plan(QUIET_MS)
  }

  #takeTurn(): void {
    const onWrite = (write: Write) => this.#turn && (this.#turn.write = write)
    const perform = () => this.#writeFromWorker(onWrite)
    const request = this.#parts.run({ ...traits.internal, name: 'keep', changesNothing: true, perform })
    this.#turn = { request }
    void request.settled.then(() => (this.#turn = undefined))
    request.value.catch((error: ArfError) => (error.code === 'R_ERROR' ? this.#warn(error) : this.#plan(QUIET_MS)))
  }

  #findCheckpoint(lineage: Lineage): Checkpoint | undefined {
    const { steps } = this.#parts.timeline
    return [steps.at(0), steps.at(1)].find((each) => each.kind === 'fork' && each.lineage === lineage) as Checkpoint
  }

  #writeFromCheckpoint(): void {
    const checkpoint = this.#unkept.map((lineage) => this.#findCheckpoint(lineage)).findLast(Boolean)
    if (checkpoint) this.#begin(checkpoint.lineage, checkpoint)
  }

  /** The caller must have the worker. `onWrite` is called if R can't be forked, and so has to write for itself. */
  async #writeFromWorker(onWrite?: (write: Write) => void): Promise<void> {
    const { worker, lineage } = this.#parts.lifecycle
    const fork = await forkIfSafe(worker, lineage)
    const write = this.#begin(lineage, 'kind' in fork ? fork : undefined)
    if ('kind' in fork) return this.#track(write.captured.then(() => fork.release()))
    onWrite?.(write)
    await write.captured
  }

  /** A write that is still under way is of an earlier state, and gives way. */
  #begin(lineage: Lineage, fork: Checkpoint | undefined): Write {
    const capture = fork ? fromFork(fork) : fromWorker(this.#parts.lifecycle.worker)
    this.#write?.stop.abort()
    this.#unkept = this.#unkept.slice(this.#unkept.lastIndexOf(lineage) + 1)
    const [stop, start] = [new AbortController(), performance.now()]
    const { promise: captured, resolve: onCaptured } = deferred()
    const done = this.#fill(lineage, capture, stop, onCaptured).then(
      (): void => void (this.#lastWarning = undefined),
      (error: unknown) => this.#onFailure(write, lineage, stop.signal.aborted ? stop.signal.reason : error),
    )
    const write: Write = (this.#write = { stop, isByWorker: !fork, captured, done })
    this.#track(
      done.then(() => {
        const end = performance.now()
        log('a write ended after %d ms', Math.round(end - start))
        onCaptured()
        if (this.#write !== write) return
        this.#write = undefined
        this.#times.restEnd = end + PAUSE_PER_WRITE * (end - start)
      }),
    )
    return write
  }

  async #fill(lineage: Lineage, capture: Capture, stop: AbortController, onCaptured: () => void): Promise<void> {
    const [place, keptAt] = [this.#place, Date.now()]
    const isConfined = this.#parts.lifecycle.worker.launch.sandbox !== undefined
    const path = place.claim()
    const draft = new Draft(path, (error) => stop.abort(error))
    try {
      const variables = await capture(draft, stop.signal).finally(onCaptured)
      stop.signal.throwIfAborted()
      if (variables.count === 0 && !place.keepsEmpty) return rmSync(path, { force: true })
      const continues = lineage.entries.flatMap((entry) => this.#resumed.get(entry) ?? [])
      const summary = { id: randomBytes(8).toString('hex'), keptAt, isConfined, ...variables, continues }
      await draft.commit(lineage, summary, stop.signal)
    } finally {
      await draft.discard()
    }
    await place.afterWrite?.().catch(ignoring('tidying after a write'))
  }

  /** A write that gave way is tried again soon. One that failed is tried again at the next change, or at the end. */
  #onFailure(write: Write, lineage: Lineage, error: unknown): void {
    const hasGivenWay = (error as Error).name === 'AbortError' || (error as ArfError).code === 'R_INTERRUPTED'
    if (!hasGivenWay) this.#warn(error)
    if (this.#write !== write || lineage !== this.#latest) return
    this.#unkept = [lineage]
    if (hasGivenWay) this.#plan(QUIET_MS)
  }

  #warn(error: unknown): void {
    const message = `The workspace's latest changes could not be kept for a later session: ${(error as Error).message}`
    if (message !== this.#lastWarning) this.#place.warn((this.#lastWarning = message))
  }

  #track(work: Promise<void>): void {
    this.#writes.add(work)
    void work.finally(() => this.#writes.delete(work))
  }
}
