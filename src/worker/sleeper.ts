import { createLog } from '../debug.js'
import type { Channel, Link } from '../native/binding.js'
import type { Release } from '../ref-count.js'
import type { FamilyHandle } from './family.js'
import type { RIdentity, Urgent } from './messages.js'

const log = createLog('checkpoint')

/** A fork of a worker that does nothing but make copies of itself when it is asked. */
export class Sleeper {
  readonly pid: number
  readonly family: FamilyHandle
  /** The R that it is a fork of. */
  readonly r: RIdentity
  readonly #link: Link
  readonly #releaseFamily: Release

  constructor(pid: number, link: Link, family: FamilyHandle, r: RIdentity) {
    this.r = r
    this.pid = pid
    this.family = family
    this.#link = link
    this.#releaseFamily = family.refCount.retain()
    family.spare(pid)
    log('forked process %d', pid)
  }

  /** The kernel kills a sleeper first when memory runs out. */
  get isAlive(): boolean {
    return this.#link.isOpen()
  }

  /** Has a copy take up the channel, once it has entered the compartment if one is given. It throws if the sleeper is gone. */
  wake(channel: Channel, tempFolder: string, compartment?: number): void {
    log('waking a copy of process %d', this.pid)
    this.#link.sendChannel(
      JSON.stringify({ type: 'tempFolder', path: tempFolder, compartment } satisfies Urgent),
      channel,
    )
  }

  release(): Promise<void> {
    log('dropping process %d', this.pid)
    this.#link.dispose()
    return this.#releaseFamily()
  }
}
