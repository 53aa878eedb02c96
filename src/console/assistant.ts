import { ArfError } from '../protocol/errors.js'
import { check } from '../workspace/operations/check.js'
import { complete } from '../workspace/operations/complete.js'
import type { Workspace } from '../workspace/workspace.js'
import type { Assistant } from './line-editor.js'
import { isMetaCommand, metaCommandNames } from './meta-commands.js'

/** Completing can run R code, such as a package's start-up, and the next line has to wait for it. */
const COMPLETION_MS = 3000
const MOST_CANDIDATES = 2000
const NOTHING = { token: '', candidates: [] }

/** Answers the editor's questions. `isAtPrompt` returns false while R is inside the person's code, as in `browser()`. */
export function createAssistant(workspace: () => Workspace, isAtPrompt: () => boolean, completes: boolean): Assistant {
  let completing: Promise<unknown> = Promise.resolve()
  let latest = ''
  return {
    async isComplete(code) {
      // The browser asks for more by itself.
      if (!isAtPrompt() || isMetaCommand(code)) return true
      try {
        await workspace().run(check, { code }).result
        return true
      } catch (error) {
        return !(error instanceof ArfError && error.code === 'INCOMPLETE_INPUT')
      }
    },

    complete(code) {
      latest = code
      const answer = completing.then(() => {
        if (isMetaCommand(code))
          return { token: code, candidates: metaCommandNames.filter((name) => name.startsWith(code)) }
        // While R thought, the person may have typed on.
        return completes && isAtPrompt() && code === latest ? completeInR(workspace(), code) : NOTHING
      })
      completing = answer
      return answer
    },
  }
}

async function completeInR(workspace: Workspace, code: string): ReturnType<Assistant['complete']> {
  try {
    const found = await workspace.run(complete, { code }, { timeoutMs: COMPLETION_MS, interruptOnTimeout: true }).value
    return { ...found, candidates: found.candidates.filter((name) => !/\p{C}/u.test(name)).slice(0, MOST_CANDIDATES) }
  } catch {
    return NOTHING
  }
}
