import { randomBytes } from 'node:crypto'
import { mkdirSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { dirname, resolve } from 'node:path'

import type { Family } from './family.js'
import { Holds, type Release } from './holds.js'

/** A private folder that lasts as long as anything holds it. If this process is killed, the family's guard removes it. */
export class TempFolder {
  readonly path: string
  readonly #family: Family
  readonly #holds: Holds

  /** Makes a folder where an R with these variables would. */
  static make(family: Family, { TMPDIR, TMP, TEMP }: NodeJS.ProcessEnv, cwd: string): TempFolder {
    let failure: unknown
    for (const parent of [TMPDIR, TMP, TEMP, process.platform === 'win32' ? tmpdir() : '/tmp']) {
      try {
        if (parent) return new TempFolder(family, resolve(cwd, parent))
      } catch (error) {
        failure = error
      }
    }
    throw failure
  }

  private constructor(family: Family, parent: string, inherited?: TempFolder) {
    this.path = resolve(parent, `Rtmp${randomBytes(6).toString('hex')}`)
    this.#family = family
    // The guard hears first, so that there is no moment at which a kill would leave the folder behind.
    family.removeAtEnd(this.path)
    mkdirSync(this.path, { mode: 0o700 })
    const releases = [inherited?.hold(), family.holds.take()]
    this.#holds = new Holds(async () => {
      // R can leave files that we may not remove, and that is no reason to fail.
      await rm(this.path, { recursive: true, force: true }).catch(() => {})
      for (const release of releases) await release?.()
    })
  }

  hold(): Release {
    return this.#holds.take()
  }

  /** Holds the folder past the end of the worker that it was made for. */
  keep(): Release {
    this.#family.stay(this.path)
    return this.hold()
  }

  /** Makes a folder beside this one, which keeps this one for as long as it lasts itself. */
  branch(): TempFolder {
    this.#family.stay(this.path)
    return new TempFolder(this.#family, dirname(this.path), this)
  }

  removeAtEnd(path: string): void {
    this.#family.removeAtEnd(path)
  }
}
