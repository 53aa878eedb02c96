import type { Output, Plot, TextOutput } from '../protocol/results.js'
import type { Stream } from './worker.js'

/** The characters kept from each end of output that is too large. */
const EXCERPT = 8192

/** Collects one request's text, in order and up to a limit, with the places of its plots. */
export class Transcript {
  readonly #entries: (TextOutput | { type: 'plot' })[] = []
  readonly #limit: number
  #bytes = 0
  #excerpt: { head: string; tail: string } | undefined
  /** The entry that text of its type may be appended to. */
  #open: TextOutput | undefined
  /** Where the last expression's value starts among the entries. */
  #lastValueAt = Infinity

  constructor(limit: number) {
    this.#limit = limit
  }

  get isCut(): boolean {
    return this.#excerpt !== undefined
  }

  add(type: Stream, text: string): void {
    this.#bytes += Buffer.byteLength(text)
    if (this.#excerpt) {
      this.#excerpt.tail = (this.#excerpt.tail + text).slice(-EXCERPT)
      return
    }

    if (this.#open?.type === type) this.#open.text += text
    else this.#entries.push((this.#open = { type, text }))
    if (this.#bytes > this.#limit) {
      const all = this.#join(() => true)
      this.#excerpt = { head: all.slice(0, EXCERPT), tail: all.slice(-EXCERPT) }
      this.#entries.length = 0
      this.#open = undefined
    }
  }

  beginValue(isLast: boolean): void {
    this.#open = undefined
    if (isLast) this.#lastValueAt = this.#entries.length
  }

  markPlot(): void {
    this.#open = undefined
    this.#entries.push({ type: 'plot' })
  }

  /** The last expression's value as printed, without its final newline. */
  get value(): string | null {
    const text = this.#join((type, index) => type === 'value' && index >= this.#lastValueAt)
    return (text.endsWith('\n') ? text.slice(0, -1) : text) || null
  }

  /** Earlier values are here, if they were kept, as they would be on a console. */
  get stdout(): string {
    return this.#join((type, index) => type === 'stdout' || (type === 'value' && index < this.#lastValueAt))
  }

  get stderr(): string {
    return this.#join((type) => type === 'stderr')
  }

  /** `plots` has one for each mark, or undefined where it couldn't be drawn. */
  outputs(plots: (Plot | undefined)[] = []): Output[] {
    const unplaced = [...plots]
    const place = (plot?: Plot): Output | undefined => plot && { type: 'plot', plot }
    const outputs = this.#entries.map((entry) =>
      entry.type === 'plot' ? place(unplaced.shift()) : { type: entry.type, text: entry.text },
    )
    return outputs.concat(unplaced.map(place)).filter((output) => output !== undefined)
  }

  /** The text so far, for an error's `data`. */
  get soFar(): Record<string, unknown> {
    if (!this.#excerpt) return { stdout: this.stdout, stderr: this.stderr }
    const { head, tail } = this.#excerpt
    return { head: head.toWellFormed(), tail: tail.toWellFormed(), size: this.#bytes, limit: this.#limit }
  }

  #join(wanted: (type: Stream, index: number) => boolean): string {
    return this.#entries.reduce(
      (text, entry, index) => ('text' in entry && wanted(entry.type, index) ? text + entry.text : text),
      '',
    )
  }
}
