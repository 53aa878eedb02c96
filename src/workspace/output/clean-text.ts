import type { OutputListener, Prompt, Drain, Stream } from '../../worker/listeners.js'
import { normalizeCode } from '../code.js'
import { REDRAW, TextCleaner } from './text.js'

export interface TextOptions {
  /** Gets text as it appears. R is held back until a returned promise settles. */
  onText?(stream: Stream, text: string): Drain
  /** Resolves with the answer, or with null to decline. It must not reject. */
  onPrompt?(prompt: Prompt): Promise<string | null>
  /** Leave in the text the escapes that redraw a line, for a reader that applies them. */
  keepRedraws?: boolean
}

/** Passes a worker's bytes on as text without terminal escapes. */
export class CleanText implements Omit<OutputListener, 'onExplanation'> {
  readonly #options: TextOptions
  readonly #spared: RegExp[]
  /** A stream has a cleaner from its first bytes until its text is ended. */
  readonly #cleaners = new Map<Stream, TextCleaner>()

  /** `spared` has the kinds of escape that are left in. */
  constructor(options: TextOptions, spared = options.keepRedraws ? [REDRAW] : []) {
    this.#options = options
    this.#spared = spared
  }

  onBytes(stream: Stream, bytes: Buffer): Drain {
    let cleaner = this.#cleaners.get(stream)
    if (!cleaner) this.#cleaners.set(stream, (cleaner = new TextCleaner()))
    const text = cleaner.write(bytes, this.#spared)
    if (text) return this.onText(stream, text)
  }

  onEndOfText(): void {
    for (const stream of this.#cleaners.keys()) this.endStream(stream)
  }

  async onPrompt(prompt: Prompt): Promise<string | null> {
    const answer = (await this.#options.onPrompt?.(prompt)) ?? null
    return answer && normalizeCode(answer)
  }

  protected endStream(stream: Stream): void {
    const text = this.#cleaners.get(stream)?.end()
    this.#cleaners.delete(stream)
    if (text) void this.onText(stream, text)
  }

  protected onText(stream: Stream, text: string): Drain {
    return this.#options.onText?.(stream, text)
  }
}
