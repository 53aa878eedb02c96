import { constants } from 'node:os'

import { ArfError } from '../protocol/errors.js'
import { statusNumber } from '../subprocess/supervision.js'
import type { RLaunch } from '../worker/launch.js'
import { giveInput } from '../workspace/operations/give-input.js'
import { Workspace } from '../workspace/workspace.js'

const INTERRUPTED = 130

/** A script that is all there, or a pipe that brings one. */
export type Script = { name: string; bytes: Uint8Array } | { pipe: AsyncIterable<Buffer> }

/** Runs code with no editor, as Rscript would, and returns the status to exit with. */
export async function runScript(launch: RLaunch, restore: string | undefined, script: Script): Promise<number> {
  const workspace = new Workspace({
    launch,
    restore,
    onText: (stream, text) => void process[stream === 'stderr' ? 'stderr' : 'stdout'].write(text),
  })
  // An R that is stopped while it waits for a pipe exits with 0, though its script has not run to the end.
  let signalStatus = 0
  for (const signal of ['SIGTERM', 'SIGHUP'] as const) {
    process.on(signal, () => {
      signalStatus = 128 + constants.signals[signal]
      void workspace.stop('arf was stopped', true)
    })
  }
  await workspace.ready
  for (const lost of workspace.lost) process.stderr.write(`Warning: the image has lost ${lost}\n`)

  // R may end while a pipe is silent.
  const failure = await Promise.race([feed(workspace, script), workspace.exited.then(() => 0)])
  const { status, cause } = await workspace.stop('The script has ended', false)
  if (status?.signal || !status) process.stderr.write(`${cause}\n`)
  return signalStatus || (status ? statusNumber(status) : 1) || failure
}

/** R exits by itself, at an error or at the end of its input. Returns a status only for a failure that R's won't show. */
async function feed(workspace: Workspace, script: Script): Promise<number> {
  try {
    for await (const input of 'pipe' in script ? wholeLines(script.pipe) : [script]) {
      const { outcome } = await workspace.run(giveInput, input, { evalMode: 'direct' }).result
      if (outcome !== 'success') return 1
    }
  } catch (error) {
    if (!(error instanceof ArfError)) throw error
    if (error.code === 'R_INTERRUPTED') return INTERRUPTED
  }
  return 0
}

/** Yields all the lines that have arrived, and no bytes at the end. */
async function* wholeLines(pipe: AsyncIterable<Buffer>): AsyncIterable<{ bytes: Uint8Array }> {
  let unfinished: Buffer[] = []
  for await (const chunk of pipe) {
    const end = chunk.lastIndexOf('\n') + 1
    if (end > 0) {
      yield { bytes: Buffer.concat([...unfinished, chunk.subarray(0, end)]) }
      unfinished = []
    }
    if (end < chunk.length) unfinished.push(chunk.subarray(end))
  }
  if (unfinished.length > 0) yield { bytes: Buffer.concat(unfinished) }
  yield { bytes: new Uint8Array() }
}
