import { ArfError } from '../protocol/errors.js'
import type { Details } from '../protocol/results.js'
import type { Running } from '../server/conversations.js'
import type { Peer } from '../server/dispatch.js'
import type { Venue } from '../server/work-methods.js'
import { type Evaluated, Evaluation, type EvaluationOptions, findSyntaxError } from '../session/evaluation.js'
import { interruptedError } from '../session/failures.js'
import type { RHost } from '../session/r-host.js'
import { describeWork, type Work } from '../session/work.js'
import { deferred } from '../deferred.js'
import { agentEcho, approvalRequest } from './display.js'
import type { LineEditor } from './line-editor.js'
import type { Repl } from './repl.js'

const SHOWN_BUFFER = 1024

/** A visible request, from its arrival until R is done with it. */
interface Visit {
  work: Work
  options: EvaluationOptions
  arrivedAt: number
  /** Why it must not run after all. */
  withdrawal?: ArfError
  evaluation?: Evaluation
  onStart(evaluation: Evaluation): void
}

/** The rules under which agents share a person's session. Nothing is queued: a request runs now or is refused. */
export class Sharing implements Venue {
  sendPolicy: 'prompt' | 'allow' = 'prompt'
  readonly #host: RHost
  readonly #repl: Repl
  readonly #editor: LineEditor
  /** The request that hasn't started yet. */
  #pending: Visit | undefined
  #isAsking = false
  /** What an agent has R doing, which is all that an agent may interrupt. */
  #running: Evaluation | undefined

  constructor(host: RHost, repl: Repl, editor: LineEditor) {
    this.#host = host
    this.#repl = repl
    this.#editor = editor
  }

  get isAgentRunning(): boolean {
    return this.#running !== undefined
  }

  async findSyntaxError(code: string, timeoutMs: number): Promise<string | undefined> {
    this.#assertFree('R_BUSY')
    return findSyntaxError(this.#host.runtime, code, timeoutMs)
  }

  start(work: Work, options: EvaluationOptions, isVisible: boolean): Running {
    this.#assertFree('R_BUSY')
    if (work.type !== 'objects') this.#assertNotTyping()
    if (!isVisible)
      return this.#track(new Evaluation(this.#host.runtime, work, { ...options, onPrompt: undefined, traceless: true }))

    if (work.type !== 'evaluate' && this.sendPolicy !== 'allow') {
      throw new ArfError(
        'INPUT_NOT_APPROVED',
        `Data can't be shown for approval, so ${work.type} needs ':ipc send-policy allow'`,
      )
    }
    const onText: EvaluationOptions['onText'] = (stream, text) => {
      void this.#editor.onText(stream, text)
      return options.onText?.(stream, text)
    }
    const { started, cancel, abandon } = this.#visit(work, { ...options, onText })
    const result = started.then((evaluation) => evaluation.result)
    return { result: options.details ? result : result.then(asOnScreen), cancel, abandon }
  }

  /** Resolves on approval, while the code runs as if the person had typed it. */
  async send(code: string, timeoutMs: number, peer: Peer): Promise<void> {
    this.#assertFree('R_NOT_AT_PROMPT')
    this.#assertNotTyping()
    const { started, abandon } = this.#visit({ type: 'evaluate', code }, { timeoutMs, direct: true })
    // With nothing to approve, code that was sent whole runs even if its sender didn't stay for the reply.
    if (this.sendPolicy === 'prompt') peer.onLeft = abandon
    await started
  }

  interrupt(): boolean {
    this.#running?.cancel()
    return this.#running !== undefined
  }

  #visit(work: Work, options: EvaluationOptions): { started: Promise<Evaluation> } & Omit<Running, 'result'> {
    const { timeoutMs = Infinity } = options
    const started = deferred<Evaluation>()
    const visit: Visit = { work, options, arrivedAt: performance.now(), onStart: started.resolve }
    const withdraw = (reason: ArfError) => {
      if (visit.evaluation) return
      visit.withdrawal ??= reason
      started.reject(reason)
      if (this.#isAsking && this.#pending === visit) void this.#editor.stopReading()
    }
    const message = `The request timed out after ${timeoutMs} ms without approval, and was not run`
    const timer = setTimeout(
      () => withdraw(new ArfError('TIMEOUT', message, { timeout_ms: timeoutMs, started: false })),
      timeoutMs,
    )
    const abandon = () => withdraw(interruptedError({ started: false }))

    this.#pending = visit
    this.#conduct(visit)
      .catch(started.reject)
      .finally(() => {
        clearTimeout(timer)
        if (this.#pending === visit) this.#pending = undefined
      })
    return {
      started: started.promise,
      abandon,
      cancel: () => (visit.evaluation ? visit.evaluation.cancel() : abandon()),
    }
  }

  async #conduct(visit: Visit): Promise<void> {
    const { work, options } = visit
    // This throws for incomplete code, which no one should be asked to approve.
    if (work.type === 'evaluate') await findSyntaxError(this.#host.runtime, work.code, options.timeoutMs)
    if (!this.#repl.isAtPrompt) throw new ArfError('R_BUSY', 'R is busy')

    await this.#repl.visit(async () => {
      const code = describeWork(work)
      this.#assertNotTyping()
      await this.#editor.erasePrompt()
      if (visit.withdrawal) return
      if (this.sendPolicy === 'prompt') await this.#askApproval(visit, code)

      this.#editor.say(agentEcho(code))
      if (work.type === 'evaluate') this.#editor.remember([code])
      // Once sent code has started, no one is waiting for it.
      const timeoutMs = options.direct ? undefined : options.timeoutMs
      const waitedMs = performance.now() - visit.arrivedAt
      visit.evaluation = this.#track(this.#repl.run(work, { ...options, timeoutMs, waitedMs }))
      this.#pending = undefined
      visit.onStart(visit.evaluation)
      await this.#repl.finish(visit.evaluation)
    })
  }

  async #askApproval(visit: Visit, code: string): Promise<void> {
    this.#isAsking = true
    const answer = await this.#editor.ask(approvalRequest(code))
    this.#isAsking = false
    if (answer === 'yes' && !visit.withdrawal) return
    this.#editor.say(visit.withdrawal ? '# [arf] The request was withdrawn.' : '# [arf] Declined.')
    throw (
      visit.withdrawal ?? new ArfError('INPUT_NOT_APPROVED', 'The person at the console did not approve the request')
    )
  }

  #track(evaluation: Evaluation): Evaluation {
    this.#running = evaluation
    void evaluation.call.settled.then(() => this.#running === evaluation && (this.#running = undefined))
    return evaluation
  }

  #assertFree(code: 'R_BUSY' | 'R_NOT_AT_PROMPT'): void {
    if (this.#pending) throw new ArfError('INPUT_ALREADY_PENDING', 'Another request is waiting for the console')
    if (this.#running || !this.#repl.isAtPrompt)
      throw new ArfError(code, code === 'R_BUSY' ? 'R is busy' : 'R is not at its prompt')
  }

  #assertNotTyping(): void {
    const characters = [...this.#editor.typed]
    if (characters.join('').trim() === '') return
    throw new ArfError('USER_IS_TYPING', 'The person at the console is typing', {
      buffer: characters.slice(0, SHOWN_BUFFER).join(''),
      buffer_truncated: characters.length > SHOWN_BUFFER,
      buffer_original_length: characters.length,
    })
  }
}

/** Without details, a console's visible evaluation has its values and errors only where the screen has them. */
function asOnScreen(evaluated: Evaluated): Evaluated {
  const { details } = evaluated
  const stdout = details.outputs
    .map((output) => (output.type === 'stdout' || output.type === 'value' ? output.text : ''))
    .join('')
  return { ...evaluated, details: { ...details, stdout, value: null, error: null } satisfies Details }
}
