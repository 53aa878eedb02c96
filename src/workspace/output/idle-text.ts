import type { Explanation } from '../../sandbox/refusals.js'
import type { Drain, Stream } from '../../worker/listeners.js'
import { CleanText } from './clean-text.js'
import { Explanations } from './explanations.js'

/** The text that belongs to no request. It has no end to wait for, so a refusal is told as soon as it is due, and only once. */
export class IdleText extends CleanText {
  readonly #explanations = new Explanations()

  onExplanation(explanation: Explanation): void {
    this.#explanations.add(explanation)
    this.#printExplanations()
  }

  protected override onText(stream: Stream, text: string): Drain {
    const drain = super.onText(stream, text)
    this.#explanations.noteOutput(text)
    if (text.endsWith('\n')) this.#printExplanations()
    return drain
  }

  #printExplanations(): void {
    for (const line of this.#explanations.takeNamed(() => true)) void super.onText('stderr', `${line}\n`)
  }
}
