import { parse } from 'node:path'

import { ArfError } from '../../protocol/errors.js'
import type { ChosenSession } from '../chosen-session.js'
import { print } from '../output.js'
import { annotate, describeFailure, isOnGitHub } from './failure.js'
import { plotSaver } from './plot-saver.js'
import { abortOnSignals, readScript, sendScript } from './send.js'

interface Flags {
  file: string
  args: string[]
  fork: boolean
  plotsDir: string | undefined
  timeout: number | undefined
}

/** Returns the status to exit with. */
export async function runOne({ file, args, fork, plotsDir, timeout }: Flags, session: ChosenSession): Promise<number> {
  const { status, failure } = await sendScript(await readScript(file), {
    socket: await session.findSocket(),
    args,
    timeout,
    fork: fork ? { readInput: stdinReader() } : undefined,
    onPlot: plotsDir === undefined ? undefined : await plotSaver(plotsDir, parse(file).name),
    onText: ({ type, text }) => print(text, type === 'stderr' ? process.stderr : process.stdout),
    signal: abortOnSignals(),
  })
  if (failure) await print(describeFailure(file, failure), process.stderr)
  if (failure && isOnGitHub()) await print(`\n${annotate(file, failure)}`)
  return status
}

/** It leaves stdin alone until the first call. */
function stdinReader(): () => Promise<Buffer | null> {
  let pieces: AsyncIterator<Buffer, undefined> | undefined
  return () =>
    (pieces ??= process.stdin[Symbol.asyncIterator]()).next().then(
      ({ value }) => value ?? null,
      ({ message }: Error) => Promise.reject(new ArfError('STDIN_READ_ERROR', `cannot read stdin: ${message}`)),
    )
}
