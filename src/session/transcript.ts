import { ArfError } from '../protocol/errors.js'
import type { Stream } from './worker.js'

export interface TextOutput {
  type: Stream
  text: string
}

/** The characters kept from each end of output that is too large. */
const EXCERPT = 8192

/** Collects one request's text, in order and up to a limit. */
export class Transcript {
  readonly outputs: TextOutput[] = []
  readonly #limit: number
  #bytes = 0
  #excerpt: { head: string; tail: string } | undefined
  /** The output that text of its type may be appended to. */
  #open: TextOutput | undefined
  /** Where the last expression's value starts among the outputs. */
  #lastValueAt = Infinity

  constructor(limit: number) {
    this.#limit = limit
  }

  add(type: Stream, text: string): void {
    this.#bytes += Buffer.byteLength(text)
    if (this.#excerpt) {
      this.#excerpt.tail = (this.#excerpt.tail + text).slice(-EXCERPT)
      return
    }

    if (this.#open?.type === type) this.#open.text += text
    else this.outputs.push((this.#open = { type, text }))
    if (this.#bytes > this.#limit) {
      const all = this.outputs
        .splice(0)
        .map((output) => output.text)
        .join('')
      this.#excerpt = { head: all.slice(0, EXCERPT), tail: all.slice(-EXCERPT) }
      this.#open = undefined
    }
  }

  beginValue(isLast: boolean): void {
    this.#open = undefined
    if (isLast) this.#lastValueAt = this.outputs.length
  }

  /** The last expression's value as printed, without its final newline. */
  get value(): string | null {
    const text = join(this.outputs.slice(this.#lastValueAt), 'value')
    return (text.endsWith('\n') ? text.slice(0, -1) : text) || null
  }

  get stdout(): string {
    return join(this.outputs, 'stdout')
  }

  get stderr(): string {
    return join(this.outputs, 'stderr')
  }

  /** The text so far, for an error's `data`. */
  get soFar(): Record<string, unknown> {
    if (!this.#excerpt) return { stdout: this.stdout, stderr: this.stderr }
    const { head, tail } = this.#excerpt
    return { head: head.toWellFormed(), tail: tail.toWellFormed(), size: this.#bytes, limit: this.#limit }
  }

  /** `error` is R's, if it also failed. */
  assertWhole(error: string | null): void {
    if (!this.#excerpt) return
    const message = `The code ran, but its ${this.#bytes} bytes of output are more than the limit of ${this.#limit}`
    throw new ArfError('OUTPUT_TOO_LARGE', message, { ...this.soFar, error })
  }
}

function join(outputs: TextOutput[], type: Stream): string {
  let text = ''
  for (const output of outputs) if (output.type === type) text += output.text
  return text
}
