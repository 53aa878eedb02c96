import { merged } from '../merged.js'
import { limits } from '../protocol/limits.js'
import type { Author } from '../protocol/results.js'
import type { Prompt, Drain, Stream } from '../worker/listeners.js'
import { evaluate } from '../workspace/operations/evaluate.js'
import { stripEscapes } from '../workspace/output/text.js'
import type { RunOptions, Workspace } from '../workspace/workspace.js'
import type { Admission } from './admission.js'
import type { SessionOutput } from './session-output.js'

/** With no one to ask, every request joins the queue, and a visible one shows in the session's own output. */
export function headlessAdmission(workspace: Workspace, output: SessionOutput): Admission {
  const show = (stream: Stream, text: string, scriptPath?: string) =>
    output.onText(stream, stripEscapes(text), scriptPath)

  /** An answer to the browser is code, so it is shown and recorded. Any other answer may be a password. */
  const noteAnswer = async (command: string | null, { isCode }: Prompt, author: Author | undefined) => {
    if (command === null || !isCode) return command
    void show('stdout', `Browse> ${JSON.stringify(command)}\n`)
    await workspace.history.record({
      command,
      startedAt: Date.now(),
      cwd: null,
      durationMs: null,
      exitStatus: 0,
      author,
    })
    return command
  }

  /** A log is read after something has gone wrong, so it has silent code's failures too. */
  const logFailure = (message: string | null, { isVisible, scriptPath }: RunOptions) => {
    if (message !== null) output.log(`${isVisible ? 'Error' : 'Error in a silent request'}: ${message}`, scriptPath)
  }

  return {
    visibleMode: 'approval_not_required',
    admit({ isInternal }, options) {
      const { isVisible, onText, onPrompt } = options
      const showToo = (stream: Stream, text: string): Drain => {
        const drains = [onText?.(stream, text), stream === 'value' ? undefined : show(stream, text, options.scriptPath)]
        return drains.some(Boolean) ? Promise.all(drains) : undefined
      }
      return merged<RunOptions, RunOptions>(options, {
        gate:
          isInternal || !output.hasLogFile
            ? undefined
            : (request) =>
                void request.result.then(
                  ({ details }) => logFailure(details.error, options),
                  (error: Error) => logFailure(error.message, options),
                ),
        onText: isVisible ? showToo : onText,
        onPrompt:
          onPrompt && ((prompt) => onPrompt(prompt).then((answer) => noteAnswer(answer, prompt, options.author))),
      })
    },
    // The code runs even if its client leaves, as typed input would.
    async send(code, _peer, { author }) {
      const options = { timeoutMs: limits.defaultTimeoutMs, author, isVisible: true, onText: show, keepsOutput: false }
      return (await workspace.run(evaluate, { code }, { ...options, evalMode: 'typed' }).result).outcome === 'success'
    },
    interrupt: () => workspace.interrupt(),
  }
}
