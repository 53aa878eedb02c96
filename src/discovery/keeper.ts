import { existsSync, type FSWatcher, watch } from 'node:fs'
import { dirname, resolve } from 'node:path'

/**
 * After a change the keeper waits this long before it checks its files, so a busy folder such as /tmp causes few
 * checks. It waits as long again before it restores a file, since `rm -r` fails if a file appears in a folder that it
 * is emptying.
 */
const PAUSE_MS = 50
/**
 * These errors only mean that a folder is gone or is closed to us. The watch on its parent reports when that changes.
 */
const OUT_OF_REACH = ['ENOENT', 'ENOTDIR', 'EACCES', 'EPERM']

/** A file that a session needs for as long as it serves. */
export interface KeptFile {
  /** What to call it in a warning. */
  readonly name: string
  /** The file's path, and any other path that it should move back to when it can. */
  readonly paths: string[]
  isInPlace(): boolean
  restore(): void
}

/** Makes files again when they are deleted. The system reports changes to their folders, so it sleeps until then. */
export class FileKeeper {
  readonly #files: KeptFile[]
  readonly #warn: (message: string) => void
  /** A failure that lasts is reported once, though it is tried again at each change. */
  readonly #failing = new Set<KeptFile>()
  #hasFailedToWatch = false
  #watchers: FSWatcher[] = []
  #timer: NodeJS.Timeout | undefined

  /** The files are restored in the order given. */
  constructor(files: KeptFile[], warn: (message: string) => void) {
    this.#files = files
    this.#warn = warn
    this.#look()
  }

  stop(): void {
    clearTimeout(this.#timer)
    this.#timer = undefined
    this.#unwatch()
  }

  /** Watching begins before the check, so no deletion can fall between the two. */
  #look(): void {
    this.#watch()
    if (!this.#files.every((file) => file.isInPlace())) this.#afterPause(() => this.#restore())
  }

  #restore(): void {
    // A folder may have come or gone during the pause.
    this.#watch()
    const before = this.#folders().join()
    for (const file of this.#files) {
      try {
        if (!file.isInPlace()) file.restore()
        this.#failing.delete(file)
      } catch (error) {
        if (!this.#failing.has(file)) this.#warn(`could not make the ${file.name} again: ${(error as Error).message}`)
        this.#failing.add(file)
      }
    }
    // A file that has moved is in a folder that isn't watched yet.
    if (this.#folders().join() !== before) this.#onChange()
  }

  /**
   * Watching stops until the next check. That check finds all that has changed, so more events would only cost time.
   */
  #onChange(): void {
    this.#unwatch()
    this.#afterPause(() => this.#look())
  }

  #afterPause(action: () => void): void {
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined
      action()
    }, PAUSE_MS).unref()
  }

  #watch(): void {
    this.#unwatch()
    const onChange = () => this.#onChange()
    for (const folder of this.#folders()) {
      try {
        this.#watchers.push(watch(folder, { persistent: false }, onChange).on('error', onChange))
      } catch (error) {
        const { code = '', message } = error as NodeJS.ErrnoException
        if (OUT_OF_REACH.includes(code) || this.#hasFailedToWatch) continue
        this.#hasFailedToWatch = true
        this.#warn(`if the socket is deleted it will not be made again, as its folder cannot be watched: ${message}`)
      }
    }
  }

  #unwatch(): void {
    for (const watcher of this.#watchers.splice(0)) watcher.close()
  }

  #folders(): string[] {
    return [...new Set(this.#files.flatMap(({ paths }) => paths).flatMap(foldersToWatch))]
  }
}

/**
 * Outermost first. Linux reports that a folder was unmounted and removed, as /run/user/UID is at logout, only to the
 * folder above it. Other systems get just the nearest folder, since macOS sifts through all that happens below one.
 */
function foldersToWatch(path: string): string[] {
  const folders = []
  for (let inner = resolve(path); dirname(inner) !== inner; inner = dirname(inner)) folders.unshift(dirname(inner))
  return process.platform === 'linux' ? folders : folders.filter((folder) => existsSync(folder)).slice(-1)
}
