import type { Author, Plot, TranscriptEntry } from '../../protocol/results.js'
import type { Outcome } from '../../worker/messages.js'
import type { OutputObserver } from '../output/collector.js'
import { stripEscapes } from '../output/text.js'
import { Command } from './command.js'
import { Excerpt } from './excerpt.js'

const MOST_PLOTS = 8

/** What an entry needs from its transcript. */
export interface EntryHost {
  noteChange(entry: Entry): void
  noteAnswer(text: string): void
  /** For a line that was entered at this entry's browser. */
  beginBrowserLine(code: string, author: Author | undefined): Entry
}

/** One command of a transcript. Its secrets are masked when it is read, which few entries ever are. */
export class Entry implements OutputObserver {
  readonly id: number
  readonly command: Command
  status: TranscriptEntry['status'] = 'running'
  /** The transcript's count of changes, when this entry last changed. */
  revision = 0
  /** The command's last plots. A string is the key of a page that R has kept and has not made an image of. */
  plots: (Plot | string)[] = []
  readonly #author: Author | undefined
  readonly #startedAt = Date.now()
  readonly #output = new Excerpt()
  readonly #host: EntryHost
  #error: Excerpt | undefined
  #plotCount = 0
  /** The line that is running in the command's browser, which gets the output meanwhile. */
  #inner: Entry | undefined

  constructor(id: number, command: string, author: Author | undefined, host: EntryHost) {
    this.id = id
    this.command = new Command(command)
    this.#author = author
    this.#host = host
  }

  onText(text: string): void {
    if (this.#inner) return this.#inner.onText(text)
    this.#output.add(text)
    this.#host.noteChange(this)
  }

  onPlot(plot: Plot): void {
    const draft = this.plots.findIndex((old) => typeof old !== 'string' && old.page !== null && old.page === plot.page)
    if (draft === -1) return this.#addPlot(plot)
    this.plots[draft] = plot
    this.#host.noteChange(this)
  }

  onKeptPlot(key: string): void {
    this.#addPlot(key)
  }

  onAnswer(text: string): void {
    this.#host.noteAnswer(text)
  }

  onBrowserLine(code: string): void {
    this.#inner = this.#host.beginBrowserLine(code, this.#author)
  }

  onBrowserLineEnd(outcome: Outcome, error: string | null): void {
    this.#inner?.end(outcome === 'success' || outcome === 'interrupted' ? outcome : 'error', error)
    this.#inner = undefined
  }

  /** With no image, the page is lost. */
  replaceKeptPlot(key: string, image: Plot | undefined): void {
    this.plots = this.plots.flatMap((plot) => (plot === key ? (image ?? []) : plot))
    this.#host.noteChange(this)
  }

  end(status: TranscriptEntry['status'], error: string | null = null): void {
    this.#inner?.end(status, error)
    this.status = status
    if (error !== null) this.#error = new Excerpt().add(error)
    this.#host.noteChange(this)
  }

  read(maskOutput: (text: string) => string): TranscriptEntry {
    const clean = (text: string) => maskOutput(stripEscapes(text))
    const plots = this.plots.filter((plot) => typeof plot !== 'string')
    return {
      id: this.id,
      by: this.#author?.by ?? 'arf',
      client: this.#author?.client ?? null,
      command: this.command.read().masked,
      started_at: new Date(this.#startedAt).toISOString(),
      status: this.status,
      output: this.#output.read(clean),
      truncated: this.command.isCut || this.#output.isCut,
      error: this.#error?.read(clean) ?? null,
      plots,
      missing_plots: this.#plotCount - plots.length,
    }
  }

  #addPlot(plot: Plot | string): void {
    if (this.#inner) return this.#inner.#addPlot(plot)
    this.#plotCount++
    if (this.plots.push(plot) > MOST_PLOTS) this.plots.shift()
    this.#host.noteChange(this)
  }
}
