import { type FSWatcher, lstatSync, type Stats, watch } from 'node:fs'
import { opendir } from 'node:fs/promises'
import { basename, join, relative } from 'node:path'
import { setImmediate } from 'node:timers/promises'

import { attempt } from '../attempt.js'
import { ignoring, logIgnored } from '../debug.js'
import { limits } from '../protocol/limits.js'
import type { Worker } from '../worker/worker.js'

/** The system has only so many watches for all of a user's programs. The folders nearest the top get them. */
const MOST_FOLDERS = 500
/** How many entries are read in the search for subfolders. A folder itself is watched whatever its size. */
const MOST_ENTRIES = 20_000
const MOST_TOUCHED = 200_000
const LOOKS_PER_TURN = 500
/** The clock that stamps files can be this far behind. */
const CLOCK_TICK_MS = 10
/** Tools keep their own files in these folders. */
const UNWATCHED = /^(\..*|node_modules|renv|__pycache__)$/

/** Finds the files that are written in R's working folder during a request. */
export class WrittenFiles {
  #watcher: TreeWatcher | undefined

  /** Call before the request begins. */
  async start({ launch, cwd }: Worker): Promise<void> {
    // A confined R must not be able to have its owner look into some other folder.
    const root = (launch.sandbox ? undefined : cwd) ?? launch.cwd
    if (!this.#watcher?.isWatching(root)) {
      this.close()
      this.#watcher = new TreeWatcher(root)
    }
    await this.take()
  }

  /** Returns the files that have been written since the start, relative to the folder. */
  async take(): Promise<string[]> {
    return (await this.#watcher?.take()) ?? []
  }

  close(): void {
    this.#watcher?.close()
  }
}

/** Learns from the system which files in a folder and below it are written. Unlike a scan, that costs nothing per file. */
class TreeWatcher {
  readonly #root: string
  readonly #rootIdentity: string
  readonly #watchers = new Map<string, FSWatcher>()
  /** The paths that the system has named since they were last taken, each with whether it was made or moved there. */
  #touched = new Map<string, boolean>()
  #takenAt = Date.now()
  readonly #ready: Promise<unknown>
  #isClosed = false

  constructor(root: string) {
    this.#root = root
    this.#rootIdentity = identify(root)
    this.#ready = this.#watchTree(root)
  }

  /** A folder that was removed and made again is another folder, since the system's watch stayed with the old one. */
  isWatching(root: string): boolean {
    return root === this.#root && identify(root) === this.#rootIdentity
  }

  /** Returns the files that have been written since the last call, relative to the root. */
  async take(): Promise<string[]> {
    await this.#ready
    // The first turn of the event loop may be past the point at which Node reads the watchers' events.
    await setImmediate()
    await setImmediate()
    const [touched, since] = [this.#touched, this.#takenAt - CLOCK_TICK_MS]
    this.#touched = new Map()
    this.#takenAt = Date.now()
    const files = new Set<string>()
    const add = (path: string) => files.size < limits.writtenFiles && files.add(relative(this.#root, path))
    // A folder that is new here was filled before it could be watched. A folder that was only moved has older files.
    const addIfNew = (path: string) =>
      files.size < limits.writtenFiles && (look(path)?.ctimeMs ?? 0) >= since && add(path)
    let count = 0
    for (const [path, isNewName] of touched) {
      if (++count % LOOKS_PER_TURN === 0) await setImmediate()
      const entry = look(path)
      // A folder that was removed has lost its watch, even if there is a new one of the same name.
      this.#watchers.get(path)?.close()
      this.#watchers.delete(path)
      // A change of mode is reported like a write.
      if (entry?.isFile() && (isNewName || entry.mtimeMs >= since)) add(path)
      else if (entry?.isDirectory() && !UNWATCHED.test(basename(path))) await this.#watchTree(path, addIfNew)
    }
    return [...files].sort()
  }

  close(): void {
    this.#isClosed = true
    for (const watcher of this.#watchers.values()) watcher.close()
  }

  /** `onFile` hears of each file that is there already. */
  async #watchTree(top: string, onFile?: (path: string) => unknown): Promise<void> {
    const folders = [top]
    let entries = 0
    for (const folder of folders) {
      if (this.#isClosed || this.#watchers.size >= MOST_FOLDERS) return
      try {
        this.#watch(folder)
        for await (const entry of await opendir(folder, { bufferSize: 1024 })) {
          if (++entries > MOST_ENTRIES) break
          if (entry.isDirectory() && !UNWATCHED.test(entry.name)) folders.push(join(folder, entry.name))
          else if (entry.isFile()) onFile?.(join(folder, entry.name))
        }
      } catch (error) {
        // A folder that is gone or can't be read has nothing to report.
        logIgnored('watching a folder', error)
      }
    }
  }

  #watch(folder: string): void {
    const note = (kind: string, name: string | null) => {
      const path = join(folder, name ?? '')
      if (name && this.#touched.size < MOST_TOUCHED)
        this.#touched.set(path, kind === 'rename' || this.#touched.get(path) === true)
    }
    this.#watchers.get(folder)?.close()
    this.#watchers.set(folder, watch(folder, { persistent: false }, note).on('error', ignoring('watching a folder')))
  }
}

function identify(folder: string): string {
  const entry = look(folder)
  return `${entry?.ino} ${entry?.birthtimeMs}`
}

function look(path: string): Stats | undefined {
  return attempt(() => lstatSync(path, { throwIfNoEntry: false }))
}
