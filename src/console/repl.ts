import { type Deferred, deferred } from '../deferred.js'
import { ArfError } from '../protocol/errors.js'
import type { Prompt } from '../worker/listeners.js'
import { evaluate } from '../workspace/operations/evaluate.js'
import { setWidth } from '../workspace/operations/set-width.js'
import type { RequestOptions } from '../workspace/request-options.js'
import type { Request } from '../workspace/request.js'
import type { Workspace } from '../workspace/workspace.js'
import type { CodePrompt, Input, LineEditor } from './line-editor.js'

const BROWSER_MOVE = /^\s*(c|cont|f|n|r|s|Q|)\s*$/m

/** A client's turn at the terminal. */
interface Turn {
  action(): Promise<void>
  done: Deferred<void>
}

/** How the last command went, for the prompt. */
export interface LastCommand {
  hasFailed: boolean
  durationMs: number
}

/** The prompt, and running code from it. The person and an agent take turns here. */
export class Repl {
  /** Where the person is being asked for code, if they are. */
  place: 'top' | 'browser' | undefined
  last: LastCommand | undefined
  /** How often the person has told the browser to go on, which may have taken it to another frame. */
  browserMoves = 0
  readonly #workspace: Workspace
  readonly #editor: LineEditor
  readonly #followsWidth: boolean
  #turn: Turn | undefined
  #width: number | undefined
  #wasSignalled = false

  constructor(workspace: Workspace, editor: LineEditor, followsWidth: boolean) {
    this.#workspace = workspace
    this.#editor = editor
    this.#followsWidth = followsWidth
    process.on('SIGINT', () => {
      // Inside `system()`, R carries on after Ctrl+C as if all were well.
      editor.discardInput()
      // A plain read leaves Ctrl+C to the terminal, which sends SIGINT. At R's own prompts, R handles the signal.
      this.#wasSignalled = editor.isPlain && this.place === 'top'
      if (this.#wasSignalled) void editor.stopReading()
    })
    process.stdout.on('resize', () => this.place === 'top' && this.followWidth())
  }

  /** R's working folder. */
  get folder(): string {
    return this.#workspace.promptState?.cwd ?? ''
  }

  /** For a new R, which knows nothing of the terminal's width. */
  reset(): void {
    this.last = this.#width = undefined
  }

  /** Waits for the person's next input. If a client's request comes first, the request runs and the input is `stopped`. */
  async read(prompt: CodePrompt): Promise<Input> {
    this.followWidth()
    const { input } = await this.#readOrGiveTurn(prompt, 'top')
    if (this.#wasSignalled && input.type === 'stopped') {
      this.#editor.discardInput()
      this.#editor.say('')
    }
    this.#wasSignalled = false
    return input
  }

  /** Takes the terminal from the prompt for the length of `action`. */
  takeTurn(action: () => Promise<void>): Promise<void> {
    this.#turn = { action, done: deferred() }
    void this.#editor.stopReading()
    return this.#turn.done.promise
  }

  /** Runs what the person entered. By default its output goes straight to the terminal. */
  async enter(
    code: string,
    showing: Pick<RequestOptions, 'evalMode' | 'onText'> = { evalMode: 'direct' },
  ): Promise<void> {
    if (code.trim() === '') return
    this.followWidth()
    const onPrompt = (prompt: Prompt) => this.answer(prompt)
    const options = { ...showing, author: { by: 'person' }, isVisible: true, keepsOutput: false, onPrompt } as const
    const request = this.#workspace.run(evaluate, { code }, options)
    request.result.catch((error: unknown) => {
      if (error instanceof ArfError && error.code === 'R_INTERRUPTED') this.#editor.discardInput()
      // R was too busy to tell the editor that the code was incomplete, so it goes back in the editor to be finished.
      if (error instanceof ArfError && error.code === 'INCOMPLETE_INPUT') this.#editor.insert(`${code}\n`)
    })
    await this.finish(request)
  }

  /** Waits until R is done with a request that the person sees, which may be long after its caller gave up. */
  async finish(request: Request<unknown>): Promise<void> {
    const { outcome, durationMs = 0 } = (await request.settled).completion ?? {}
    if (outcome && outcome !== 'notRun')
      this.last = { hasFailed: outcome === 'error' || outcome === 'syntaxError', durationMs }
    // R may have been stopped at a prompt.
    await this.#editor.stopReading()
  }

  async answer(prompt: Prompt): Promise<string | null> {
    const { text, isCode } = prompt
    const codePrompt = {
      language: 'r',
      text,
      continuation: this.#workspace.promptState?.continuation || '+ ',
    } as const
    for (;;) {
      const { input, wasTurn } = isCode
        ? await this.#readOrGiveTurn(codePrompt, isBrowsers(prompt) ? 'browser' : undefined)
        : { input: await this.#editor.readText(text), wasTurn: false }
      if (wasTurn && this.#workspace.prompt === prompt) continue
      if (isCode && input.type === 'line' && BROWSER_MOVE.test(input.text)) this.browserMoves++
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
    if (!this.#followsWidth || !columns || columns === this.#width) return
    if (this.#workspace.activity === 'stopping') return
    this.#width = columns
    this.#workspace.run(setWidth, { columns })
  }

  async #readOrGiveTurn(prompt: CodePrompt, place: Repl['place']): Promise<{ input: Input; wasTurn: boolean }> {
    // An earlier read has to end first, or its end would clear the `place` that this read sets.
    while (this.place) await this.#editor.stopReading()
    this.place = place
    const input = await this.#editor.readCode(prompt, this.folder)
    this.place = undefined

    const turn = this.#turn
    this.#turn = undefined
    if (input.type === 'stopped') await turn?.action().then(turn.done.resolve, turn.done.reject)
    else turn?.done.reject(new ArfError('R_BUSY', 'R is busy'))
    return { input, wasTurn: input.type === 'stopped' && turn !== undefined }
  }
}

/** R never translates the browser's prompt. Any other prompt for code asks for the rest of an unfinished line. */
function isBrowsers({ text }: Prompt): boolean {
  return text.startsWith('Browse[')
}

/** Stops R too, which is in the same process group. Returns after `fg`. */
export function suspend(): void {
  if (process.platform !== 'win32') process.kill(0, 'SIGTSTP')
}
