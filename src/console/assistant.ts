import { logIgnored } from '../debug.js'
import { ArfError } from '../protocol/errors.js'
import { check } from '../workspace/operations/check.js'
import { complete, type Completions } from '../workspace/operations/complete.js'
import { traits } from '../workspace/operations/traits.js'
import type { Workspace } from '../workspace/workspace.js'
import type { Assistant } from './line-editor.js'
import { isMetaCommand, metaCommandNames } from './meta-commands.js'
import { completePath } from './paths.js'
import type { Repl } from './repl.js'

/**
 * The time limit for a completion. Completing can run R code, such as loading a package, and the next line has to wait.
 */
const COMPLETION_MS = 3000
const NOTHING: Completions = { token: '', candidates: [], functions: [] }
const FOLDER_ARGUMENT = /^\s*(?::cd|:pushd)\s+["']?(.*)$/
const SHELL_FOLDER_ARGUMENT = /^\s*(?:cd|pushd)\s+["']?(.*)$/

interface AssistantContext {
  workspace: Workspace
  repl: Repl
  isInShell: boolean
}

/** Answers the editor's questions. The editor is made first, so `context` gives the other parts when they are needed. */
export function createAssistant(context: () => AssistantContext, completes: boolean): Assistant {
  let completing: Promise<unknown> = Promise.resolve()
  let latest = ''
  return {
    async isComplete(code) {
      const { workspace, repl } = context()
      // At a prompt inside R, such as `browser()`'s, R itself asks for the rest of incomplete code.
      if (repl.place !== 'top' || isMetaCommand(code)) return true
      try {
        await workspace.run(check, { code }).result
        return true
      } catch (error) {
        return !(error instanceof ArfError && error.code === 'INCOMPLETE_INPUT')
      }
    },

    complete(code) {
      latest = code
      const answer = completing.then(async () => {
        // If the person typed on while the last completion was running, this completion is out of date and is skipped.
        const found = completes && code === latest ? await findCompletions(code, context()) : NOTHING
        return { ...found, candidates: found.candidates.filter((name) => !/\p{C}/u.test(name)) }
      })
      completing = answer
      return answer
    },
  }
}

async function findCompletions(code: string, { workspace, repl, isInShell }: AssistantContext): Promise<Completions> {
  const offer = (token: string, candidates: string[]) => ({ token, candidates, functions: [] })
  if (repl.place === undefined) return NOTHING
  const isShell = isInShell && repl.place === 'top'
  const folder = (FOLDER_ARGUMENT.exec(code) ?? (isShell ? SHELL_FOLDER_ARGUMENT.exec(code) : null))?.[1]
  if (folder !== undefined) return offer(folder, await completePath(folder, repl.folder, false))
  if (isMetaCommand(code) && !code.startsWith(':system '))
    return offer(
      code,
      metaCommandNames.filter((name) => name.startsWith(code)),
    )
  if (isShell || isMetaCommand(code)) {
    const word = code.split(/[\s"'=<>|;&]/).at(-1) ?? ''
    return offer(word, await completePath(word, repl.folder, true))
  }
  try {
    const limit = { timeoutMs: COMPLETION_MS, interruptOnTimeout: true }
    return await workspace.run({ ...complete, ...traits.internal }, { code }, limit).value
  } catch (error) {
    logIgnored('completing code', error)
    return NOTHING
  }
}
