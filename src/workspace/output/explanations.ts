import type { Allowance, Explanation } from '../../sandbox/refusals.js'

/** A loop over files can be refused thousands of times. The first are the likely cause, and the last the one that failed. */
const KEPT_AT_EACH_END = 2

/** What arf has to say of the limits that a request ran into. */
export class Explanations {
  /** Those of the explanations that have been told. */
  readonly allowances: Allowance[] = []
  readonly #kept: Explanation[] = []
  #leftOut = 0

  add(explanation: Explanation): void {
    if (this.#kept.some(({ text }) => text === explanation.text)) return
    if (this.#kept.push(explanation) <= 2 * KEPT_AT_EACH_END) return
    this.#kept.splice(KEPT_AT_EACH_END, 1)
    this.#leftOut++
  }

  /** Returns a line for each, and forgets them. */
  take(hasFailed: boolean): string[] {
    const told = this.#kept.splice(0).filter(({ isOnlyForFailure }) => hasFailed || !isOnlyForFailure)
    this.allowances.push(...told.flatMap(({ allowance }) => allowance ?? []))
    const lines = told.map(({ text }) => text)
    return lines.length > 0 && this.#leftOut > 0 ? [...lines, `It refused ${this.#leftOut} more.`] : lines
  }
}
