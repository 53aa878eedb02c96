import { ArfError } from '../protocol/errors.js'
import { statusNumber } from '../subprocess/supervision.js'
import type { RLaunch } from '../worker/launch.js'
import { evaluate } from '../workspace/operations/evaluate.js'
import { Workspace } from '../workspace/workspace.js'

const INTERRUPTED = 130

/**
 * Runs code with no editor, and returns the status to exit with. Pieces are joined until they make complete code, and
 * the first error stops the rest.
 */
export async function runScript(
  launch: RLaunch,
  restore: string | undefined,
  pieces: () => Iterable<string> | AsyncIterable<string>,
): Promise<number> {
  const workspace = new Workspace({
    launch,
    restore,
    onText: (stream, text) => void process[stream === 'stderr' ? 'stderr' : 'stdout'].write(text),
  })
  for (const signal of ['SIGTERM', 'SIGHUP']) process.on(signal, () => void workspace.stop('arf was stopped', true))
  await workspace.ready
  for (const lost of workspace.lost) process.stderr.write(`Warning: the image has lost ${lost}\n`)

  // R may end while a pipe is silent.
  const failure = await Promise.race([feed(workspace, pieces()), workspace.exited.then(() => 0)])
  const { status, cause } = await workspace.stop('The script has ended', false)
  if (status?.signal || !status) process.stderr.write(`${cause}\n`)
  return (status ? statusNumber(status) : 1) || failure
}

async function feed(workspace: Workspace, pieces: Iterable<string> | AsyncIterable<string>): Promise<number> {
  // As in R, the lines that follow in a pipe are what a prompt such as `scan()`'s reads.
  const lines = Symbol.asyncIterator in pieces ? pieces[Symbol.asyncIterator]() : undefined
  const onPrompt = lines && (async () => ((await lines.next()).value as string | undefined) ?? '')
  let code = ''
  for await (const piece of lines ? { [Symbol.asyncIterator]: () => lines } : pieces) {
    try {
      code += `${piece}\n`
      const { outcome } = await workspace.run(evaluate, { code }, { manner: 'direct', onPrompt }).result
      if (outcome !== 'success') return 1
      code = ''
    } catch (error) {
      if (!(error instanceof ArfError)) throw error
      if (error.code !== 'INCOMPLETE_INPUT') return error.code === 'R_INTERRUPTED' ? INTERRUPTED : 0
    }
  }
  if (code) process.stderr.write('Error: unexpected end of input\n')
  return code ? 1 : 0
}
