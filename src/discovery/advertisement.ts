import { rmSync } from 'node:fs'

import type { SessionEntry } from '../protocol/results.js'
import { writeSessionFile } from './session-files.js'

/** This process's session file, kept up to date. */
export class Advertisement {
  readonly #warn: (message: string) => void
  #entry: SessionEntry
  #path: string | undefined

  constructor(entry: SessionEntry, warn: (message: string) => void) {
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
    try {
      this.#path = writeSessionFile(this.#entry)
    } catch (error) {
      this.#warn(`could not write the session file, so clients need --socket: ${(error as Error).message}`)
    }
  }

  remove(): void {
    if (this.#path) rmSync(this.#path, { force: true })
  }
}

/** The time now in RFC 3339, with the local offset. */
export function localTimestamp(): string {
  const now = new Date()
  const minutes = -now.getTimezoneOffset()
  const offset = new Date(Math.abs(minutes) * 60_000).toISOString().slice(11, 16)
  return new Date(now.getTime() + minutes * 60_000).toISOString().replace('Z', `${minutes < 0 ? '-' : '+'}${offset}`)
}
