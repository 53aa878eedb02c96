import { lstatSync, mkdirSync, readFileSync, rmSync, type Stats, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'

import { ArfError } from '../protocol/errors.js'
import { attempt } from '../attempt.js'
import type { KeptFile } from './keeper.js'
import { isRunning, startTime } from './processes.js'

/** Start times are counted in ticks since boot, and converting them isn't exact. */
const CLOCK_SLACK_MS = 2000

/** The file that `--ipc-pid-file` names. */
export class PidFile implements KeptFile {
  readonly name = 'PID file'
  readonly #path: string
  #isGivenUp = false

  /** Writes this process's pid, replacing the file of an owner that is dead. */
  constructor(path: string) {
    this.#path = path
    try {
      removeIfStale(path)
      this.#write()
    } catch (error) {
      throw new ArfError('STARTUP_FAILED', `cannot write the PID file ${path}: ${(error as Error).message}`)
    }
  }

  get paths(): string[] {
    return this.#isGivenUp ? [] : [this.#path]
  }

  isInPlace(): boolean {
    return this.#isGivenUp || this.#isOurs()
  }

  restore(): void {
    // If another file is there, the path now belongs to another session. We give it up for good, even after that ends.
    this.#isGivenUp = attempt(() => lstatSync(this.#path)) !== undefined
    if (this.#isGivenUp) throw new Error(`another file is now at ${this.#path}`)
    mkdirSync(dirname(this.#path), { recursive: true, mode: 0o700 })
    this.#write()
  }

  remove(): void {
    if (this.#isOurs()) rmSync(this.#path)
  }

  #write(): void {
    writeFileSync(this.#path, String(process.pid), { flag: 'wx', mode: 0o600 })
  }

  #isOurs(): boolean {
    return attempt(() => readShortFile(this.#path, lstatSync(this.#path))) === String(process.pid)
  }
}

function readShortFile(path: string, file: Stats): string | undefined {
  return file.isFile() && file.size < 32 ? readFileSync(path, 'latin1').trim() : undefined
}

function removeIfStale(path: string): void {
  const file = lstatSync(path, { throwIfNoEntry: false })
  if (!file) return
  const text = readShortFile(path, file)
  if (text === undefined || !/^\d*$/.test(text)) throw new Error('something that is not a PID file is already there')

  const owner = Number(text)
  // A process that started after the file was written is not its owner, and has only been given the same pid. That can
  // be true of this process too.
  const isOwned =
    owner > 0 && owner !== process.pid && isRunning(owner) && (startTime(owner) ?? 0) <= file.mtimeMs + CLOCK_SLACK_MS
  if (isOwned) throw new Error(`it belongs to the running process ${owner}`)
  rmSync(path)
}
