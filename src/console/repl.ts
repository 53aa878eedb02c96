import type { Config } from '../config/schema.js'
import { type Deferred, deferred } from '../deferred.js'
import { ArfError } from '../protocol/errors.js'
import type { Prompt } from '../worker/listeners.js'
import { evaluate } from '../workspace/operations/evaluate.js'
import { setWidth } from '../workspace/operations/set-width.js'
import type { Request } from '../workspace/request.js'
import type { Workspace } from '../workspace/workspace.js'
import type { Input, LineEditor } from './line-editor.js'

const DEFAULT_PROMPT = { format: '{status}R {version}> ', continuation: '+  ', error: '✗ ' }

/** A client's turn at the terminal. */
interface Turn {
  action(): Promise<void>
  done: Deferred<void>
}

/** The prompt, and running code from it. The person and an agent take turns here. */
export class Repl {
  /** Whether the person is at the top-level prompt. */
  isAtPrompt = false
  rVersion = ''
  readonly #workspace: Workspace
  readonly #editor: LineEditor
  readonly #config: Config
  #turn: Turn | undefined
  #lastFailed = false
  #width: number | undefined

  constructor(workspace: Workspace, editor: LineEditor, config: Config) {
    this.#workspace = workspace
    this.#editor = editor
    this.#config = config
    // Inside `system()`, R carries on after Ctrl+C as if all were well.
    process.on('SIGINT', () => editor.discardInput())
    process.stdout.on('resize', () => this.isAtPrompt && this.followWidth())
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
    this.followWidth()
    this.isAtPrompt = true
    const input = await this.#editor.readCode(
      format.replace(/\{(status|version)\}/g, (_, name: keyof typeof values) => values[name]),
      continuation,
    )
    this.isAtPrompt = false

    const turn = this.#turn
    this.#turn = undefined
    if (input.type === 'stopped') await turn?.action().then(turn.done.resolve, turn.done.reject)
    else turn?.done.reject(new ArfError('R_BUSY', 'R is busy'))
    return input
  }

  /** Takes the terminal from the prompt for the length of `action`. */
  takeTurn(action: () => Promise<void>): Promise<void> {
    this.#turn = { action, done: deferred() }
    void this.#editor.stopReading()
    return this.#turn.done.promise
  }

  /** Runs what the person entered. */
  async enter(code: string): Promise<void> {
    if (code.trim() === '') return
    this.followWidth()
    const onPrompt = (prompt: Prompt) => this.answer(prompt)
    const request = this.#workspace.run(evaluate, { code }, { manner: 'direct', isVisible: true, onPrompt })
    request.result.catch((error: unknown) => {
      if (error instanceof ArfError && error.code === 'R_INTERRUPTED') this.#editor.discardInput()
      // R was too busy to tell the editor that the code was incomplete, so it goes back in the editor to be finished.
      if (error instanceof ArfError && error.code === 'INCOMPLETE_INPUT') this.#editor.insert(`${code}\n`)
    })
    await this.finish(request)
  }

  /** Waits until R is done with a request that the person sees, which may be long after its caller gave up. */
  async finish(request: Request<unknown>): Promise<void> {
    const ending = await request.settled
    if (ending) this.#lastFailed = ending.outcome === 'error' || ending.outcome === 'syntaxError'
    // R may have been stopped at a prompt.
    await this.#editor.stopReading()
  }

  async answer({ text, isCode }: Prompt): Promise<string | null> {
    for (;;) {
      const input = await (isCode ? this.#editor.readCode(text, '+ ') : this.#editor.readText(text))
      if (input.type === 'suspend') suspend()
      else if (input.type === 'line') return input.text
      else if (input.type !== 'interrupt') return input.type === 'end' && !isCode ? '' : null
      else {
        if (isCode) this.#workspace.interruptPrompt()
        else if (!this.#workspace.interrupt()) return null
        // R leaves the prompt by itself, and wants no answer.
        return new Promise(() => {})
      }
    }
  }

  /** Only a change of size is passed on, so the person's own `options(width)` lasts until then. */
  followWidth(): void {
    const { columns } = process.stdout
    if (this.#config.r?.auto_width === false || !columns || columns === this.#width) return
    if (this.#workspace.activity === 'stopping') return
    this.#width = columns
    this.#workspace.run(setWidth, { columns })
  }
}

/** Stops R too, which is in the same process group. It returns after `fg`. */
export function suspend(): void {
  if (process.platform !== 'win32') process.kill(0, 'SIGTSTP')
}
