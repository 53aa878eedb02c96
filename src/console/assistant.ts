import { ArfError } from '../protocol/errors.js'
import { field, stringField, strings, vectorOf } from '../session/data/r-object.js'
import { findSyntaxError } from '../session/evaluation.js'
import { askHelper } from '../session/helpers.js'
import type { Runtime } from '../session/runtime.js'
import type { Assistant } from './line-editor.js'
import { isMetaCommand, metaCommandNames } from './meta-commands.js'

/** Completing can run R code, such as a package's start-up, and the next line has to wait for it. */
const COMPLETION_MS = 3000
const MOST_CANDIDATES = 2000

/** Answers the editor's questions. `idleRuntime` returns nothing while R is inside the person's code, as in `browser()`. */
export function createAssistant(idleRuntime: () => Runtime | undefined, completes: boolean): Assistant {
  let completing: Promise<unknown> = Promise.resolve()
  let latest = ''
  return {
    async isComplete(code) {
      const runtime = idleRuntime()
      // The browser asks for more by itself.
      if (!runtime || isMetaCommand(code)) return true
      try {
        await findSyntaxError(runtime, code)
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
        const runtime = idleRuntime()
        // While R thought, the person may have typed on.
        return completes && runtime && code === latest ? completeInR(runtime, code) : { token: '', candidates: [] }
      })
      completing = answer
      return answer
    },
  }
}

async function completeInR(runtime: Runtime, code: string): ReturnType<Assistant['complete']> {
  const options = { timeoutMs: COMPLETION_MS, interruptOnTimeout: true }
  const answer = await askHelper(runtime, 'complete_code', vectorOf('character', [code]), options).catch(() => null)
  const candidates = strings(field(answer, 'candidates')).filter((name) => !/\p{C}/u.test(name))
  return { token: stringField(answer, 'token'), candidates: candidates.slice(0, MOST_CANDIDATES) }
}
