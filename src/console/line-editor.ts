import { setTimeout } from 'node:timers/promises'

import { ignoreErrors } from '../debug.js'
import { addon } from '../native/addon.js'
import type { Choice, Editor, EditorEvent, Language, PastCommand, Piece } from '../native/binding.js'
import type { Stream } from '../worker/listeners.js'
import type { Completions } from '../workspace/operations/complete.js'
import { REDRAW, STYLE } from '../workspace/output/text.js'
import { type Deferred, deferred } from '../deferred.js'
import type { editorOptions, Role } from './editor-options.js'

/** Past this many lines waiting to be printed above the prompt, R is held back. */
const MOST_UNPRINTED = 1000
const PRINT_PAUSE_MS = 50

export type Input = Exclude<EditorEvent, { id: number } | { type: 'cleared' }>

export interface Assistant {
  isComplete(code: string): Promise<boolean>
  complete(code: string): Promise<Completions>
}

export interface CodePrompt {
  language: Language
  text: string
  continuation: string
}

/** The console's use of the terminal. It allows one read at a time, and prints output above a prompt that is open. */
export class LineEditor {
  readonly isPlain: boolean
  readonly hasColor: boolean
  /** Called when the line may have become blank: the person has deleted it, or a new read of code has begun. */
  onFreshLine: (() => void) | undefined
  readonly #native: Editor
  #reading: Deferred<Input> | undefined
  #unfinishedLine = ''

  constructor(options: ReturnType<typeof editorOptions>, assistant: Assistant) {
    this.isPlain = options.plain
    this.hasColor = options.color
    // Using these streams makes Node install its SIGWINCH handler, which has to come before the editor's. The editor
    // passes the signal on to an earlier handler, but Node would replace the editor's.
    ignoreErrors(process.stdout, 'writing to stdout')
    ignoreErrors(process.stderr, 'writing to stderr')
    this.#native = new (addon().Editor)(JSON.stringify(options), (event) => {
      if (event.type === 'isComplete') {
        void assistant.isComplete(event.code).then((answer) => this.#native.answerIsComplete(event.id, answer))
      } else if (event.type === 'complete') {
        void assistant
          .complete(event.code)
          .then(({ token, candidates, functions }) =>
            this.#native.answerCompletions(event.id, token, candidates, functions),
          )
      } else if (event.type === 'cleared') {
        this.onFreshLine?.()
      } else {
        this.#reading?.resolve(event)
        this.#reading = undefined
      }
    })
  }

  /** What the person has typed and not entered. */
  get typed(): string {
    return this.#native.typed()
  }

  /** The kinds of escape that a client's output may have on this terminal. */
  get allowedEscapes(): RegExp[] {
    return this.isPlain ? [] : this.hasColor ? [REDRAW, STYLE] : [REDRAW]
  }

  /** `folder` is where the code will run. */
  readCode({ language, text, continuation }: CodePrompt, folder: string): Promise<Input> {
    return this.#read(() => {
      this.#native.readCode(language, text, continuation, folder)
      this.onFreshLine?.()
    })
  }

  readText(prompt: string): Promise<Input> {
    return this.#read(() => this.#native.readText(prompt))
  }

  /** With `typing` the person began a line instead of answering, and the next read gets their keys. */
  async ask(question: string, extra: Choice[] = []): Promise<Choice | 'typing'> {
    const input = await this.#read(() => this.#native.confirm(question, extra))
    if (input.type === 'typing') return 'typing'
    return input.type === 'chosen' ? input.choice : 'no'
  }

  askYesOrNo(question: string): Promise<Choice | 'typing'> {
    return this.ask(`${question} ${this.isPlain ? '[yes/no]' : '[y/N]'} `)
  }

  /** Call after a read of code was stopped, and before writing anything. */
  async erasePrompt(): Promise<void> {
    await this.#read(() => this.#native.erasePrompt())
  }

  /** Ends the read in progress, if there is one. */
  async stopReading(): Promise<void> {
    this.#native.stopReading()
    await this.#reading?.promise
  }

  /** Oldest first. */
  remember(language: Language, commands: PastCommand[]): void {
    this.#native.addHistory(language, commands)
  }

  /** Shows a line below what is being typed, until this is called with none. */
  setStatus(line: string): void {
    this.#native.setStatus(line)
  }

  paint(role: Role, text: string): string {
    const color = this.#native.colorOf(role)
    return color && text ? `${color}${text}\x1b[0m` : text
  }

  highlight(code: string): Piece[] {
    return this.#native.highlight(code)
  }

  insert(text: string): void {
    this.#native.insert(text)
  }

  /** Drops unread input, so that when a text editor has sent several lines, the rest don't run after an interrupt. */
  discardInput(): void {
    if (!this.#reading) this.#native.discardInput()
  }

  restoreTerminal(): void {
    this.#native.restoreTerminal()
  }

  onText(stream: Stream, text: string): Promise<unknown> | void {
    if (!this.#reading || this.isPlain) return void (stream === 'stderr' ? process.stderr : process.stdout).write(text)

    // Only whole lines can be printed above a prompt, so an unfinished line is held briefly in case the rest follows.
    const lines = (this.#unfinishedLine + text).split('\n')
    const wasUnfinished = this.#unfinishedLine !== ''
    this.#unfinishedLine = lines.pop() ?? ''
    if (this.#unfinishedLine && !wasUnfinished) void setTimeout(PRINT_PAUSE_MS).then(() => this.#finishLine())
    const unprinted = lines.reduce((_, line) => this.#native.print(line), 0)
    return unprinted > MOST_UNPRINTED ? setTimeout(PRINT_PAUSE_MS) : undefined
  }

  /** Prints a message of arf's own. */
  say(line: string): void {
    void this.onText('stdout', `${line}\n`)
  }

  #finishLine(): void {
    if (this.#unfinishedLine) this.#native.print(this.#unfinishedLine)
    this.#unfinishedLine = ''
  }

  async #read(start: () => void): Promise<Input> {
    while (this.#reading) await this.stopReading()
    this.#reading = deferred()
    start()
    return this.#reading.promise
  }
}
