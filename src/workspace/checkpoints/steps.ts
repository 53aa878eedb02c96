import { limits } from '../../protocol/limits.js'
import type { Changes } from '../../protocol/results.js'
import { maskWithoutBlocking } from '../../secrets/background.js'
import type { Worker } from '../../worker/worker.js'
import type { Checkpoint } from './checkpoint.js'
import type { ChangeSet } from './files/change-set.js'
import { HostChanges } from './host-changes.js'
import { holdTooMuch, roomToPrefault } from './memory.js'

/** How much of a step's code names it. */
const NAME_CHARACTERS = 2000
/** Long enough for a reply to reach its client. */
const REPLY_MS = 3
const MEMORY_POLL_MS = 100
/** Measuring a large workspace is slow, so each measurement is followed by a pause this many times as long. */
const PAUSE_PER_MEASUREMENT = 20

export type MaybeCheckpoint = Checkpoint | { kind: 'missing'; reason: string }

const NEVER_MADE: MaybeCheckpoint = { kind: 'missing', reason: 'no checkpoint was made' }
const DROPPED: MaybeCheckpoint = { kind: 'missing', reason: 'its checkpoint was dropped to make room in memory' }
const KILLED: MaybeCheckpoint = {
  kind: 'missing',
  reason: 'its checkpoint has been killed, probably for want of memory',
}

/** One piece of a client's code that ran. */
interface Step {
  code: string
  before: MaybeCheckpoint
  /** What was done to files from its start until the next step's, oldest first. */
  files: ChangeSet[]
  /** The code crashed R, or was atomic and failed, so its changes to files are all that is left of it. */
  isRolledBack: boolean
  /** A model that shares the workspace can undo only its own steps. */
  isModels: boolean
  /** What the host did after this step and before the next, which an undo keeps. */
  hostChanges: HostChanges
}

type UndoneStep = Omit<Step, 'before'> & { after: MaybeCheckpoint }

/** What going back or forward over some steps involves. Both lists are in the order in which the steps were passed. */
export interface Passage {
  names: Promise<string[]>
  files: ChangeSet[]
}

/** The last steps, each with the checkpoint from before it, and the checkpoint of the workspace as it is now. */
export class Steps {
  /** Oldest first. */
  readonly #steps: Step[] = []
  /** The undos that can be taken back, oldest first, each with its steps, latest first. */
  readonly #undos: { steps: UndoneStep[]; hasFiles: boolean }[] = []
  /** The checkpoints of steps that are too old to undo, which are about to be released. */
  readonly #surplus: MaybeCheckpoint[] = []
  #current = NEVER_MADE
  /** What the running request is doing to files. */
  #pendingFiles: ChangeSet[] = []
  /** `again` means that a request has begun since the watcher last looked at R. */
  #memoryWatch: 'off' | 'on' | 'again' = 'off'

  get count(): number {
    return this.#steps.length
  }

  /** Whether a checkpoint has been tried since the last step. */
  get hasCurrent(): boolean {
    return this.#current !== NEVER_MADE
  }

  /** Every change set that an undo or a redo could need. */
  get files(): ChangeSet[] {
    return [...[...this.#steps, ...this.#undoneSteps].flatMap(({ files }) => files), ...this.#pendingFiles]
  }

  /** The checkpoint that a redo would go to, if there is an undo to take back. */
  get beforeLastUndo(): MaybeCheckpoint | undefined {
    const checkpoint = this.#undos.at(-1)?.steps[0]?.after
    return checkpoint && ifAlive(checkpoint)
  }

  /** The sets of the steps that a redo could bring back, in the order in which they were undone. */
  get undoneFiles(): ChangeSet[] {
    return this.#undoneSteps.flatMap(({ files }) => files.toReversed())
  }

  get #undoneSteps(): UndoneStep[] {
    return this.#undos.flatMap(({ steps }) => steps)
  }

  /** The sets go to the next step that is added, unless `settleFiles` is called first. */
  addFiles(...sets: ChangeSet[]): void {
    this.#pendingFiles = [...sets, ...this.#pendingFiles].sort((one, other) => one.id - other.id)
  }

  /**
   * The paths that the sets given to `addFiles` have changed, once those have ended. It is undefined if all of their
   * changes are unlisted, as those to temp files are.
   */
  get pendingPaths(): string[] | undefined {
    const paths = [...new Set(this.#pendingFiles.flatMap((set) => set.paths))]
    return paths.length > 0 || this.#pendingFiles.every((set) => set.isForgotten) ? paths : undefined
  }

  /** What happens to files outside any step counts as the last step's doing, as by a program that it started. */
  settleFiles(): void {
    const [last, sets] = [this.#steps.at(-1), this.#pendingFiles.splice(0)]
    if (last) last.files = [...last.files, ...sets].filter((set) => !set.isForgotten)
  }

  setCurrent(checkpoint = NEVER_MADE): void {
    void release(this.#current)
    this.#current = checkpoint
  }

  /** The code has changed the workspace, so the current checkpoint becomes the one from before it. */
  add(code: string, { isRolledBack = false, isModels = false }): void {
    void this.#forgetUndos()
    const files = this.#pendingFiles.splice(0)
    const step = { code, before: this.#current, files, isRolledBack, isModels, hostChanges: new HostChanges() }
    this.#steps.push(step)
    this.#current = NEVER_MADE
    // There can be any number of steps with no checkpoint, so each keeps only its name.
    if (step.before.kind === 'missing') void nameOf(step).then((name) => (step.code = name))
    // The latest checkpoint stays however many steps come after it, since a crash would otherwise lose everything.
    const latestUsable = this.latestUsable() ?? 0
    const surplus = this.#steps.splice(0, this.count - Math.max(limits.undoSteps, latestUsable))
    // A large process takes a core for milliseconds as it ends, so the step's reply goes out first.
    this.#surplus.push(...surplus.map(({ before }) => before))
    if (surplus.length > 0) setTimeout(() => this.#surplus.splice(0).forEach(release), REPLY_MS)
  }

  /** A call of the host's has run. It is no step, so the current checkpoint is of no further use. */
  addHostCall(changes: Changes | undefined): void {
    this.setCurrent(undefined)
    const hostChanges = this.#steps.at(-1)?.hostChanges ?? new HostChanges()
    if (changes && hostChanges.note(changes)) void this.#forgetUndos()
  }

  /** For a call of the host's that R reports no changes for, as a merge. */
  noteHostVariables(names: string[]): void {
    const variables = this.#steps.at(-1)?.hostChanges.variables
    for (const name of names) if (!variables?.has(name)) variables?.set(name, { existed: true })
    void this.#forgetUndos()
  }

  /** What the running request is doing to files is not for any undo to take back. */
  dropPendingFiles(): void {
    this.#pendingFiles = []
  }

  /** What the host did after each of the last so many steps, latest first. */
  listHostChanges(back: number): HostChanges[] {
    return this.#steps
      .slice(-back)
      .map(({ hostChanges }) => hostChanges)
      .reverse()
  }

  /** The checkpoint from so many steps ago. */
  at(back: number): MaybeCheckpoint {
    return ifAlive(back === 0 ? this.#current : (this.#steps.at(-back)?.before ?? NEVER_MADE))
  }

  /** For each number of steps that a client can undo, from 1, how many steps back that is. */
  listUndoable(hasFiles: boolean, isModel: boolean): number[] {
    const steps = this.#steps.slice(isModel ? this.#steps.findLastIndex(({ isModels }) => !isModels) + 1 : 0)
    return steps.reverse().flatMap(({ isRolledBack }, index) => (isRolledBack && !hasFiles ? [] : index + 1))
  }

  /** How many steps ago the latest usable checkpoint was made. */
  latestUsable(): number | undefined {
    for (let back = 0; back <= this.count; back++) if (this.at(back).kind !== 'missing') return back
    return undefined
  }

  /** Says which undo is possible in place of one of so many steps: the nearest that goes further, or else the furthest. */
  async describeReachable(wanted: number, undoable: number[]): Promise<string> {
    const usable = undoable.flatMap((back, index) => (this.at(back).kind === 'missing' ? [] : index + 1))
    const count = usable.find((other) => other > wanted) ?? usable.at(-1)
    const step = count && this.#steps.at(-(undoable[count - 1] as number))
    if (!step) return 'No step can be undone'
    const [name = ''] = (await nameOf(step)).trim().split('\n')
    return `Undoing ${count === 1 ? '1 step' : `${count} steps`} is possible, and goes back to before \`${name.slice(0, 100).toWellFormed()}\``
  }

  /**
   * For a recovery: makes the checkpoint from so many steps ago the current one, and names those steps, latest first.
   * Their changes to files stay, as if the running request had made them.
   */
  rewind(back: number): Promise<string[]> {
    if (back > 0) void this.#forgetUndos()
    const undone = this.#steps.splice(this.#steps.length - back).reverse()
    for (const { before } of undone) this.setCurrent(before)
    this.addFiles(...undone.flatMap(({ files }) => files))
    return nameAll(undone, false)
  }

  /** Makes the checkpoint from so many steps ago the current one, and keeps those steps for `redo`. */
  undo(back: number, hasFiles: boolean): Passage {
    const steps: UndoneStep[] = []
    for (const { before, ...step } of this.#steps.splice(this.#steps.length - back).reverse()) {
      steps.push({ ...step, after: this.#current })
      this.#current = before
    }
    for (const { hostChanges } of steps.toReversed()) this.#steps.at(-1)?.hostChanges.absorb(hostChanges)
    this.#undos.push({ steps, hasFiles })
    return { names: nameAll(steps, hasFiles), files: steps.flatMap(({ files }) => files.toReversed()) }
  }

  /** Takes the last `undo` back. There must be one. */
  redo(): Passage & { hasFiles: boolean } {
    const { steps, hasFiles } = this.#undos.pop() ?? { steps: [], hasFiles: false }
    for (const { after, ...step } of steps.reverse()) {
      this.#steps.push({ ...step, before: this.#current })
      this.#current = after
    }
    return { names: nameAll(steps, hasFiles), files: steps.flatMap(({ files }) => files), hasFiles }
  }

  async clear(): Promise<void> {
    const checkpoints = [
      this.#current,
      ...this.#surplus.splice(0),
      ...this.#steps.splice(0).map(({ before }) => before),
    ]
    this.#current = NEVER_MADE
    this.#pendingFiles = []
    await Promise.all([...checkpoints.map(release), this.#forgetUndos()])
  }

  /** Drops the oldest checkpoints while they hold too much memory, for as long as R is busy, and then once more. */
  watchMemory(worker: () => Worker): void {
    const watch = async () => {
      for (let pauseMs = MEMORY_POLL_MS; this.#memoryWatch === 'again';) {
        await new Promise((resolve) => setTimeout(resolve, pauseMs).unref())
        this.#memoryWatch = worker().isBusy ? 'again' : 'on'
        const start = performance.now()
        await this.#trim(worker().pid)
        pauseMs = Math.max(MEMORY_POLL_MS, PAUSE_PER_MEASUREMENT * (performance.now() - start))
      }
      this.#memoryWatch = 'off'
    }
    const wasOff = this.#memoryWatch === 'off'
    this.#memoryWatch = 'again'
    if (wasOff) void watch()
  }

  /** How many bytes the worker may copy from its checkpoints ahead of need. */
  async measureRoomToPrefault({ pid, launch }: Worker): Promise<number> {
    return pid ? roomToPrefault(pid, this.#sleeping, launch.maxMemory) : 0
  }

  /** The pids of the checkpoints that are forks. */
  get #sleeping(): number[] {
    const before = this.#steps.map((step) => step.before)
    const after = this.#undoneSteps.map((step) => step.after)
    return [...before, ...after, this.#current].flatMap((checkpoint) => pidOf(checkpoint) ?? [])
  }

  #forgetUndos(): Promise<unknown> {
    return Promise.all(this.#undos.splice(0).flatMap(({ steps }) => steps.map(({ after }) => release(after))))
  }

  async #trim(livePid: number | undefined): Promise<void> {
    while (livePid && this.#sleeping.length > 0 && (await holdTooMuch(livePid, this.#sleeping))) {
      const oldest = this.#steps.find(({ before }) => pidOf(before))
      const furthest = this.#undoneSteps.find(({ after }) => pidOf(after))
      void release(oldest?.before ?? furthest?.after)
      if (oldest) oldest.before = DROPPED
      else if (furthest) furthest.after = DROPPED
      else return
    }
  }
}

function ifAlive(checkpoint: MaybeCheckpoint): MaybeCheckpoint {
  return checkpoint.kind !== 'missing' && !checkpoint.isAlive ? KILLED : checkpoint
}

/** A step that was rolled back has nothing to undo but its files. */
function nameAll(steps: Omit<Step, 'before'>[], hasFiles: boolean): Promise<string[]> {
  return Promise.all(steps.filter(({ isRolledBack }) => hasFiles || !isRolledBack).map(nameOf))
}

/** The code is masked whole before it is cut, since a cut can take away what marks a string as a secret. */
async function nameOf({ code }: Pick<Step, 'code'>): Promise<string> {
  return (await maskWithoutBlocking(code)).slice(0, NAME_CHARACTERS).toWellFormed()
}

function pidOf(checkpoint: MaybeCheckpoint): number | undefined {
  return checkpoint.kind === 'fork' ? checkpoint.pid : undefined
}

async function release(checkpoint: MaybeCheckpoint | undefined): Promise<void> {
  if (checkpoint && checkpoint.kind !== 'missing') await checkpoint.release()
}
