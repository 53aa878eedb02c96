import { randomUUID } from 'node:crypto'
import { type FSWatcher, lstatSync, type Stats, watch } from 'node:fs'
import { opendir, rm, writeFile } from 'node:fs/promises'
import { basename, dirname, join, relative, sep } from 'node:path'
import { setImmediate, setTimeout } from 'node:timers/promises'

import { attempt } from '../attempt.js'
import { ignoring, logIgnored } from '../debug.js'
import { deferred } from '../deferred.js'
import { limits } from '../protocol/limits.js'
import type { FileChanges } from '../protocol/results.js'
import { realPath } from '../sandbox/paths.js'
import type { Worker } from '../worker/worker.js'

/** The system has only so many watches for all of a user's programs. The folders nearest the top get them. */
const MOST_FOLDERS = 500
/** How many entries are read in the search for subfolders. A folder itself is watched whatever its size. */
const MOST_ENTRIES = 20_000
const MOST_TOUCHED = 200_000
const LOOKS_PER_TURN = 500
/** The clock that stamps files can be this far behind. */
const CLOCK_TICK_MS = 10
/** macOS misses a marker that is written while it sets up a watch, and some file systems report nothing at all. */
const MARKER = { waitMs: 200, attempts: 5 }
/** Other sessions in the same folder write markers too. */
const MARKER_NAME = /^\.arf-[\da-f-]{36}$/
/** Only Linux needs a watch for each folder. Windows would refuse to rename a folder that has a watched subfolder. */
const HAS_TREE_WATCH = process.platform !== 'linux'
/** Tools keep their own files in these folders. */
const UNWATCHED = /^(\..*|node_modules|renv|__pycache__)$/

export type PathTest = (path: string) => boolean

/** Finds the files that are written and deleted in R's working folder during a request that has no change set. */
export class WrittenFiles {
  readonly #ownFiles: PathTest[] = []
  #watcher: TreeWatcher | undefined

  /** Leaves out files of arf's own, which it may write while a request runs. The test gets paths with no links in them. */
  ignore(isOwn: PathTest): void {
    this.#ownFiles.push(isOwn)
  }

  /** Call before the request begins. */
  async start({ launch, cwd }: Worker): Promise<void> {
    // A confined R must not be able to have its owner look into some other folder.
    const root = realPath((launch.sandbox ? undefined : cwd) ?? launch.cwd)
    if (!this.#watcher?.isWatching(root)) {
      this.close()
      this.#watcher = new TreeWatcher(root, (path) => this.#ownFiles.some((isOwn) => isOwn(path)))
    }
    await this.take()
  }

  /** Returns what has been done to files since the start. */
  async take(): Promise<FileChanges | undefined> {
    return this.#watcher?.take()
  }

  close(): void {
    this.#watcher?.close()
  }
}

/** Learns from the system which files in a folder and below it are written. Unlike a scan, that costs nothing per file. */
class TreeWatcher {
  readonly #root: string
  readonly #rootIdentity: string
  readonly #isIgnored: PathTest
  /** The folders whose changes count, each with its own watch unless the root's covers it. */
  readonly #watchers = new Map<string, FSWatcher | undefined>()
  /** The paths that the system has named since they were last taken, each with whether it was made or moved there. */
  #touched = new Map<string, boolean>()
  /** The files that were there when they were last taken. The system names a file alike whether it was made or removed. */
  readonly #known = new Set<string>()
  #takenAt = Date.now()
  readonly #ready: Promise<unknown>
  #marker: { name: string; onReport(): void } | undefined
  #isClosed = false

  constructor(root: string, isIgnored: PathTest) {
    this.#root = root
    this.#isIgnored = isIgnored
    this.#rootIdentity = identify(root)
    this.#ready = this.#watchTree(root, (path) => this.#remember(path))
  }

  /** A folder that was removed and made again is another folder, since the system's watch stayed with the old one. */
  isWatching(root: string): boolean {
    return root === this.#root && identify(root) === this.#rootIdentity
  }

  /** Returns what has been done to files since the last call. */
  async take(): Promise<FileChanges> {
    await this.#ready
    await this.#catchUp()
    const [touched, since] = [this.#touched, this.#takenAt - CLOCK_TICK_MS]
    this.#touched = new Map()
    this.#takenAt = Date.now()
    const [files, overwritten, deleted] = [new Set<string>(), new Set<string>(), new Set<string>()]
    const add = (path: string, isNewName = true) => {
      if (files.size >= limits.writtenFiles || files.has(path)) return
      files.add(path)
      if (!isNewName || this.#known.has(path)) overwritten.add(path)
    }
    const noteIfGone = (path: string) =>
      !look(path)?.isFile() && this.#known.delete(path) && deleted.size < limits.writtenFiles && deleted.add(path)
    // A folder that is new here was filled before it could be watched. A folder that was only moved has older files.
    const addIfNew = (path: string) => {
      if (files.size < limits.writtenFiles && (look(path)?.ctimeMs ?? 0) >= since) add(path)
      this.#remember(path)
    }
    let hasLostFolder = false
    let count = 0
    for (const [path, isNewName] of touched) {
      if (++count % LOOKS_PER_TURN === 0) await setImmediate()
      const entry = look(path)
      // A folder that was removed has lost its watch, even if there is a new one of the same name.
      this.#watchers.get(path)?.close()
      hasLostFolder = this.#watchers.delete(path) || hasLostFolder
      // A change of mode is reported like a write.
      if (entry?.isFile() && (isNewName || entry.mtimeMs >= since)) add(path, isNewName)
      if (entry?.isFile()) this.#remember(path)
      else noteIfGone(path)
      if (entry?.isDirectory() && (path === this.#root || !UNWATCHED.test(basename(path))))
        await this.#watchTree(path, addIfNew)
    }
    // The files of a folder that was moved away are not named one by one.
    if (hasLostFolder) for (const path of this.#known) if (isInTouchedFolder(path, touched)) noteIfGone(path)
    const list = (paths: Set<string>) =>
      [...paths]
        .filter((path) => !this.#isIgnored(path))
        .map((path) => relative(this.#root, path).replaceAll(sep, '/'))
        .sort()
    return { files: list(files), overwritten: list(overwritten), deleted: list(deleted) }
  }

  close(): void {
    this.#isClosed = true
    for (const watcher of this.#watchers.values()) watcher?.close()
  }

  /** Waits until the system has reported every change so far. */
  async #catchUp(): Promise<void> {
    // Linux reports a change before the write returns. The others do so later but in order, so a write of our own marks the end.
    if (process.platform !== 'linux') await this.#awaitMarker().catch(ignoring('writing a marker file'))
    // The first turn of the event loop may be past the point at which Node reads the watchers' events.
    await setImmediate()
    await setImmediate()
  }

  async #awaitMarker(): Promise<void> {
    const [name, report] = [`.arf-${randomUUID()}`, deferred<boolean>()]
    this.#marker = { name, onReport: () => report.resolve(true) }
    for (let count = 0; count < MARKER.attempts; count++) {
      await writeFile(join(this.#root, name), '', { flag: 'wx' })
      await rm(join(this.#root, name))
      if (await Promise.race([report.promise, setTimeout(MARKER.waitMs, false)])) return
    }
  }

  #remember(path: string): void {
    if (this.#known.size < MOST_TOUCHED) this.#known.add(path)
  }

  /** `onFile` hears of each file that is there already. */
  async #watchTree(top: string, onFile: (path: string) => unknown): Promise<void> {
    const folders = [top]
    let entries = 0
    for (const folder of folders) {
      if (this.#isClosed || this.#watchers.size >= MOST_FOLDERS) return
      try {
        this.#watch(folder)
        for await (const entry of await opendir(folder, { bufferSize: 1024 })) {
          if (++entries > MOST_ENTRIES) break
          if (entry.isDirectory() && !UNWATCHED.test(entry.name)) folders.push(join(folder, entry.name))
          else if (entry.isFile() && !MARKER_NAME.test(entry.name)) onFile(join(folder, entry.name))
        }
      } catch (error) {
        // A folder that is gone or can't be read has nothing to report.
        logIgnored('watching a folder', error)
      }
    }
  }

  #watch(folder: string): void {
    if (HAS_TREE_WATCH && folder !== this.#root) return void this.#watchers.set(folder, undefined)
    const note = (kind: string, name: string | null) => {
      if (name === this.#marker?.name) return this.#marker.onReport()
      // Windows gives no name when more has changed than it could list. The folder is then searched again.
      const path = join(folder, name ?? '')
      const counts = !name || (this.#watchers.has(dirname(path)) && !MARKER_NAME.test(basename(path)))
      if (counts && this.#touched.size < MOST_TOUCHED)
        this.#touched.set(path, kind === 'rename' || this.#touched.get(path) === true)
    }
    this.#watchers.get(folder)?.close()
    const watcher = watch(folder, { persistent: false, recursive: HAS_TREE_WATCH }, note)
    this.#watchers.set(folder, watcher.on('error', ignoring('watching a folder')))
  }
}

function isInTouchedFolder(path: string, touched: Map<string, boolean>): boolean {
  const folder = dirname(path)
  return folder !== path && (touched.has(folder) || isInTouchedFolder(folder, touched))
}

function identify(folder: string): string {
  const entry = look(folder)
  return `${entry?.ino} ${entry?.birthtimeMs}`
}

function look(path: string): Stats | undefined {
  return attempt(() => lstatSync(path, { throwIfNoEntry: false }))
}
