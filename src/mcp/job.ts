import { RError } from '../api/r-error.js'
import type { Session } from '../api/session.js'
import type { Plot } from '../api/types.js'
import { type Deferred, deferred } from '../deferred.js'
import type { Spool } from './spool.js'

/** One piece of code, which can outlast the tool call that sent it. */
export class Job {
  readonly output: Spool
  readonly done: Promise<void>
  /** Whether a tool call is waiting for it. */
  isAttended = true
  hasStarted = false
  ending: { value: string | null; plots: Plot[]; error?: unknown } | undefined
  prompt: { text: string; isReported: boolean; answer: Deferred<string> } | undefined
  readonly #controller = new AbortController()

  /** `turn` resolves when the jobs before it have ended. */
  constructor(code: string, turn: Promise<Session>, output: Spool, onChange: () => void) {
    this.output = output
    this.done = this.#run(code, turn, onChange)
  }

  answer(text: string): void {
    this.prompt?.answer.resolve(text)
    this.prompt = undefined
  }

  cancel(): void {
    this.prompt = undefined
    this.#controller.abort()
  }

  async #run(code: string, turn: Promise<Session>, onChange: () => void): Promise<void> {
    try {
      const session = await turn
      this.hasStarted = true
      this.ending = await session.eval(code, {
        signal: this.#controller.signal,
        onOutput: ({ text }) => this.output.add(text),
        onInput: ({ text }) => {
          this.prompt = { text, isReported: false, answer: deferred() }
          onChange()
          return this.prompt.answer.promise
        },
      })
    } catch (error) {
      this.ending = { value: null, plots: error instanceof RError ? error.plots : [], error }
    }
    this.prompt = undefined
    onChange()
  }
}
