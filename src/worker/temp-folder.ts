import { randomBytes } from 'node:crypto'
import { mkdirSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, resolve } from 'node:path'

import { ignoring } from '../debug.js'
import { addon } from '../native/addon.js'
import { RefCount, type Release } from '../ref-count.js'
import type { FamilyHandle } from './family.js'

/** Makes a private folder where an R with these variables would, and returns its path. */
export function makeTempFolder({ TMPDIR, TMP, TEMP }: NodeJS.ProcessEnv, cwd: string, family?: FamilyHandle): string {
  let failure: unknown
  for (const parent of [TMPDIR, TMP, TEMP, process.platform === 'win32' ? tmpdir() : '/tmp']) {
    try {
      if (parent) return makeIn(resolve(cwd, parent), family)
    } catch (error) {
      failure = error
    }
  }
  throw failure
}

function makeIn(parent: string, family: FamilyHandle | undefined): string {
  const path = resolve(parent, `Rtmp${randomBytes(6).toString('hex')}`)
  // The guard hears first, so that there is no moment at which a kill would leave the folder behind.
  family?.removeAtEnd(path)
  mkdirSync(path, { mode: 0o700 })
  return path
}

/** R can leave files that we may not remove, and that is no reason to fail. */
export function removeTempFolder(path: string): Promise<void> {
  return addon().removeTree(path).catch(ignoring('removing a temp folder'))
}

/** A private folder that lasts as long as anything holds it. If this process is killed, the family's guard removes it. */
export class TempFolder {
  readonly path: string
  readonly #family: FamilyHandle
  readonly #refCount: RefCount

  /** It holds `inherited` for as long as it lasts itself. */
  constructor(family: FamilyHandle, path: string, inherited?: TempFolder) {
    this.path = path
    this.#family = family
    const releases = [inherited?.retain(), family.refCount.retain()]
    this.#refCount = new RefCount(async () => {
      await removeTempFolder(path)
      for (const release of releases) await release?.()
    })
  }

  retain(): Release {
    return this.#refCount.retain()
  }

  /** Holds the folder past the end of the worker that it was made for. */
  keep(): Release {
    this.#family.stay(this.path)
    return this.retain()
  }

  /** Makes a folder beside this one, which keeps this one for as long as it lasts itself. */
  branch(): TempFolder {
    this.#family.stay(this.path)
    // In a sandbox it is in a root that the guard removes as a whole, and a guard that runs for months must not collect paths.
    const remover = this.#family.launch.sandbox ? undefined : this.#family
    return new TempFolder(this.#family, makeIn(dirname(this.path), remover), this)
  }

  /** Makes a folder inside this one, which keeps this one in the same way. */
  nest(family = this.#family): TempFolder {
    return new TempFolder(family, makeIn(this.path, undefined), this)
  }

  removeAtEnd(path: string): void {
    this.#family.removeAtEnd(path)
  }
}
