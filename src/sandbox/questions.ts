// Asking a person whether to allow what the sandbox has refused. docs/security.md says what they can rely on.
import { limits } from '../protocol/limits.js'
import { readHost } from './hosts.js'
import type { Ask } from './options.js'
import { isWithin } from './paths.js'
import type { Allowance } from './refusals.js'
import { canBeShown, type Outcome, wordOutcome, wordQuestion } from './wording.js'

/** What the questions need of a sandbox. */
export interface Widenable {
  mayAllow(allowance: Allowance): boolean
  /** Resolves with whether the allowance is in force. */
  allow(allowance: Allowance): Promise<boolean>
}

/** One person's answers. They can outlast a sandbox, as they do when `arf mcp` starts a fresh R. */
export class Questions {
  /** The latest sandbox that these answers are for. */
  sandbox: Widenable | undefined
  readonly #allowed: Allowance[] = []
  readonly #denied: Allowance[] = []
  #open: Allowance | undefined
  /** How many questions there have been since the last yes. */
  #fruitless = 0

  get allowed(): readonly Allowance[] {
    return this.#allowed
  }

  /** What the person is being asked about. */
  get open(): Allowance | undefined {
    return this.#open
  }

  /**
   * Asks about the first of one request's refusals that may be offered, and resolves with a sentence on the outcome. It
   * returns undefined if there is nothing to ask, or if another question is open. It rejects if `ask` throws.
   */
  raise(refused: readonly Allowance[], ask: Ask): Promise<string> | undefined {
    if (this.#open || this.#fruitless >= limits.fruitlessQuestions) return undefined
    const allowance = refused.find((each) => !this.#isSettled(each) && canBeShown(each) && this.sandbox?.mayAllow(each))
    if (!allowance) return undefined
    this.#open = allowance
    this.#fruitless++
    return this.#decide(allowance, ask)
      .then((outcome) => wordOutcome(allowance, outcome))
      .finally(() => (this.#open = undefined))
  }

  async #decide(allowance: Allowance, ask: Ask): Promise<Outcome> {
    const { kind, target } = allowance
    const answer: unknown = await ask({ kind, target, question: wordQuestion(allowance) })
    if (answer === false) this.#denied.push(allowance)
    if (answer !== true) return answer === false ? 'denied' : 'unanswered'
    this.#fruitless = 0
    // R has been free to run while the person thought, so the target is judged again.
    const { sandbox } = this
    if (!sandbox?.mayAllow(allowance)) return 'failed'
    this.#allowed.push(allowance)
    return (await sandbox.allow(allowance)) ? 'allowed' : 'failed'
  }

  #isSettled(wanted: Allowance): boolean {
    return (
      this.#allowed.some((given) => includes(given, wanted)) || this.#denied.some((denied) => isAlike(denied, wanted))
    )
  }
}

/** What can be written can be read. */
function includes(wide: Allowance, narrow: Allowance): boolean {
  if (wide.kind === 'net' || wide.kind === 'env') return wide.kind === narrow.kind && wide.target === narrow.target
  return (narrow.kind === 'read' || narrow.kind === wide.kind) && isWithin(narrow.target, wide.target)
}

/** Code must not get a second answer by asking for another port, or for a folder above or below. */
function isAlike(denied: Allowance, wanted: Allowance): boolean {
  if (denied.kind === 'net' && wanted.kind === 'net')
    return readHost(denied.target)?.name === readHost(wanted.target)?.name
  return includes(wanted, denied) || includes(denied, wanted)
}
