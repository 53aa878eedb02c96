import type { Output, Plot, TextOutput, Widget } from '../../protocol/results.js'
import type { Stream } from '../../worker/listeners.js'

/** The characters kept from each end of output that is too large. */
const EXCERPT = 8192

interface PlotSlot {
  type: 'plot'
  /** It is missing until the page is handed over, and if the page couldn't be drawn or has changed again. */
  plot?: Plot
}

type Entry = TextOutput | Widget | PlotSlot

/** Collects one request's text and plots, in order, and each up to a limit. */
export class Sequence {
  #entries: Entry[] = []
  /** The last image of each page, with the place at which it was drawn. */
  readonly #pages = new Map<number, PlotSlot>()
  readonly #limit: number
  #bytes = 0
  #plotBytes = 0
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

  /** The size that the plots had reached when they passed the limit. Those from there on are not kept. */
  get excessPlotBytes(): number | undefined {
    return this.#plotBytes > this.#limit ? this.#plotBytes : undefined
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
      this.#entries = this.#entries.filter((entry) => !('text' in entry))
      this.#open = undefined
    }
  }

  beginValue(isLast: boolean): void {
    this.#open = undefined
    if (isLast) this.#lastValueAt = this.#entries.length
  }

  markDrawing(page: number): void {
    const earlier = this.#pages.get(page)
    this.#pages.set(page, this.#append<PlotSlot>({ type: 'plot', plot: earlier?.plot }))
    if (earlier) earlier.plot = undefined
  }

  addPlot(plot: Plot): void {
    const place = plot.page === null ? this.#append<PlotSlot>({ type: 'plot' }) : this.#pages.get(plot.page)
    if (!place || this.excessPlotBytes) return
    this.#plotBytes += plot.data.length - (place.plot?.data.length ?? 0)
    if (!this.excessPlotBytes) place.plot = plot
  }

  /** It counts towards the limit on plots. */
  addWidget(widget: Widget): void {
    this.#plotBytes += widget.html.length
    if (!this.excessPlotBytes) this.#append(widget)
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

  get outputs(): Output[] {
    const isShown = (entry: Entry): entry is Output => entry.type !== 'plot' || entry.plot !== undefined
    return this.#entries.filter(isShown).map((entry) => ({ ...entry }))
  }

  get plots(): Plot[] {
    return this.#entries
      .map((entry) => (entry.type === 'plot' ? entry.plot : undefined))
      .filter((plot) => plot !== undefined)
  }

  /** The text so far, for an error's `data`. */
  get soFar(): Record<string, unknown> {
    if (!this.#excerpt) return { stdout: this.stdout, stderr: this.stderr }
    const { head, tail } = this.#excerpt
    return { head: head.toWellFormed(), tail: tail.toWellFormed(), size: this.#bytes, limit: this.#limit }
  }

  #append<Added extends Widget | PlotSlot>(entry: Added): Added {
    this.#open = undefined
    this.#entries.push(entry)
    return entry
  }

  #join(wanted: (type: Stream, index: number) => boolean): string {
    return this.#entries.reduce(
      (text, entry, index) => ('text' in entry && wanted(entry.type, index) ? text + entry.text : text),
      '',
    )
  }
}
