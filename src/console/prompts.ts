import { basename } from 'node:path'

import { isPlaceholder, PLACEHOLDER, type Placeholder } from '../config/placeholders.js'
import type { Config } from '../config/schema.js'
import type { PromptState } from '../worker/listeners.js'
import { printable } from './display.js'
import type { Role } from './editor-options.js'
import type { CodePrompt, LineEditor } from './line-editor.js'
import type { LastCommand } from './repl.js'

const SHORTEST_SHOWN_MS = 2000

export const shell = process.env.SHELL || (process.platform === 'win32' ? 'cmd' : '/bin/sh')

export interface PromptFacts {
  rVersion: string
  last: LastCommand | undefined
  promptState: PromptState | undefined
}

/** Writes the prompt of each language, from the config and the state of the session. */
export class Prompts {
  readonly #config: NonNullable<Config['prompt']>
  readonly #editor: LineEditor
  readonly #facts: () => PromptFacts

  constructor(config: Config, editor: LineEditor, facts: () => PromptFacts) {
    this.#config = config.prompt ?? {}
    this.#editor = editor
    this.#facts = facts
  }

  /** What R's `options()` say comes first. A plain console has only those, since editors recognise R by them. */
  forR(indicator = ''): CodePrompt {
    const { format = '{status}R {version}> ', continuation = '+  ' } = this.#editor.isPlain
      ? { format: '> ', continuation: '+ ' }
      : this.#config
    const chosen = this.#facts().promptState
    const text = chosen?.prompt ? this.#editor.paint('prompt.main', chosen.prompt) : this.#fill(format, 'prompt.main')
    return {
      language: 'r',
      text: this.#editor.paint('prompt.indicator', indicator) + text,
      continuation: chosen?.continuation || this.#fill(continuation, undefined),
    }
  }

  forShell(): CodePrompt {
    return {
      language: 'shell',
      text: this.#fill(this.#config.shell_format ?? '[{shell}] $ ', 'prompt.shell'),
      continuation: '> ',
    }
  }

  /** With no role it is left for the editor to colour. */
  #fill(format: string, role: Role | undefined): string {
    // The parts at odd places are the names between braces.
    const parts = format.split(PLACEHOLDER).map((part, at): [string, Role?] => {
      if (at % 2 === 0) return [part]
      return isPlaceholder(part) ? this.#valueOf(part) : [`{${part}}`]
    })
    return parts.map(([text, own]) => (role ? this.#editor.paint(own ?? role, text) : text)).join('')
  }

  #valueOf(placeholder: Placeholder): [text: string, role?: Role] {
    const { rVersion, last, promptState } = this.#facts()
    const { success = '', error = '✗ ' } = this.#config.status?.symbol ?? {}
    const folder = printable(promptState?.cwd ?? '')
    switch (placeholder) {
      case 'version':
        return [rVersion]
      case 'cwd':
        return [folder]
      case 'cwd_short':
        return [basename(folder) || folder]
      case 'shell':
        return [basename(shell)]
      case 'status':
        return last?.hasFailed ? [error, 'prompt.status.error'] : [success, 'prompt.status.success']
      case 'duration':
        return [showDuration(last?.durationMs ?? 0), 'prompt.duration']
    }
  }
}

function showDuration(ms: number): string {
  if (ms < SHORTEST_SHOWN_MS) return ''
  const seconds = Math.floor(ms / 1000)
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60]
  return `${hours ? `${hours}h` : ''}${hours || minutes ? `${minutes}m` : ''}${seconds % 60}s`
}
