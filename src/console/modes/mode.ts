import type { CodePrompt } from '../line-editor.js'
import type { Prompts } from '../prompts.js'
import type { Repl } from '../repl.js'

/** A way of taking the lines that the person enters. The commands that start with a colon work in each. */
export interface Mode {
  prompt(): CodePrompt
  enter(line: string): Promise<void>
}

export function rMode(repl: Repl, prompts: Prompts): Mode {
  return { prompt: () => prompts.forR(), enter: (code) => repl.enter(code) }
}
