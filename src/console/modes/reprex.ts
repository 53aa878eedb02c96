import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'

import { ignoring, logIgnored } from '../../debug.js'
import { echo } from '../display.js'
import type { CodePrompt, LineEditor } from '../line-editor.js'
import type { Prompts } from '../prompts.js'
import type { Repl } from '../repl.js'
import type { Mode } from './mode.js'

const FORMAT_MS = 5000

/** Prints output as comments, so that the screen can be pasted into a bug report, or back into R. */
export class ReprexMode implements Mode {
  /** Whether Air formats the code first. */
  readonly #formats: boolean
  readonly #repl: Repl
  readonly #prompts: Prompts
  readonly #editor: LineEditor
  readonly #comment: string

  constructor(
    repl: Repl,
    prompts: Prompts,
    editor: LineEditor,
    { comment = '#> ', formats }: { comment?: string; formats: boolean },
  ) {
    this.#formats = formats
    this.#repl = repl
    this.#prompts = prompts
    this.#editor = editor
    this.#comment = comment
  }

  prompt(): CodePrompt {
    return this.#prompts.forR('[reprex] ')
  }

  async enter(given: string): Promise<void> {
    const isOldOutput = (line: string) => this.#comment.trim() !== '' && line.startsWith(this.#comment.trimEnd())
    if (given.split('\n').every((line) => isOldOutput(line) || line.trim() === '')) return
    const code = this.#formats ? await this.#format(given) : given
    let isMidLine = false
    const onText = (_stream: unknown, text: string) => {
      const lines = text.split(/(?<=\n)/).map((line, at) => (at === 0 && isMidLine ? line : this.#comment + line))
      isMidLine = !text.endsWith('\n')
      return this.#editor.onText('stdout', lines.join(''))
    }
    await this.#repl.enter(code, { evalMode: 'typed', onText })
    if (isMidLine) this.#editor.say('')
  }

  /** Code that Air can't parse is left for R to report on. */
  async #format(code: string): Promise<string> {
    // The path only tells Air which project's settings apply.
    const path = join(this.#repl.folder, 'reprex.R')
    const formatting = promisify(execFile)('air', ['format', '--stdin-file-path', path], { timeout: FORMAT_MS })
    formatting.child.stdin?.on('error', ignoring('giving code to Air')).end(code)
    try {
      const formatted = (await formatting).stdout.trimEnd()
      if (formatted !== code.trimEnd()) this.#editor.say(echo('Formatted:', formatted, this.#editor))
      return formatted
    } catch (error) {
      logIgnored('formatting code with Air', error)
      if ((error as NodeJS.ErrnoException).code === 'ENOENT')
        this.#editor.say('Warning: the code is not formatted, since the program air is not on PATH.')
      return code
    }
  }
}
