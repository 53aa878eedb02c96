import { setTimeout } from 'node:timers/promises'

import { addon } from '../native/addon.js'
import type { Editor, EditorEvent } from '../native/binding.js'
import type { Stream } from '../worker/listeners.js'
import { type Deferred, deferred } from '../deferred.js'

/** Past this many lines waiting to be printed above the prompt, R is held back. */
const MOST_UNPRINTED = 1000
const PRINT_PAUSE_MS = 50

export type Input = Exclude<EditorEvent, { id: number }>

export interface Assistant {
  isComplete(code: string): Promise<boolean>
  complete(code: string): Promise<{ token: string; candidates: string[] }>
}

/** The console's use of the terminal. It allows one read at a time, and prints output above a prompt that is open. */
export class LineEditor {
  readonly #native: Editor
  #reading: Deferred<Input> | undefined
  #unfinishedLine = ''

  constructor(options: { vi: boolean; color: boolean }, assistant: Assistant) {
    // Using these streams makes Node install its SIGWINCH handler, which has to come before the editor's. The editor
    // passes the signal on to an earlier handler, but Node would replace the editor's.
    process.stdout.on('error', () => {})
    process.stderr.on('error', () => {})
    this.#native = new (addon().Editor)(options.vi, options.color, (event) => {
      if (event.type === 'isComplete') {
        void assistant.isComplete(event.code).then((answer) => this.#native.answerIsComplete(event.id, answer))
      } else if (event.type === 'complete') {
        void assistant
          .complete(event.code)
          .then(({ token, candidates }) => this.#native.answerCompletions(event.id, token, candidates))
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

  readCode(prompt: string, continuation: string): Promise<Input> {
    return this.#read(() => this.#native.readCode(prompt, continuation))
  }

  readText(prompt: string): Promise<Input> {
    return this.#read(() => this.#native.readText(prompt))
  }

  /** With `typing` the person began a line instead of answering, and the next read gets their keys. */
  async ask(question: string): Promise<'yes' | 'no' | 'typing'> {
    const input = await this.#read(() => this.#native.confirm(question))
    if (input.type === 'typing') return 'typing'
    return input.type === 'confirmed' && input.approved ? 'yes' : 'no'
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
  remember(commands: string[]): void {
    this.#native.addHistory(commands)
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
    if (!this.#reading) return void (stream === 'stderr' ? process.stderr : process.stdout).write(text)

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
