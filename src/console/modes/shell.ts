import { historyFile } from '../../history/files.js'
import { History, type HistoryPlace } from '../../history/history.js'
import { maskSecretsInText } from '../../secrets/mask.js'
import { runInShell } from '../../workspace/operations/run-in-shell.js'
import type { Workspace } from '../../workspace/workspace.js'
import type { Folders } from '../folders.js'
import type { CodePrompt, LineEditor } from '../line-editor.js'
import { type Prompts, shell } from '../prompts.js'
import { loadEditorHistory } from '../editor-history.js'
import type { Repl } from '../repl.js'
import type { Mode } from './mode.js'

/** Each line has a shell of its own, in which a change of folder would be lost. So these are done in R. */
const CHANGE_OF_FOLDER = /^\s*(cd|pushd|popd)(?:\s+([^;&|$`<>*?]*?))?\s*$/

interface Parts {
  workspace: Workspace
  repl: Repl
  prompts: Prompts
  editor: LineEditor
  folders: Folders
  /** Where the history of R code is. */
  place: HistoryPlace
}

/** Gives each line to the person's shell. */
export class ShellMode implements Mode {
  readonly #parts: Parts
  #history: History | undefined

  constructor(parts: Parts) {
    this.#parts = parts
  }

  /** Most sessions never use the shell, so its history is opened only now. */
  async open(): Promise<void> {
    if (this.#history) return
    const { place, editor } = this.#parts
    const ownPlace = place.path === undefined ? place : { path: historyFile('shell', place.path) }
    this.#history = new History(ownPlace, (message) => editor.say(`Warning: ${message}`))
    await loadEditorHistory(editor, 'shell', this.#history)
  }

  prompt(): CodePrompt {
    return this.#parts.prompts.forShell()
  }

  async enter(command: string): Promise<void> {
    if (command.trim() === '') return
    const { repl, workspace } = this.#parts
    const [startedAt, author] = [Date.now(), { by: 'person' } as const]
    workspace.transcript.begin(`:system ${maskSecretsInText(command)}`, author).end('note')
    const hasFailed = !(await this.run(command))
    const durationMs = Date.now() - startedAt
    repl.last = { hasFailed, durationMs }
    const ending = { cwd: repl.folder, durationMs, exitStatus: Number(hasFailed) }
    await this.#history?.record({ command: maskSecretsInText(command), startedAt, author, ...ending })
  }

  /** Resolves with whether it succeeded. */
  async run(command: string): Promise<boolean> {
    const { workspace, editor, folders } = this.#parts
    const [, change, folder = ''] = CHANGE_OF_FOLDER.exec(command) ?? []
    try {
      if (change) return Boolean(await folders[change as keyof Folders](folder))
      return (
        (await workspace.run(runInShell, { shell, command }, { evalMode: 'direct', keepsOutput: false }).value) === 0
      )
    } catch (error) {
      editor.say(`Error: ${(error as Error).message}`)
      return false
    }
  }

  async close(): Promise<void> {
    await this.#history?.close()
  }
}
