import { existsSync, mkdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'
import { setTimeout } from 'node:timers/promises'

import { attempt } from '../attempt.js'
import type { KeptFile } from '../discovery/keeper.js'
import { addon } from '../native/addon.js'
import type { FileLock } from '../native/binding.js'
import { ArfError } from '../protocol/errors.js'
import { ask } from './client.js'
import { type Place, readRecord, type SessionRecord } from './record.js'

/** How long the lock's holder gets to begin listening, or to finish ending. */
const HANDOVER_MS = 30_000
const LOOK_AGAIN_MS = 50

/** These are held until the process exits. */
const locks: FileLock[] = []

/** The right to be a folder's one session, and to write its record. */
export class Claim implements KeptFile {
  readonly name = "session's record"
  readonly #place: Place
  /** The lock's file can be deleted, and another session can then lock a new one. */
  #lockedInode: bigint | undefined
  #describe: (() => SessionRecord) | undefined

  private constructor(place: Place) {
    this.#place = place
  }

  /** Returns undefined if another process serves the folder. */
  static async take(place: Place): Promise<Claim | undefined> {
    const claim = new Claim(place)
    for (const deadline = performance.now() + HANDOVER_MS; !claim.#lock(); await setTimeout(LOOK_AGAIN_MS)) {
      const record = readRecord(place)
      if (await ask(record, 'ping', {}, HANDOVER_MS)) return undefined
      if (performance.now() > deadline)
        throw new ArfError(
          'STARTUP_FAILED',
          `Another process${record ? ` (pid ${record.pid})` : ''} has this folder's session, and can't be reached from this shell.`,
        )
    }
    return claim
  }

  get paths(): string[] {
    return [this.#place.record]
  }

  /** Writes the record, now and whenever it has been deleted or is out of date. */
  publish(describe: () => SessionRecord): void {
    this.#describe = describe
    this.restore()
  }

  isInPlace(): boolean {
    return this.#isLocked() && readRecord(this.#place)?.socket === this.#describe?.().socket
  }

  restore(): void {
    if (!this.#lock()) throw new Error('another session has taken over the folder')
    this.#write(this.#describe?.())
  }

  /** Leaves this record for the next session, or else none. */
  leave(record: SessionRecord | undefined): void {
    if (!this.#isLocked()) return
    attempt(() => this.#write(record))
    if (!record || (existsSync(this.#place.log) && statSync(this.#place.log).size === 0))
      attempt(() => rmSync(this.#place.log))
  }

  #write(record: SessionRecord | undefined): void {
    const path = this.#place.record
    if (!record) return rmSync(path, { force: true })
    writeFileSync(`${path}.draft`, JSON.stringify(record), { mode: 0o600 })
    renameSync(`${path}.draft`, path)
  }

  #lock(): boolean {
    if (this.#isLocked()) return true
    makeFolder(dirname(this.#place.lock))
    const lock = addon().tryLock(this.#place.lock)
    if (!lock) return false
    locks.push(lock)
    this.#lockedInode = this.#inode()
    return true
  }

  #isLocked(): boolean {
    return this.#lockedInode !== undefined && this.#lockedInode === this.#inode()
  }

  #inode(): bigint | undefined {
    return attempt(() => statSync(this.#place.lock, { bigint: true }).ino)
  }
}

/** Node's own recursive form says ENOENT for a read-only file system, which is how a shell's sandbox shows. */
function makeFolder(path: string): void {
  if (!existsSync(dirname(path)) && dirname(path) !== path) makeFolder(dirname(path))
  try {
    mkdirSync(path, { mode: 0o700 })
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error
  }
}
