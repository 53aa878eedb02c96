import { appendFileSync, mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'

import { TerminalLine } from './terminal-line.js'

/** Endless output must not fill the disk. */
const LARGEST_FILE_BYTES = 1024 ** 3

const made = new Set<SpoolFolder>()
let lastFolderId = 0

/** The private folder for output that is too long for a reply. It is made when first needed. */
export class SpoolFolder {
  readonly #parent: string
  readonly #path: string
  #count = 0

  /** `parent` is the sandbox's output folder, which a session has in common with its forks. */
  constructor(parent: string) {
    this.#parent = parent
    this.#path = join(parent, String(++lastFolderId))
  }

  nextFile(kind = 'output', extension = 'txt'): string {
    if (this.#count === 0) {
      if (!this.#isParentInUse) mkdirSync(this.#parent, { mode: 0o700 })
      mkdirSync(this.#path)
      if (made.size === 0) process.on('exit', removeAll)
      made.add(this)
    }
    return join(this.#path, `${kind}-${++this.#count}.${extension}`)
  }

  /** Returns the path of a new file that holds the text. */
  save(text: string): string {
    const path = this.nextFile()
    writeFileSync(path, text, { mode: 0o600 })
    return path
  }

  remove(): void {
    if (!made.delete(this)) return
    rmSync(this.#isParentInUse ? this.#path : this.#parent, { recursive: true, force: true })
    if (made.size === 0) process.off('exit', removeAll)
  }

  get #isParentInUse(): boolean {
    return [...made].some((other) => other.#parent === this.#parent)
  }
}

/** A program need not close its sessions before it exits. */
function removeAll(): void {
  for (const folder of made) folder.remove()
}

/**
 * Text that hasn't been reported yet, as a terminal would show it. Redraws are applied first, so a progress bar costs
 * one line of the budget. Past the budget only the two ends stay in memory, and the whole goes to a file.
 */
export class Spool {
  readonly #folder: SpoolFolder
  readonly #budget: number
  readonly #line = new TerminalLine()
  #head = ''
  #tail = ''
  #length = 0
  #file: { path: string | undefined; bytes: number; problem?: string } | undefined

  constructor(folder: SpoolFolder, budget: number) {
    this.#folder = folder
    this.#budget = budget
  }

  get lastLine(): string {
    const text = this.#line.text.trimEnd() || (this.#file ? this.#tail : this.#head).trimEnd()
    return text.slice(text.lastIndexOf('\n') + 1)
  }

  add(text: string): void {
    this.#keep(this.#line.write(text))
  }

  /** Later text can't redraw what is there now, as when Enter has been pressed. */
  endLine(): void {
    this.#keep(this.#line.end())
  }

  /** Empties the spool. */
  take(): { text: string; file: string | undefined } {
    this.#keep(this.#line.takeNews())
    this.#trimTail()
    const file = this.#file
    const leftOut = this.#length - this.#head.length - this.#tail.length
    const where = file?.problem
      ? `${file.path ?? 'The file'} is incomplete: ${file.problem}`
      : `The whole output is in ${file?.path}`
    const text = file
      ? `${this.#head}\n[... ${leftOut} characters left out. ${where} ...]\n${this.#tail}`.toWellFormed()
      : this.#head
    this.#head = this.#tail = ''
    this.#length = 0
    this.#file = undefined
    return { text, file: file?.path }
  }

  #keep(text: string): void {
    if (!text) return
    this.#length += text.length
    const unsaved = this.#file ? text : (this.#head += text)
    if (this.#length <= this.#budget) return
    this.#save(unsaved)
    this.#head = this.#head.slice(0, this.#budget / 2)
    this.#tail += unsaved
    // Trimming copies the tail, so doing it for each small piece would be slow with a large budget.
    if (this.#tail.length > this.#budget) this.#trimTail()
  }

  #trimTail(): void {
    this.#tail = this.#tail.slice(-this.#budget / 2)
  }

  #save(text: string): void {
    const file = (this.#file ??= { path: undefined, bytes: 0 })
    if (file.problem) return
    try {
      if ((file.bytes += Buffer.byteLength(text)) > LARGEST_FILE_BYTES)
        throw new Error(`it is cut at ${LARGEST_FILE_BYTES} bytes`)
      appendFileSync((file.path ??= this.#folder.nextFile()), text, { mode: 0o600 })
    } catch (error) {
      file.problem = (error as Error).message
    }
  }
}
