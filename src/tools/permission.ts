import { logIgnored } from '../debug.js'
import type { Ask } from '../sandbox/options.js'
import { Questions } from '../sandbox/questions.js'
import type { Allowance } from '../sandbox/refusals.js'
import { wordAction } from '../sandbox/wording.js'

/** The person's answers, and what the model has yet to hear of them. An answer can come long after the call that asked. */
export class Permissions {
  readonly questions = new Questions()
  readonly #onAnswer: () => void
  readonly #unreported: string[] = []
  #isAsking = false

  constructor(onAnswer: () => void) {
    this.#onAnswer = onAnswer
  }

  get isAsking(): boolean {
    return this.#isAsking
  }

  /** Returns whether there was anything to ask. */
  raise(refused: Allowance[], ask: Ask): boolean {
    const outcome = this.questions.raise(refused, ask)
    if (!outcome) return false
    this.#isAsking = true
    void outcome
      .then((sentence) => this.#unreported.push(sentence))
      .catch((error: unknown) => logIgnored('asking the person', error))
      .then(() => {
        this.#isAsking = false
        this.#onAnswer()
      })
    return true
  }

  /** The sentences for a reply. Each outcome is told once. */
  takeNews(): string[] {
    const { open } = this.questions
    const waiting = open
      ? [
          `The user is being asked whether R may ${wordAction(open)}. Call r_eval with empty code to wait for the answer.`,
        ]
      : []
    return [...this.#unreported.splice(0), ...waiting]
  }
}
