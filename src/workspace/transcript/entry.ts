import type { Author, Plot, TranscriptEntry } from '../../protocol/results.js'
import { MASK, maskSecrets, maskSecretsInText } from '../../secrets/mask.js'
import type { Witness } from '../output/collector.js'
import { stripEscapes } from '../output/text.js'
import { Excerpt } from './excerpt.js'

/** A shorter answer, such as a menu's number, is no secret, and masking it would spoil all the output. */
const SHORTEST_MASKED_ANSWER = 4
const MOST_PLOTS = 8

/** One command of a transcript. Its secrets are masked when it is read, which few entries ever are. */
export class Entry implements Witness {
  readonly id: number
  status: TranscriptEntry['status'] = 'running'
  /** The transcript's count of changes, when this last changed. */
  revision = 0
  /** Its last plots. A string is the key of a page that R has kept and has not made an image of. */
  plots: (Plot | string)[] = []
  readonly #author: Author | undefined
  readonly #startedAt = Date.now()
  readonly #command: Excerpt
  readonly #output = new Excerpt()
  readonly #onChange: (entry: Entry) => void
  #error: Excerpt | undefined
  #plotCount = 0
  /** They are held only until the command ends, to be masked if R prints them. */
  #answers: string[] = []

  constructor(id: number, command: string, author: Author | undefined, onChange: (entry: Entry) => void) {
    this.id = id
    this.#command = new Excerpt().add(command)
    this.#author = author
    this.#onChange = onChange
  }

  onText(text: string): void {
    this.#output.add(text)
    this.#onChange(this)
  }

  onPlot(plot: Plot): void {
    const draft = this.plots.findIndex((old) => typeof old !== 'string' && old.page !== null && old.page === plot.page)
    if (draft === -1) return this.#addPlot(plot)
    this.plots[draft] = plot
    this.#onChange(this)
  }

  onKeptPlot(key: string): void {
    this.#addPlot(key)
  }

  onAnswer(text: string): void {
    const lines = text.split('\n').map((line) => line.trim())
    // R prints a string with its quotes and backslashes escaped.
    const secrets = lines.filter((line) => line.length >= SHORTEST_MASKED_ANSWER)
    this.#answers.push(...secrets.flatMap((line) => [line.replace(/["\\]/g, '\\$&'), line]))
  }

  /** With no image, the page is lost. */
  replaceKeptPlot(key: string, image: Plot | undefined): void {
    this.plots = this.plots.flatMap((plot) => (plot === key ? (image ?? []) : plot))
    this.#onChange(this)
  }

  end(status: TranscriptEntry['status'], error: string | null = null): void {
    this.status = status
    if (error !== null) this.#error = new Excerpt().add(this.#withoutAnswers(error))
    if (this.#answers.length > 0) this.#output.rewrite((text) => this.#withoutAnswers(text))
    this.#answers = []
    this.#onChange(this)
  }

  read(): TranscriptEntry {
    const mask = (text: string) => maskSecrets(maskSecretsInText(stripEscapes(this.#withoutAnswers(text))))
    const plots = this.plots.filter((plot) => typeof plot !== 'string')
    return {
      id: this.id,
      by: this.#author?.by ?? 'arf',
      client: this.#author?.client ?? null,
      command: this.#command.read(maskSecrets),
      started_at: new Date(this.#startedAt).toISOString(),
      status: this.status,
      output: this.#output.read(mask),
      truncated: this.#command.isCut || this.#output.isCut,
      error: this.#error?.read(mask) ?? null,
      plots,
      missing_plots: this.#plotCount - plots.length,
    }
  }

  #addPlot(plot: Plot | string): void {
    this.#plotCount++
    if (this.plots.push(plot) > MOST_PLOTS) this.plots.shift()
    this.#onChange(this)
  }

  #withoutAnswers(text: string): string {
    return this.#answers.reduce((rest, answer) => rest.replaceAll(answer, MASK), text)
  }
}
