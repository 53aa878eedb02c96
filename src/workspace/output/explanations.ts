// Which of the limits that code ran into are worth telling.
//
// Libraries and programs try caches, settings and services of their own, and go on without them. No list of those could be
// whole. So the rule is that such a refusal is told only if it was noticed: the code failed in any of the ways that R has,
// or the code or its output names what was refused, or the output has the error that a refusal gives.
import type { Allowance, Explanation } from '../../sandbox/refusals.js'

/** A loop over files can be refused thousands of times. The first are the likely cause, and the last the one that failed. */
const TOLD_AT_EACH_END = 2
const MOST_KEPT = 200
/** The guard and R have a pipe each, so output can arrive before the refusal that caused it. */
const RECENT_CHARACTERS = 32_768
/** The errors that the sandbox gives, and the statuses that its proxy does. */
const REFUSED_CALL = /permission denied|operation not permitted|\b(403|502)\b/i

interface Entry {
  explanation: Explanation
  isNamed: boolean
}

export class Explanations {
  /** Those of the explanations that `take` has told. */
  readonly allowances: Allowance[] = []
  /** By their text, in the order in which they came. */
  readonly #entries = new Map<string, Entry>()
  /** The texts that `takeNamed` has returned. */
  readonly #told = new Set<string>()
  #code = ''
  #recent = ''
  #hasComplaint = false
  #isOverfull = false

  noteCode(code: string): void {
    this.#code = code
  }

  noteOutput(text: string): void {
    this.#recent += text
    if (this.#recent.length < 2 * RECENT_CHARACTERS) return
    this.#search([...this.#entries.values()])
    this.#recent = this.#recent.slice(-RECENT_CHARACTERS)
  }

  add(explanation: Explanation): void {
    const { text } = explanation
    if (this.#entries.has(text) || this.#told.has(text)) return
    if (this.#entries.size >= MOST_KEPT) {
      this.#isOverfull = true
      this.#entries.delete([...this.#entries.keys()][MOST_KEPT / 2] as string)
    }
    this.#entries.set(text, {
      explanation,
      isNamed: explanation.toldIf === 'noticed' && hasName(this.#code, explanation),
    })
  }

  /** Returns a line for each of the `wanted` that needs no failure to be told. None is returned a second time. */
  takeNamed(wanted: (explanation: Explanation) => boolean): string[] {
    if (this.#entries.size === 0) return []
    const entries = [...this.#entries.values()].filter(({ explanation }) => wanted(explanation))
    this.#search(entries)
    const due = entries.filter(({ explanation, isNamed }) => isNamed || !explanation.toldIf)
    for (const { explanation } of due) {
      this.#entries.delete(explanation.text)
      if (this.#told.size < MOST_KEPT) this.#told.add(explanation.text)
    }
    return due.map(({ explanation }) => explanation.text)
  }

  /** Returns a line for each that is worth telling, and forgets them all. */
  take(hasFailed: boolean): string[] {
    const entries = [...this.#entries.values()]
    this.#search(entries)
    this.#entries.clear()
    const isSure = ({ explanation, isNamed }: Entry) => isNamed || !explanation.toldIf
    const sure = entries.filter(isSure)
    // A refusal that the code or its output names accounts for a failure, and the others are then only noise.
    const isUnexplained =
      (hasFailed || this.#hasComplaint) && !sure.some(({ explanation }) => explanation.toldIf === 'noticed')
    const due = isUnexplained
      ? entries.filter((entry) => isSure(entry) || entry.explanation.toldIf === 'noticed')
      : sure

    const byAdvice = new Map<string, Explanation>()
    for (const entry of due) if (!byAdvice.has(adviceOf(entry))) byAdvice.set(adviceOf(entry), entry.explanation)
    const told = [...byAdvice.values()]
    told.splice(TOLD_AT_EACH_END, Math.max(0, told.length - 2 * TOLD_AT_EACH_END))
    this.allowances.push(...told.flatMap(({ allowance }) => allowance ?? []))
    const lines = told.map(({ text }) => text)
    const more = entries.filter((entry) => byAdvice.has(adviceOf(entry))).length - lines.length
    return more > 0 ? [...lines, `It refused ${this.#isOverfull ? 'many' : more} more.`] : lines
  }

  #search(entries: Entry[]): void {
    if (entries.length === 0) return
    this.#hasComplaint ||= REFUSED_CALL.test(this.#recent)
    for (const entry of entries) entry.isNamed ||= hasName(this.#recent, entry.explanation)
  }
}

/** Refusals that have the same remedy are told as one. */
function adviceOf({ explanation: { allowance, text } }: Entry): string {
  return allowance ? `${allowance.kind} ${allowance.target}` : text
}

/** The name must be a whole word, or the port at the end of an address. */
function hasName(text: string, { name }: Explanation): boolean {
  if (!name) return false
  const startsWord = (at: number) => name.startsWith(':') || !/[\w.]/.test(text.charAt(at - 1))
  for (let at = text.indexOf(name); at >= 0; at = text.indexOf(name, at + 1))
    if (startsWord(at) && !/\w/.test(text.charAt(at + name.length))) return true
  return false
}
