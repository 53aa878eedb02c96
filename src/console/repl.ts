import type { Config } from '../config/schema.js'
import type { History } from '../history/history.js'
import { recorder } from '../history/recorder.js'
import { ArfError } from '../protocol/errors.js'
import { vectorOf } from '../session/data/r-object.js'
import { Evaluation, type EvaluationOptions } from '../session/evaluation.js'
import { askHelper } from '../session/helpers.js'
import type { RHost } from '../session/r-host.js'
import type { Work } from '../session/work.js'
import { type Deferred, deferred } from '../deferred.js'
import type { Input, LineEditor } from './line-editor.js'

const DEFAULT_PROMPT = { format: '{status}R {version}> ', continuation: '+  ', error: '✗ ' }
/** What R accepts for `options(width)`. */
const WIDTHS = { least: 10, most: 10_000 }

interface Visitor {
  action(): Promise<void>
  done: Deferred<void>
}

/** The prompt, and running code from it. The person and an agent take turns here. */
export class Repl {
  /** Whether the person is at the top-level prompt. */
  isAtPrompt = false
  rVersion = ''
  readonly #host: RHost
  readonly #editor: LineEditor
  readonly #history: History
  readonly #config: Config
  #visitor: Visitor | undefined
  #lastFailed = false
  #width: number | undefined

  constructor(host: RHost, editor: LineEditor, history: History, config: Config) {
    this.#host = host
    this.#editor = editor
    this.#history = history
    this.#config = config
    // Inside `system()`, R carries on after Ctrl+C as if all were well.
    process.on('SIGINT', () => editor.discardInput())
    process.stdout.on('resize', () => this.isAtPrompt && this.#followWidth())
  }

  /** For a new R, which knows nothing of the terminal's width. */
  reset(rVersion: string): void {
    this.rVersion = rVersion
    this.#lastFailed = false
    this.#width = undefined
  }

  /** Waits for the person's next input. If an agent gets in first, it has its turn and the input is `stopped`. */
  async read(): Promise<Input> {
    const {
      format = DEFAULT_PROMPT.format,
      continuation = DEFAULT_PROMPT.continuation,
      status,
    } = this.#config.prompt ?? {}
    const values = {
      status: this.#lastFailed ? (status?.symbol?.error ?? DEFAULT_PROMPT.error) : '',
      version: this.rVersion,
    }
    this.#followWidth()
    this.isAtPrompt = true
    const input = await this.#editor.readCode(
      format.replace(/\{(status|version)\}/g, (_, name: keyof typeof values) => values[name]),
      continuation,
    )
    this.isAtPrompt = false

    const visitor = this.#visitor
    this.#visitor = undefined
    if (input.type === 'stopped') await visitor?.action().then(visitor.done.resolve, visitor.done.reject)
    else visitor?.done.reject(new ArfError('R_BUSY', 'R is busy'))
    return input
  }

  /** Takes the terminal from the prompt for the length of `action`. */
  visit(action: () => Promise<void>): Promise<void> {
    this.#visitor = { action, done: deferred() }
    void this.#editor.stopReading()
    return this.#visitor.done.promise
  }

  /** Runs what the person entered. */
  async enter(code: string): Promise<void> {
    if (code.trim() === '') return
    const evaluation = this.run({ type: 'evaluate', code }, { direct: true })
    evaluation.result.catch((error: unknown) => {
      if (error instanceof ArfError && error.code === 'R_INTERRUPTED') this.#editor.discardInput()
      // R was too busy to tell the editor that more was needed.
      if (error instanceof ArfError && error.code === 'INCOMPLETE_INPUT') this.#editor.insert(`${code}\n`)
    })
    await this.finish(evaluation)
  }

  /** Starts work that the person sees: it is recorded, and its prompts are theirs to answer. */
  run(work: Work, options: EvaluationOptions): Evaluation {
    this.#followWidth()
    const record = recorder(this.#history, work, true)
    return new Evaluation(this.#host.runtime, work, {
      ...options,
      asTyped: true,
      onPrompt: (prompt) => this.answer(prompt),
      onCompletion: (completion, timing) => {
        this.#lastFailed = completion.outcome === 'error' || completion.outcome === 'syntaxError'
        return record?.(completion, timing)
      },
    })
  }

  /** Waits until R is done with the work, which may be long after its caller gave up. */
  async finish(evaluation: Evaluation): Promise<void> {
    await evaluation.call.settled
    await evaluation.result.catch(() => {})
    // R may have been stopped at a prompt.
    await this.#editor.stopReading()
  }

  async answer({ text, isCode }: { text: string; isCode: boolean }): Promise<string | null> {
    for (;;) {
      const input = await (isCode ? this.#editor.readCode(text, '+ ') : this.#editor.readText(text))
      if (input.type === 'suspend') suspend()
      else if (input.type === 'line') return input.text
      else if (input.type !== 'interrupt') return input.type === 'end' && !isCode ? '' : null
      else {
        const { runtime } = this.#host
        if (isCode) runtime.interruptPrompt()
        else if (!runtime.interrupt()) return null
        // R leaves the prompt by itself, and wants no answer.
        return new Promise(() => {})
      }
    }
  }

  /** Only a change of size is passed on, so the person's own `options(width)` lasts until then. */
  #followWidth(): void {
    const { columns } = process.stdout
    if (this.#config.r?.auto_width === false || !columns || columns === this.#width) return
    this.#width = columns
    const width = vectorOf('integer', [Math.min(Math.max(columns, WIDTHS.least), WIDTHS.most)])
    askHelper(this.#host.runtime, 'set_width', width).catch(() => {})
  }
}

/** Stops R too, which is in the same process group. It returns after `fg`. */
export function suspend(): void {
  if (process.platform !== 'win32') process.kill(0, 'SIGTSTP')
}
