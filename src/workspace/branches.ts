import { ignoring } from '../debug.js'
import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { BranchOpening } from '../protocol/results.js'
import type { Release } from '../ref-count.js'
import type { TempFolder } from '../worker/temp-folder.js'
import type { Worker } from '../worker/worker.js'
import type { Checkpoint } from './checkpoints/checkpoint.js'
import type { Checkpoints } from './checkpoints/checkpoints.js'
import type { Lineage } from './lineage/lineage.js'
import type { RequestOptions } from './request-options.js'

/** What the parts of a workspace may use of a branch, which is a workspace too. */
export interface BranchWorkspace {
  readonly activity: 'starting' | 'idle' | 'busy' | 'stopping'
  readonly ready: Promise<unknown>
  readonly lost: string[]
  readonly lineage: Lineage
  withWorker<Value>(work: (parts: { worker: Worker; checkpoints: Checkpoints }) => Promise<Value>): Promise<Value>
  close(cause: string): Promise<void>
}

export interface Branch<Kind = BranchWorkspace> {
  workspace: Kind
  /** The main workspace as it was when the branch was made, by which a merge knows what has changed there since. */
  base: Checkpoint
  folder: TempFolder
}

/** What the branches need of the workspace that they belong to. */
export interface Trunk<Kind> {
  /** Why it can have no branches, if it can't. */
  readonly obstacle: string | undefined
  /** `stale` means that code was running, so the checkpoint is from before that code. */
  takeCheckpoint(asking: RequestOptions): Promise<Checkpoint & { stale?: true }>
  startBranch(checkpoint: Checkpoint, folder: TempFolder): Kind
}

type Entry<Kind> =
  { state: 'opening'; opened: Promise<unknown> } | ({ state: 'open'; release(): Promise<unknown> } & Branch<Kind>)

/** The named forks of a workspace. They run beside it, share its sandbox and its memory cap, and end when its R does. */
export class Branches<Kind extends BranchWorkspace = BranchWorkspace> {
  readonly #trunk: Trunk<Kind>
  readonly #entries = new Map<string, Entry<Kind>>()
  /** The temp folders of merged branches, since a merged variable may name a file in one. */
  readonly #keptFolders: Release[] = []

  constructor(trunk: Trunk<Kind>) {
    this.#trunk = trunk
  }

  /** Makes the branch, unless there is one of that name whose R is alive. `asking` is for the request to the main workspace. */
  async open(name: string, asking: RequestOptions): Promise<BranchOpening> {
    assertName(name)
    if (this.#trunk.obstacle) throw new ArfError('INVALID_PARAMS', this.#trunk.obstacle)
    const entry = this.#entries.get(name)
    if (entry?.state === 'opening') return entry.opened.then(() => this.open(name, asking))
    if (entry && entry.workspace.activity !== 'stopping') return { made: false, stale: false, lost: [] }
    if (entry) this.end(name).catch(ignoring('ending a branch whose R has exited'))
    if (this.#entries.size >= limits.branches)
      throw new ArfError(
        'QUEUE_FULL',
        `A session has at most ${limits.branches} branches. Merge or end one of ${this.#names}`,
      )
    // A refusal can come at once, so the entry is removed here, which is always after it has been set.
    const opened = this.#make(name, asking).catch((error: unknown) => {
      this.#entries.delete(name)
      throw error
    })
    this.#entries.set(name, { state: 'opening', opened })
    return opened
  }

  get(name: string): Branch<Kind> {
    const entry = this.#entries.get(name)
    if (entry?.state === 'open') return entry
    const others = this.#entries.size > 0 ? `The branches are ${this.#names}` : 'The session has none'
    throw new ArfError('INVALID_PARAMS', `There is no branch ${JSON.stringify(name)}. ${others}`)
  }

  keepFolder({ folder }: Branch): void {
    this.#keptFolders.push(folder.retain())
  }

  /** Stops the branch's code. Returns whether there was such a branch. */
  async end(name: string, cause = 'The branch has been ended'): Promise<boolean> {
    const entry = this.#entries.get(name)
    if (!entry) return false
    if (entry.state === 'opening') {
      await entry.opened.catch(ignoring('making a branch that is to end'))
      return this.end(name, cause)
    }
    this.#entries.delete(name)
    await entry.workspace.close(cause)
    await entry.release()
    return true
  }

  async endAll(cause: string): Promise<void> {
    const folders = this.#keptFolders.splice(0)
    await Promise.all([...this.#entries.keys()].map((name) => this.end(name, cause)))
    await Promise.all(folders.map((release) => release()))
  }

  get #names(): string {
    return [...this.#entries.keys()].map((name) => JSON.stringify(name)).join(', ')
  }

  async #make(name: string, asking: RequestOptions): Promise<BranchOpening> {
    const releases: (() => unknown)[] = []
    const release = async () => {
      for (const step of releases.toReversed()) await step()
    }
    try {
      const base = await this.#trunk.takeCheckpoint(asking)
      releases.push(() => base.release())
      const folder = base.folder.branch()
      releases.push(folder.retain())
      const workspace = this.#trunk.startBranch(base, folder)
      releases.push(() => workspace.close('The branch failed to start'))
      await workspace.ready.catch(({ code, message }: ArfError) => {
        throw new ArfError(code, `The branch could not be made: ${message}`, undefined, 'kept')
      })
      this.#entries.set(name, { state: 'open', workspace, base, folder, release })
      return { made: true, stale: base.stale === true, lost: workspace.lost }
    } catch (error) {
      await release()
      throw error
    }
  }
}

function assertName(name: unknown): void {
  if (typeof name === 'string' && name.length > 0 && name.length <= limits.branchNameCharacters) return
  throw new ArfError(
    'INVALID_PARAMS',
    `A branch's name must be a string of 1 to ${limits.branchNameCharacters} characters`,
  )
}
