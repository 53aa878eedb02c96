import { ArfError } from '../protocol/errors.js'
import { check } from '../workspace/operations/check.js'
import { complete } from '../workspace/operations/complete.js'
import type { Workspace } from '../workspace/workspace.js'
import type { Assistant } from './line-editor.js'
import { isMetaCommand, metaCommandNames } from './meta-commands.js'

/**
 * The time limit for a completion. It can run R code, such as loading a package, and the next line has to wait for it.
 */
const COMPLETION_MS = 3000
const NOTHING = { token: '', candidates: [] }

/** Answers the editor's questions. `isAtPrompt` returns false while R is inside the person's code, as in `browser()`. */
export function createAssistant(workspace: () => Workspace, isAtPrompt: () => boolean, completes: boolean): Assistant {
  let completing: Promise<unknown> = Promise.resolve()
  let latest = ''
  return {
    async isComplete(code) {
      // At a prompt inside R, such as `browser()`'s, R itself asks for the rest of incomplete code.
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
        // If the person typed on while the last completion was running, this one is out of date and is skipped.
        return completes && isAtPrompt() && code === latest ? completeInR(workspace(), code) : NOTHING
      })
      completing = answer
      return answer
    },
  }
}

async function completeInR(workspace: Workspace, code: string): ReturnType<Assistant['complete']> {
  try {
    const found = await workspace.run(
      { ...complete, access: 'own' },
      { code },
      { timeoutMs: COMPLETION_MS, interruptOnTimeout: true },
    ).value
    return { ...found, candidates: found.candidates.filter((name) => !/\p{C}/u.test(name)) }
  } catch {
    return NOTHING
  }
}
