import { ignoring } from '../../../debug.js'
import { limits } from '../../../protocol/limits.js'
import type { RestoredFiles } from '../../../protocol/results.js'
import { realPath } from '../../../sandbox/paths.js'
import { markOf } from '../../../worker/family.js'
import type { FileLoss, FileReply } from '../../../worker/journal.js'
import type { Worker } from '../../../worker/worker.js'
import { callHelper } from '../../worker-call.js'
import { ChangeSet } from './change-set.js'
import { type RecordedFiles, shorten, toRecordedFiles, toRestoredFiles } from './reports.js'

/** The state of the files at one moment: which sets were in force, of those that there were. */
export interface FileMoment {
  applied: Set<ChangeSet>
  lastId: number
}

/** The set that changes are going to. While R is `holding`, it is idle and has a file open for writing. */
interface Recording {
  set: ChangeSet
  workspace: string
  activity: 'running' | 'holding' | 'idle'
}

/** A workspace's change sets. It has none where no supervisor sees the changes. */
export class FileHistory {
  readonly #worker: () => Worker
  /** The sets that have ended with changes, oldest first. */
  #sets: ChangeSet[] = []
  #recording: Recording | undefined
  /** The latest set that was dropped though it was needed, since there were too many. */
  #lastDroppedId = 0
  #hasRestored = false
  /** Why a file could not come back, if one couldn't. Any new file of a set up to `lastId` may be all that is left of it. */
  #loss: { reason: FileLoss; lastId: number } = { reason: null, lastId: 0 }
  /** The folder that paths are given relative to. */
  #project = ''

  constructor(worker: () => Worker) {
    this.#worker = worker
  }

  get isRecording(): boolean {
    return this.#recording !== undefined
  }

  /** Ends the current set and begins another, in which R is running. */
  async begin(): Promise<ChangeSet | undefined> {
    const { family, folder, launch, pid } = this.#worker()
    const { journal } = family
    if (!journal || pid === undefined) return undefined
    const workspace = markOf(folder.path)
    // One order does both, which leaves no moment in which a change would go unrecorded.
    const isSameGuard = this.#recording?.set.journal === journal && this.#recording.workspace === workspace
    if (!isSameGuard) await this.end()
    const previous = this.#recording?.set
    family.stay(folder.path)
    const set = new ChangeSet(journal, family.refCount.retain())
    this.#recording = { set, workspace, activity: 'running' }
    this.#project ||= realPath(launch.cwd)
    const reply = await journal.order({ type: 'begin', workspace, worker: pid, set: set.id })
    if (previous) await this.#noteEnd(previous, reply)
    return set
  }

  /** Call before R does anything, even make a checkpoint, since that writes out what R has buffered. */
  async resume(): Promise<void> {
    const recording = this.#recording
    if (recording?.activity !== 'holding') return
    recording.activity = 'running'
    await recording.set.journal.order({ type: 'resume', workspace: recording.workspace })
  }

  /** Call when R is idle again. It returns what the current set has so far, if R has run in it. */
  async pause(): Promise<RecordedFiles | undefined> {
    const recording = this.#recording
    if (recording?.activity !== 'running') return undefined
    const reply = await recording.set.journal.order({ type: 'pause', workspace: recording.workspace })
    recording.activity = reply.holdsFiles ? 'holding' : 'idle'
    return toRecordedFiles(reply, this.#project)
  }

  async end(): Promise<void> {
    const recording = this.#recording
    if (!recording) return
    this.#recording = undefined
    const { set, workspace } = recording
    await this.#noteEnd(set, await set.journal.order({ type: 'end', workspace }))
  }

  /** Returns the sets that have ended and are in force, and no longer counts them as its own. */
  giveUp(): ChangeSet[] {
    const applied = this.#sets.filter((set) => set.isApplied)
    this.#sets = this.#sets.filter((set) => !set.isApplied)
    return applied
  }

  adopt(sets: ChangeSet[]): void {
    this.#sets.push(...sets)
  }

  /** Call between two sets. */
  noteMoment(): FileMoment {
    return { applied: new Set(this.#sets.filter((set) => set.isApplied)), lastId: this.#sets.at(-1)?.id ?? 0 }
  }

  /** Puts the files back as they were at the moment, which may be one that the workspace has gone back from. */
  async goTo({ applied, lastId }: FileMoment): Promise<RestoredFiles | null> {
    const toRevert = this.#sets.filter((set) => set.isApplied && !applied.has(set)).reverse()
    const toApply = this.#sets.filter((set) => !set.isApplied && applied.has(set))
    return this.#report(await this.#toggleWithCare([...toRevert, ...toApply]), lastId < this.#lastDroppedId)
  }

  /** For an undo. `earlier` are the sets of the undos just before it. Both lists are latest first. */
  async takeBack(sets: ChangeSet[], earlier: ChangeSet[]): Promise<RestoredFiles | null> {
    const toRevert = sets.filter((set) => set.isApplied)
    const reverted = earlier.filter((set) => !set.isApplied)
    return this.#report(await this.#toggleWithCare(toRevert, reverted))
  }

  /** For a redo. The sets are oldest first. */
  async apply(sets: ChangeSet[]): Promise<RestoredFiles | null> {
    return this.#report(await this.#toggleWithCare(sets.filter((set) => !set.isApplied)))
  }

  /** A folder that was removed and put back is a new folder, and a checkpoint that worked in it is still in the old one. */
  async repairWorkingFolder(): Promise<void> {
    if (!this.#hasRestored) return
    await callHelper(this.#worker(), 'reenter_working_folder').catch(ignoring('entering a restored folder'))
  }

  /** Forgets each set that neither a step nor a moment needs. */
  async keepOnly(ofSteps: ChangeSet[], moments: FileMoment[]): Promise<void> {
    if (this.#sets.length === 0) return
    const isNeeded = (set: ChangeSet) =>
      ofSteps.includes(set) || moments.some(({ applied }) => applied.has(set) !== set.isApplied)
    const sets = this.#sets
    const needed = sets.filter(isNeeded)
    const dropped = needed.slice(0, -limits.changeSets).filter((set) => !ofSteps.includes(set))
    this.#lastDroppedId = dropped.at(-1)?.id ?? this.#lastDroppedId
    const kept = new Set(needed.filter((set) => !dropped.includes(set)))
    this.#sets = [...kept]
    await Promise.all(sets.filter((set) => !kept.has(set)).map((set) => set.forget(true)))
  }

  /**
   * Toggles the sets in turn, after those that are `done` already. No set may be recording.
   *
   * Once a file can't come back, no set's new files are removed, since one of them may be all that is left of it. That is
   * known only when its set has its turn, so any sets that came before are then toggled back and done again.
   */
  async #toggleWithCare(sets: ChangeSet[], done: ChangeSet[] = []): Promise<FileReply[]> {
    const replies: FileReply[] = []
    const toggled = done.filter((set) => !set.isForgotten && set.id > this.#loss.lastId)
    let loss: FileLoss = null
    for (const set of sets.filter(({ isForgotten }) => !isForgotten)) {
      const known: FileLoss = loss ?? (set.isApplied && set.id <= this.#loss.lastId ? this.#loss.reason : null)
      const reply = await set.toggle(known)
      replies.push(reply)
      if (known) continue
      toggled.push(set)
      loss = reply.loss
      if (!loss) continue
      this.#loss = { reason: loss, lastId: Math.max(this.#loss.lastId, ...toggled.map(({ id }) => id)) }
      if (toggled.length === 1) continue
      for (const again of toggled.toReversed()) replies.push(await again.toggle(null))
      for (const again of toggled) replies.push(await again.toggle(loss))
    }
    this.#hasRestored ||= replies.length > 0
    return replies
  }

  /** It returns null where there is no supervisor. */
  #report(replies: FileReply[], isIncomplete = false): RestoredFiles | null {
    return this.#worker().family.journal ? toRestoredFiles(replies, this.#project, isIncomplete) : null
  }

  async #noteEnd(set: ChangeSet, { hasChanges, made, overwritten, deleted, touched }: FileReply): Promise<void> {
    if (!hasChanges) return set.forget(false)
    set.paths = shorten([...overwritten, ...deleted, ...made, ...touched], this.#project)
    this.#sets.push(set)
  }
}
