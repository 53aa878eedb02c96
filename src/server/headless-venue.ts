import type { History } from '../history/history.js'
import { recorder } from '../history/recorder.js'
import { limits } from '../protocol/limits.js'
import { Evaluation, type EvaluationOptions, findSyntaxError } from '../session/evaluation.js'
import type { RHost } from '../session/r-host.js'
import { stripEscapes } from '../session/text.js'
import type { Work } from '../session/work.js'
import type { OutputListener } from '../session/worker.js'
import type { Venue } from './work-methods.js'

/** With no one to ask, visible work runs at once. All work is recorded. */
export class HeadlessVenue implements Venue {
  readonly #host: RHost
  readonly #history: History
  readonly #screen: OutputListener

  constructor(host: RHost, history: History, screen: OutputListener) {
    this.#host = host
    this.#history = history
    this.#screen = screen
  }

  findSyntaxError(code: string, timeoutMs: number): Promise<string | undefined> {
    return findSyntaxError(this.#host.runtime, code, timeoutMs)
  }

  start(work: Work, options: EvaluationOptions, isVisible: boolean): Evaluation {
    const { onText, onPrompt, asTyped } = options
    const showToo: EvaluationOptions['onText'] = (stream, text) => {
      const stalls = [
        onText?.(stream, text),
        stream !== 'value' || asTyped ? this.#screen.onText(stream, stripEscapes(text)) : undefined,
      ]
      return stalls.some(Boolean) ? Promise.all(stalls) : undefined
    }
    return new Evaluation(this.#host.runtime, work, {
      ...options,
      onText: isVisible ? showToo : onText,
      onPrompt: onPrompt && ((prompt) => onPrompt(prompt).then((answer) => this.#noteAnswer(answer, prompt.isCode))),
      onCompletion: recorder(this.#history, work, isVisible),
    })
  }

  interrupt(): boolean {
    return this.#host.runtime.interrupt()
  }

  /** Returns whether the code ran without an error. It runs even if its client leaves, as typed input would. */
  async send(code: string): Promise<boolean> {
    const options = { timeoutMs: limits.defaultTimeoutMs, asTyped: true }
    const { outcome } = await this.start({ type: 'evaluate', code }, options, true).result
    return outcome === 'success'
  }

  /** An answer to the browser is code, so it is shown and recorded. Any other may be a password. */
  async #noteAnswer(command: string | null, isCode: boolean): Promise<string | null> {
    if (command === null || !isCode) return command
    void this.#screen.onText('stdout', `Browse> ${JSON.stringify(command)}\n`)
    await this.#history.record({ command, startedAt: Date.now(), cwd: null, durationMs: null, exitStatus: 0 })
    return command
  }
}
