// The owner's side of a compartment. `crates/sandbox/src/linux/compartment.rs` explains how one is confined.
import { readFileSync } from 'node:fs'

import { attempt } from '../attempt.js'
import { deferred } from '../deferred.js'
import { RefCount, type Release } from '../ref-count.js'
import type { Sandbox } from '../sandbox/sandbox.js'
import type { CompartmentEvent, Family, FamilyHandle, Member } from './family.js'
import type { GuardReplies } from './guard-replies.js'
import { Journal } from './journal.js'
import { launchOptions, type RLaunch } from './launch.js'
import type { TempFolder } from './temp-folder.js'

/**
 * One copy of a pool's template, with every copy that is later made of it. They share the template's guard, but have a
 * launch of their own and, if that has a sandbox, a policy and a journal of their own too.
 */
export class Compartment implements FamilyHandle {
  readonly refCount = new RefCount(() => this.#close())
  readonly launch: RLaunch
  readonly env: NodeJS.ProcessEnv
  readonly journal: Journal | undefined
  /** Without a sandbox there is none, and the guard knows nothing of the compartment. */
  readonly id: number | undefined
  readonly #family: Family
  readonly #replies: GuardReplies
  readonly #tempRoot: string
  readonly #stores: string[]
  readonly #releases: Release[]
  readonly #closed = deferred<void>()

  /** All of its temp folders will be in `tempRoot`. */
  constructor(family: Family, launch: RLaunch, tempRoot: TempFolder) {
    const { sandbox } = launch
    this.launch = launch
    this.#family = family
    this.#replies = family.newReplies()
    this.#tempRoot = tempRoot.path
    this.#stores = sandbox?.nameUndoStores(tempRoot.path) ?? []
    const { env, sandbox: policy } = launchOptions(launch, tempRoot.path, this.#stores)
    this.env = env
    if (sandbox && policy) {
      const id = (this.id = family.openCompartment(policy, (event) => this.#onEvent(event, sandbox)))
      this.journal = new Journal(
        { orderFiles: (order) => family.guard.orderFiles(order, id) },
        this.#replies,
        this.#stores,
      )
      sandbox.guards.add(this)
    }
    this.#releases = [tempRoot.retain(), family.refCount.retain()]
  }

  /** A copy names its own pid, and must not be able to have another user's process ended in its place. */
  adopt(pid: number, folder: string, copy: Member): void {
    if (this.id === undefined || markOn(pid) === this.id) this.#family.adopt(pid, folder, copy, this.id)
    else throw new Error('the copy is not in its compartment')
  }

  get firstPid(): undefined {
    return undefined
  }

  removeAtEnd(path: string): void {
    this.#family.removeAtEnd(path)
  }

  /** The guard has outlived its first worker since the template's checkpoint was made. */
  stay(): void {}

  end(pid: number | undefined): void {
    if (pid !== undefined) this.#family.end(pid)
  }

  spare(pid: number): void {
    this.#family.spare(pid)
  }

  shareCap(branchMark: string, mainMark: string): void {
    this.#family.shareCap(branchMark, mainMark)
  }

  measure(pid: number): void {
    this.#family.measure(pid)
  }

  newReplies(): GuardReplies {
    return this.#family.newReplies()
  }

  catchUpOnLimits(): void {
    this.#family.catchUpOnLimits()
  }

  catchUp(): void {
    this.#family.catchUp()
  }

  /** For a sandbox that has been widened. */
  async refreshPolicy(): Promise<boolean | undefined> {
    const policy = this.launch.sandbox?.widenedPolicy(this.#tempRoot, this.#stores)
    return policy !== undefined && this.#replies.ask<boolean>(() => this.#family.guard.setPolicy(policy, this.id))
  }

  #onEvent(event: CompartmentEvent, sandbox: Sandbox): void {
    if (event.type === 'refused') sandbox.tell(event)
    else if (event.type === 'files') this.#replies.onReply(JSON.parse(event.reply))
    else if (event.type === 'policySet') this.#replies.onReply(event.isInForce)
    else {
      sandbox.guards.delete(this)
      this.#replies.close()
      this.#closed.resolve()
    }
  }

  /** The folders go last, since a program that is left could write in them again. */
  async #close(): Promise<void> {
    const { id } = this
    if (id !== undefined) {
      const closing = this.#family.newReplies()
      void closing.ask(() => this.#family.guard.closeCompartment(id))
      await this.#closed.promise
      closing.close()
      // A guard that was killed has not done this.
      await this.journal?.removeStores()
    }
    for (const release of this.#releases) await release()
  }
}

/** The mark is the hard limit on file locks. */
function markOn(pid: number): number {
  const limits = attempt(() => readFileSync(`/proc/${pid}/limits`, 'latin1')) ?? ''
  return Number(/^Max file locks +\S+ +(\d+)/m.exec(limits)?.[1])
}
