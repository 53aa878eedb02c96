import { appendFileSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

/** Endless output must not fill the disk. */
const LARGEST_FILE_BYTES = 1024 ** 3

/** The private folder for output that is too long for a reply. It is made when first needed. */
export class SpoolFolder {
  #path: string | undefined
  #count = 0

  nextFile(): string {
    this.#path ??= mkdtempSync(join(tmpdir(), 'arf-mcp-'))
    return join(this.#path, `output-${++this.#count}.txt`)
  }

  remove(): void {
    if (this.#path) rmSync(this.#path, { recursive: true, force: true })
  }
}

/** Text that hasn't been reported yet. Past its budget only the two ends stay in memory, and the whole goes to a file. */
export class Spool {
  readonly #folder: SpoolFolder
  readonly #budget: number
  #head = ''
  #tail = ''
  #length = 0
  #file: { path: string | undefined; bytes: number; problem?: string } | undefined

  constructor(folder: SpoolFolder, budget: number) {
    this.#folder = folder
    this.#budget = budget
  }

  get lastLine(): string {
    return (
      (this.#file ? this.#tail : this.#head)
        .trimEnd()
        .split(/[\r\n]/)
        .at(-1) ?? ''
    )
  }

  add(text: string): void {
    this.#length += text.length
    const unsaved = this.#file ? text : (this.#head += text)
    if (this.#length <= this.#budget) return
    this.#save(unsaved)
    this.#head = this.#head.slice(0, this.#budget / 2)
    this.#tail = (this.#tail + unsaved).slice(-this.#budget / 2)
  }

  /** Empties the spool. */
  take(): { text: string; file: string | undefined } {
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
