// The user's store of kept workspaces and pages. Each R has a folder of its own there, so no session writes over another's work.
import { createHash, randomBytes } from 'node:crypto'
import { existsSync, mkdirSync, rmSync } from 'node:fs'
import { mkdir, readdir, rm, stat, writeFile } from 'node:fs/promises'
import { basename, dirname, join } from 'node:path'

import { attempt } from '../../attempt.js'
import { ignoring } from '../../debug.js'
import { keptFolder } from '../../discovery/folders.js'
import { addon } from '../../native/addon.js'
import type { FileLock } from '../../native/binding.js'
import { limits } from '../../protocol/limits.js'
import type { Widget } from '../../protocol/results.js'
import type { KeepPlace } from './keeper.js'
import { KeptFile, removeDrafts, type Summary } from './kept-file.js'

const FILE = 'workspace'
const LOCK = 'lock'
const PRIVATE_FOLDER = { recursive: true, mode: 0o700 }
/** A workspace that has grown by this much has the store's size checked again. */
const NOTABLE_BYTES = 64 * 2 ** 20

export interface KeptWorkspace {
  /** It is short, and stays the same from one write to the next. */
  name: string
  folder: string
  path: string
  summary: Summary
  /** Whether its session is still running. */
  isInUse: boolean
}

/** One project's part of the store. */
export class KeptStore {
  readonly #workspaces = join(keptFolder(), 'workspaces')
  readonly #pages = join(keptFolder(), 'pages')
  readonly #prefix: string

  /** `project` is absolute, and free of links. */
  constructor(project: string) {
    this.#prefix = `${createHash('sha256').update(project).digest('hex').slice(0, 16)}-`
  }

  /** A place for one R. Nothing is made until it has something to keep. `claimed` has its folder while it is open. */
  newPlace(warn: KeepPlace['warn'], claimed: Set<string>): KeepPlace {
    let held: { folder: string; lock: FileLock } | undefined
    let checkedBytes = 0
    const close = () => {
      if (!held) return
      const { folder, lock } = held
      if (!existsSync(join(folder, FILE))) attempt(() => rmSync(folder, { recursive: true }), 'removing an empty place')
      lock.release()
      claimed.delete(folder)
      held = undefined
    }
    return {
      keepsEmpty: false,
      warn,
      close,
      next: () => this.newPlace(warn, claimed),
      claim: () => {
        // The user may empty the store at any time, and another session's tidying may take a folder before it is locked.
        while (!held || !existsSync(join(held.folder, LOCK))) {
          close()
          held = this.#makeFolder()
        }
        claimed.add(held.folder)
        return join(held.folder, FILE)
      },
      afterWrite: async () => {
        const { size } = await stat(join(held?.folder ?? '', FILE))
        if (size < checkedBytes + NOTABLE_BYTES) return
        checkedBytes = size
        await this.tidy()
      },
    }
  }

  /** The project's workspaces, latest first. One that has been resumed is removed once its successor's session has ended. */
  async list(): Promise<KeptWorkspace[]> {
    const folders = (await entriesOf(this.#workspaces)).filter((folder) => basename(folder).startsWith(this.#prefix))
    await evictWorkspaces(folders)
    const all = (await Promise.all(folders.map((folder) => this.#describe(folder)))).flatMap((kept) => kept ?? [])
    const isOutdated = (kept: KeptWorkspace) => all.some((other) => supersedes(other, kept))
    await Promise.all(all.filter(isOutdated).map(({ folder }) => removeUnlessInUse(folder)))
    return all.filter((kept) => !isOutdated(kept)).sort((one, other) => other.summary.keptAt - one.summary.keptAt)
  }

  /** Returns the path of a copy that outlasts the session. */
  async keepPage({ path, html }: Widget): Promise<string> {
    const name = basename(path, '.html').replace(/[^\w-]/g, '')
    const copy = join(this.#pages, `${name.slice(0, 40)}-${randomBytes(3).toString('hex')}.html`)
    await mkdir(this.#pages, PRIVATE_FOLDER)
    await writeFile(copy, html, { flag: 'wx', mode: 0o600 })
    await this.#tidyPages()
    return copy
  }

  /** Brings the whole store within its bounds, whichever projects the oldest workspaces belong to. */
  async tidy(): Promise<void> {
    const folders = await entriesOf(this.#workspaces)
    // A session that was killed may have left a draft, or a folder with nothing else.
    for (const folder of folders)
      await unlessInUse(folder, async () =>
        existsSync(join(folder, FILE)) ? removeDrafts(join(folder, FILE)) : rm(folder, { recursive: true }),
      )
    await evictWorkspaces(folders)
    await this.#tidyPages()
  }

  async #tidyPages(): Promise<void> {
    await evict(await entriesOf(this.#pages), limits.keptPageBytes, (page) => rm(page, { force: true }))
  }

  #makeFolder(): { folder: string; lock: FileLock } | undefined {
    const folder = join(this.#workspaces, this.#prefix + randomBytes(4).toString('hex'))
    if (mkdirSync(folder, PRIVATE_FOLDER) === undefined) return undefined
    try {
      const lock = addon().tryLock(join(folder, LOCK))
      return lock ? { folder, lock } : undefined
    } catch (error) {
      if (existsSync(folder)) throw error
      return undefined
    }
  }

  /** A file that this version can't read is left for one that can, until it is too old. */
  async #describe(folder: string): Promise<KeptWorkspace | undefined> {
    const path = join(folder, FILE)
    // This comes first, since a summary that is read after its session has ended is the last.
    const lock = attempt(() => addon().tryLock(join(folder, LOCK)), 'testing a lock')
    lock?.release()
    const summary = await KeptFile.use(path, (kept) => kept.summary).catch(ignoring('reading a kept workspace'))
    return summary && { name: basename(folder).slice(this.#prefix.length), folder, path, summary, isInUse: !lock }
  }
}

/** A running session may yet undo its resume. And an R with no sandbox can't have what a confined R made of its work. */
function supersedes(later: KeptWorkspace, earlier: KeptWorkspace): boolean {
  if (later.isInUse || earlier.isInUse || (later.summary.isConfined && !earlier.summary.isConfined)) return false
  return later.summary.continues.includes(earlier.summary.id)
}

function evictWorkspaces(folders: string[]): Promise<void> {
  const files = folders.map((folder) => join(folder, FILE))
  return evict(files, limits.keptStoreBytes, (file) => removeUnlessInUse(dirname(file)))
}

/** Removes the files that are too old, and the oldest of the rest while they are too large together. */
async function evict(paths: string[], mostBytes: number, remove: (path: string) => Promise<void>): Promise<void> {
  const measure = async (path: string) => ({ path, ...(await stat(path)) })
  const files = await Promise.all(paths.map((path) => measure(path).catch(ignoring('measuring a kept file'))))
  let bytes = 0
  for (const { path, size, mtimeMs } of files.flatMap((file) => file ?? []).sort((a, b) => b.mtimeMs - a.mtimeMs)) {
    if (bytes + size > mostBytes || Date.now() - mtimeMs > limits.keptMs) await remove(path)
    else bytes += size
  }
}

function removeUnlessInUse(folder: string): Promise<void> {
  return unlessInUse(folder, () => rm(folder, { recursive: true, force: true }))
}

async function unlessInUse(folder: string, action: () => Promise<void>): Promise<void> {
  const lock = attempt(() => addon().tryLock(join(folder, LOCK)), 'taking a lock')
  if (lock) await action().catch(ignoring('tidying the store'))
  lock?.release()
}

async function entriesOf(folder: string): Promise<string[]> {
  return existsSync(folder) ? (await readdir(folder)).map((name) => join(folder, name)) : []
}
