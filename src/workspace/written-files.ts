import { type FSWatcher, watch } from 'node:fs'
import { lstat, opendir } from 'node:fs/promises'
import { basename, join, relative } from 'node:path'
import { setImmediate } from 'node:timers/promises'

/** The system has only so many watches for all of a user's programs. The folders nearest the top get them. */
const MOST_FOLDERS = 500
/** How many entries are read in the search for subfolders. A folder itself is watched whatever its size. */
const MOST_ENTRIES = 20_000
const MOST_FILES = 1000
/** The clock that stamps files can be this far behind. */
const CLOCK_TICK_MS = 10
/** Tools keep their own files in these. */
const UNWATCHED = /^(\..*|node_modules|renv|__pycache__)$/

/** Learns from the system which files in a folder and below it are written. Unlike a scan, that costs nothing per file. */
export class WrittenFiles {
  readonly root: string
  readonly #watchers = new Map<string, FSWatcher>()
  /** The paths that the system has named since they were last taken. */
  #touched = new Set<string>()
  #takenAt = Date.now()
  readonly #ready: Promise<unknown>
  #isClosed = false

  constructor(root: string) {
    this.root = root
    this.#ready = this.#watchTree(root)
  }

  /** Returns the files that have been written since the last call, relative to the root. */
  async take(): Promise<string[]> {
    await this.#ready
    // The first turn of the event loop may be past the point at which it reads the system's news.
    await setImmediate()
    await setImmediate()
    const [touched, since] = [[...this.#touched], this.#takenAt]
    this.#touched = new Set()
    this.#takenAt = Date.now()
    const files: string[] = []
    // A folder that is new here was filled before it could be watched. One that was only moved has older files.
    const addIfNew = async (path: string) => {
      const entry = files.length < MOST_FILES ? await lstat(path).catch(() => undefined) : undefined
      if (entry && entry.ctimeMs >= since - CLOCK_TICK_MS) files.push(path)
    }
    for (const path of touched) {
      const entry = await lstat(path).catch(() => undefined)
      // A folder that was removed has lost its watch, even if there is a new one of the same name.
      this.#watchers.get(path)?.close()
      this.#watchers.delete(path)
      if (entry?.isFile()) files.push(path)
      else if (entry?.isDirectory() && !UNWATCHED.test(basename(path))) await this.#watchTree(path, addIfNew)
    }
    return [...new Set(files)].map((path) => relative(this.root, path)).sort()
  }

  close(): void {
    this.#isClosed = true
    for (const watcher of this.#watchers.values()) watcher.close()
  }

  /** `onFile` hears of each file that is there already. */
  async #watchTree(top: string, onFile?: (path: string) => Promise<void>): Promise<void> {
    const folders = [top]
    let entries = 0
    for (const folder of folders) {
      if (this.#isClosed || this.#watchers.size >= MOST_FOLDERS) return
      try {
        this.#watch(folder)
        for await (const entry of await opendir(folder, { bufferSize: 1024 })) {
          if (++entries > MOST_ENTRIES) break
          if (entry.isDirectory() && !UNWATCHED.test(entry.name)) folders.push(join(folder, entry.name))
          else if (entry.isFile()) await onFile?.(join(folder, entry.name))
        }
      } catch {
        // A folder that is gone or can't be read has nothing to report.
      }
    }
  }

  #watch(folder: string): void {
    const note = (_: string, name: string | null) =>
      name && this.#touched.size < MOST_FILES && this.#touched.add(join(folder, name))
    this.#watchers.get(folder)?.close()
    this.#watchers.set(
      folder,
      watch(folder, { persistent: false }, note).on('error', () => {}),
    )
  }
}
