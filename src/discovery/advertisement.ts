import { existsSync, readFileSync, rmSync } from 'node:fs'

import type { SessionEntry } from '../protocol/results.js'
import type { KeptFile } from './keeper.js'
import { sessionFilePath, writeSessionFile } from './session-files.js'

/** This process's session file, kept up to date. */
export class Advertisement implements KeptFile {
  readonly name = 'session file'
  readonly paths: [string]
  readonly #warn: (message: string) => void
  #entry: SessionEntry
  #writtenText: string | undefined
  #state: 'current' | 'failed' | 'removed' = 'current'

  constructor(entry: SessionEntry, warn: (message: string) => void) {
    this.paths = [sessionFilePath(entry.pid)]
    this.#entry = entry
    this.#warn = warn
    this.update({})
  }

  get entry(): SessionEntry {
    return this.#entry
  }

  /** A failure is not fatal, since the socket works without the file. */
  update(change: Partial<SessionEntry>): void {
    this.#entry = { ...this.#entry, ...change }
    if (this.#state === 'removed') return
    try {
      this.#writtenText = writeSessionFile(this.#entry)
      this.#state = 'current'
    } catch (error) {
      if (this.#state === 'current')
        this.#warn(`could not write the session file, so clients need --socket: ${(error as Error).message}`)
      this.#state = 'failed'
    }
  }

  isInPlace(): boolean {
    return this.#state === 'current' && existsSync(this.paths[0])
  }

  restore(): void {
    this.update({})
  }

  remove(): void {
    const [path] = this.paths
    this.#state = 'removed'
    // The file is removed only if it is still ours. Containers that share a home folder can have sessions with the same
    // pid, and so with the same file name.
    if (readFileSync(path, 'utf8') === this.#writtenText) rmSync(path)
  }
}
