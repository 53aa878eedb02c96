import { type Deferred, deferred } from '../../deferred.js'
import { limits } from '../../protocol/limits.js'
import type { Author, Plot, Transcript } from '../../protocol/results.js'
import { outputMasker } from '../../secrets/output.js'
import { Entry, type EntryHost } from './entry.js'

/** The last answers to prompts are remembered, only so that they can be masked if R prints them. A long one is data. */
const MASKED_ANSWERS = { count: 200, characters: 1024 }

export interface TranscriptQuery {
  /** Only the entries after the one with this id. */
  since?: number
  /** Only so many of the newest. */
  limit?: number
}

/** What the transcript needs from R. */
export interface TranscriptSource {
  prompt(): string | undefined
  /** Whether prompts go to a person, whoever's code has made them. */
  hasPerson(): boolean
  /** Resolves with null if R no longer has the page, and with undefined if it can't be asked now. */
  drawKeptPlot(key: string): Promise<Plot | null | undefined>
}

/** A workspace's recent commands and what came of them, in memory. */
export class TranscriptLog {
  readonly #source: TranscriptSource
  #entries: Entry[] = []
  #answers: string[] = []
  readonly #host: EntryHost = {
    noteChange: (entry) => this.#noteChange(entry),
    noteAnswer: (text) => {
      const lines = text.split('\n').filter(({ length }) => length <= MASKED_ANSWERS.characters)
      this.#answers = [...this.#answers, ...lines.map((line) => line.trim())].slice(-MASKED_ANSWERS.count)
    },
    beginBrowserLine: (code, author) => this.begin(code, this.#source.hasPerson() ? { by: 'person' } : author),
  }
  #lastId = 0
  /** It counts the changes to entries. */
  #revision = 0
  #change: Deferred<void> | undefined

  /** `earlier` is the transcript of a workspace that has ended, which this one continues. */
  constructor(source: TranscriptSource, earlier?: TranscriptLog) {
    this.#source = source
    if (!earlier) return
    this.#entries = [...earlier.#entries]
    this.#answers = earlier.#answers
    this.#lastId = earlier.#lastId
    this.#revision = earlier.#revision
  }

  /** Resolves at the next change. */
  get changed(): Promise<void> {
    return (this.#change ??= deferred()).promise
  }

  begin(command: string, author: Author | undefined): Entry {
    const entry = new Entry(++this.#lastId, command, author, this.#host)
    // The person's command must outlast any number of clients' requests that run in its browser.
    const oldest = this.#entries.push(entry) > limits.transcriptEntries ? this.#entries.shift() : undefined
    if (oldest?.status === 'running') this.#entries[0] = oldest
    this.#noteChange(entry)
    return entry
  }

  /** For a command that turned out not to run. */
  forget(entry: Entry): void {
    this.#entries = this.#entries.filter((other) => other !== entry)
  }

  /** `afterRevision` leaves out the entries that have not changed since then. */
  async read(
    { since = 0, limit = Infinity }: TranscriptQuery,
    afterRevision = 0,
  ): Promise<Transcript & { revision: number }> {
    const wanted = () => this.#entries.filter(({ id }) => id > since).slice(-limit)
    for (const entry of wanted()) await this.#drawPlots(entry)
    // Another long command can begin during the wait.
    const nextMasking = () => this.#entries.find(({ command }) => command.masking)?.command.masking
    while (nextMasking()) await nextMasking()
    const running = this.#entries.find(({ status }) => status === 'running')
    const mask = outputMasker([...this.#answers, ...this.#entries.flatMap(({ command }) => command.read().secrets)])
    return {
      entries: wanted().flatMap((entry) => (entry.revision > afterRevision ? entry.read(mask) : [])),
      cursor: running ? running.id - 1 : this.#lastId,
      prompt: this.#source.prompt() ?? null,
      revision: this.#revision,
    }
  }

  async #drawPlots(entry: Entry): Promise<void> {
    for (const key of entry.plots.filter((plot) => typeof plot === 'string')) {
      const image = await this.#source.drawKeptPlot(key)
      if (image !== undefined) entry.replaceKeptPlot(key, image ?? undefined)
    }
  }

  #noteChange(entry: Entry): void {
    entry.revision = ++this.#revision
    if (entry.plots.length > 0) this.#dropOldPlots()
    this.#change?.resolve()
    this.#change = undefined
  }

  #dropOldPlots(): void {
    let room = limits.transcriptPlotBytes
    const fits = (plot: Plot | string) => typeof plot === 'string' || (room -= plot.data.length) >= 0
    for (const entry of this.#entries.toReversed())
      if (entry.plots.length > 0) entry.plots = entry.plots.toReversed().filter(fits).reverse()
  }
}
