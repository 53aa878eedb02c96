import { startSession } from 'arf'

import { runToEnd } from './mcp.js'
import { startConfined } from './sandbox.js'
import { placedIn } from './sessions.js'

const REFUSAL = /sandbox refused|It refused/

/**
 * The two ways to have a confined R in the scratch folder. Each resolves with a function that runs code, asserts that it
 * ended well and met no refusal, and resolves with all that the reply says.
 */
export const confinedThrough = {
  async 'arf mcp'(t, scratch) {
    const { run, call } = await startConfined(t, [], scratch)
    const work = async (code) => {
      const { status, text } = await runToEnd(run, code)
      t.is(status, 'done', text)
      t.notRegex(text, REFUSAL)
      return text
    }
    return Object.assign(work, { run, undo: () => call('r_undo') })
  },

  async 'the API'(t, scratch) {
    let idleText = ''
    const onIdleOutput = ({ text }) => (idleText += text)
    const r = await startSession({ ...placedIn(scratch), sandbox: true, onIdleOutput })
    t.teardown(() => r.close())
    return async (code) => {
      const { stdout, stderr, value } = await r.eval(code)
      const text = [idleText, stdout, stderr, value].join('\n')
      idleText = ''
      t.notRegex(text, REFUSAL)
      return text
    }
  },
}

/** Runs code in the user's own, unconfined R, and resolves with what it printed to stdout. */
export async function runAsUser(t, scratch, code) {
  const result = await scratch.run('Rscript', ['-e', code])
  t.is(result.code, 0, result.stdout + result.stderr)
  return result.stdout
}

/** The code that a reply tells the user to run. */
export function adviceIn(text) {
  return /must run this in their own R[^:]*: (.*)/.exec(text)?.[1]
}
