import { ignoring } from '../debug.js'
import type { History } from '../history/history.js'
import type { Language } from '../native/binding.js'
import type { LineEditor } from './line-editor.js'

/** How far back the arrow keys, the hints and Ctrl+R reach. */
const LOADED_COMMANDS = 20_000

/** Gives the editor the commands of earlier sessions. It works without them, and a failure has been reported already. */
export async function loadEditorHistory(editor: LineEditor, language: Language, history: History): Promise<void> {
  if (editor.isPlain) return
  const query = history.query({ limit: LOADED_COMMANDS, allSessions: true })
  const past = (await query.catch(ignoring('loading the history'))) ?? []
  editor.remember(language, past.map(({ command, cwd }) => ({ command, folder: cwd ?? undefined })).reverse())
}
