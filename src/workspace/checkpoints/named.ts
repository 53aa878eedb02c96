import { randomBytes } from 'node:crypto'

import { limits } from '../../protocol/limits.js'
import type { Author } from '../../protocol/results.js'
import { type Checkpoint, makeCheckpoint, noCheckpoint } from './checkpoint.js'
import type { FileMoment } from './files/file-history.js'
import type { Arrival, Timeline } from './timeline.js'

/** The checkpoints that clients have asked for. */
export class NamedCheckpoints {
  readonly #timeline: Timeline
  /** Oldest first. */
  readonly #byId = new Map<string, { checkpoint: Checkpoint; files: FileMoment }>()

  constructor(timeline: Timeline) {
    this.#timeline = timeline
  }

  get moments(): FileMoment[] {
    return [...this.#byId.values()].map(({ files }) => files)
  }

  async add(): Promise<{ id: string; kind: Checkpoint['kind']; reason?: string }> {
    if (this.#byId.size >= limits.checkpoints)
      throw noCheckpoint(`A session keeps at most ${limits.checkpoints} checkpoints. Release one first`)
    const checkpoint = await makeCheckpoint(this.#timeline)
    const id = randomBytes(4).toString('hex')
    await this.#timeline.beginSet(true)
    this.#byId.set(id, { checkpoint, files: this.#timeline.files.noteMoment() })
    return { id, kind: checkpoint.kind, ...(checkpoint.kind === 'image' && { reason: checkpoint.obstacle }) }
  }

  /** Throws unless the checkpoint can be used. */
  find(id: string | undefined): { checkpoint: Checkpoint; files: FileMoment } {
    const named = this.#byId.get(id ?? '')
    if (!named) throw noCheckpoint(`This session has no checkpoint${id === undefined ? '' : ` ${JSON.stringify(id)}`}`)
    if (!named.checkpoint.isAlive)
      throw noCheckpoint(`The checkpoint ${id} has been killed, probably for want of memory`)
    return named
  }

  /** With no id, it goes back to the latest. */
  async rollBack(given: string | undefined, hasFiles: boolean, author: Author): Promise<Arrival> {
    const id = given ?? [...this.#byId.keys()].at(-1)
    const named = this.find(id)
    const lost = await this.#timeline.goBack(named.checkpoint)
    const files = hasFiles ? await this.#timeline.files.goTo(named.files) : undefined
    // The steps led to a workspace that is gone, so undoing one would do far more than it says.
    await this.#timeline.steps.clear()
    return this.#timeline.arrive(author, `rolled back to checkpoint ${id}`, { undone: [], lost, files })
  }

  /** Returns whether there was such a checkpoint. It may be called at any time. */
  async release(id: string): Promise<boolean> {
    const named = this.#byId.get(id)
    this.#byId.delete(id)
    if (!this.#timeline.needsFiles) await this.#timeline.files.end()
    await Promise.all([named?.checkpoint.release(), this.#timeline.forgetUnneededFiles()])
    return named !== undefined
  }

  async clear(): Promise<void> {
    await Promise.all([...this.#byId.keys()].map((id) => this.release(id)))
  }
}
