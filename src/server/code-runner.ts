import type { History } from '../history/history.js'
import { recorder } from '../history/recorder.js'
import { type SilentPolicy, syntaxRefusal } from '../policy/policy.js'
import { limits } from '../protocol/limits.js'
import type { CheckedParams } from '../protocol/params.js'
import type { EvaluateResult } from '../protocol/results.js'
import { Evaluation, findSyntaxError } from '../session/evaluation.js'
import type { Runtime } from '../session/runtime.js'
import { normalizeCode } from '../session/text.js'
import type { OutputListener } from '../session/worker.js'
import type { Peer } from './dispatch.js'

export interface CodeRunnerOptions {
  policy: SilentPolicy
  history: History
  outputBytes: number
  /** Where visible requests show their output. */
  screen: OutputListener
}

/** The `evaluate` and `user_input` methods. */
export class CodeRunner {
  readonly #options: CodeRunnerOptions

  constructor(options: CodeRunnerOptions) {
    this.#options = options
  }

  async evaluate(runtime: Runtime, params: CheckedParams<'evaluate'>, peer: Peer): Promise<EvaluateResult> {
    const { policy, history, outputBytes, screen } = this.#options
    const { code, visible } = params
    const timeoutMs = params.timeout_ms ?? limits.defaultTimeoutMs

    const refusal = visible ? undefined : policy.check(normalizeCode(code))
    if (refusal) {
      const complaint = refusal.askR ? await findSyntaxError(runtime, code, timeoutMs) : null
      throw complaint === null ? refusal.error : syntaxRefusal(complaint)
    }

    const evaluation = new Evaluation(runtime, code, {
      timeoutMs,
      outputLimit: outputBytes,
      onCompletion: recorder(history, code, visible === true),
      onText: (stream, text) => (visible && stream !== 'value' ? screen.onText(stream, text) : undefined),
    })
    peer.onLeft = () => evaluation.call.abandon()
    if (peer.hasLeft) peer.onLeft()

    const { outcome, transcript, value, error } = await evaluation.result
    if (outcome === 'syntaxError' && !visible) throw syntaxRefusal(error ?? '')
    return { stdout: transcript.stdout, stderr: transcript.stderr, value, error }
  }

  /** Returns whether the code ran without an error. It runs even if its client leaves, as typed input would. */
  async send(runtime: Runtime, code: string): Promise<boolean> {
    const { history, screen } = this.#options
    const { outcome, error } = await new Evaluation(runtime, code, {
      timeoutMs: limits.defaultTimeoutMs,
      onCompletion: recorder(history, code, true),
      asTyped: true,
      allValues: true,
      onText: (stream, text) => screen.onText(stream, text),
    }).result
    if (outcome === 'syntaxError') void screen.onText('stderr', `Error: ${error}\n`)
    return outcome === 'success'
  }
}
