// One call of `arf agent`. Every run of arf loads this, so it must import next to nothing.
import { readFileSync } from 'node:fs'
import { setImmediate } from 'node:timers/promises'

import { type Arguments, findProject, readArguments } from '../agent/arguments.js'
import { ask, EXIT, type Outcome } from '../agent/client.js'
import { chosenVariables, findPlace, isSatisfied, readRecord, type SessionRecord } from '../agent/record.js'
import { attempt } from '../attempt.js'
import { ignoring } from '../debug.js'
import { ArfError, type ErrorCode } from '../protocol/errors.js'
import { print } from './output.js'

const BAD_INPUT: ErrorCode[] = ['INVALID_PARAMS', 'INVALID_REQUEST', 'NO_CODE_PROVIDED', 'STDIN_READ_ERROR']

/** A warm call that finds its session gone is made again by the full command, and a pipe can be read only once. */
let codeRead: Promise<string> | undefined

/**
 * Calls a tool of a session that is running. For any other command line, which includes every mistake, this returns
 * undefined and the full command decides.
 */
export async function tryWarmCall([group, word = '', ...args]: string[]): Promise<number | undefined> {
  if (group !== 'agent') return undefined
  const record = attempt(() => readRecord(findPlace(findProject(args))), 'finding a session')
  const signature = record && Object.hasOwn(record.tools, word) ? record.tools[word] : undefined
  if (!record || !signature || !isSatisfied({ flags: [], variables: chosenVariables() }, record.settings))
    return undefined
  const given = attempt(() => readArguments(signature, args), 'reading a command line')
  return given && reportingFailure(async () => callTool(record, word, await readInput(given)))
}

/** Prints the reply and returns the status to exit with, or undefined if the session is not there. */
export async function callTool(
  record: SessionRecord,
  word: string,
  input: Arguments['input'],
): Promise<number | undefined> {
  let isInterrupted = false
  // The call's own reply then tells what the code had done. A second Ctrl+C ends this process, and leaves R as it is.
  const interrupt = () => {
    isInterrupted = true
    ask(record, 'call', { word: 'interrupt', input: { branch: input.branch } }).catch(ignoring('interrupting R'))
  }
  if ('code' in input) process.once('SIGINT', interrupt)
  const status = await show(ask(record, 'call', { word, input }), record)
  if (status === undefined) process.off('SIGINT', interrupt)
  return isInterrupted ? EXIT.interrupted : status
}

/** Prints the reply and returns its status, or undefined if there is none. */
export async function show(reply: Promise<Outcome | undefined>, record: SessionRecord): Promise<number | undefined> {
  // Opening stdout and reading our own version take a tenth of a call, so they are done while the session works.
  const preparing = setImmediate().then(() => Promise.all([import('../native/version.js'), process.stdout]))
  const [outcome, [{ version }]] = await Promise.all([reply, preparing])
  if (!outcome) return undefined
  const { stdout, status } = outcome
  let { stderr } = outcome
  // Ending the session would lose its workspace, so that is left to the caller.
  if (record.version !== version)
    stderr += `[This is arf ${version}, but the session runs arf ${record.version} until \`arf agent stop\` ends it.]\n`
  if (stderr) await print(stderr, process.stderr).catch(ignoring('printing a note'))
  // A reader such as `head` may have left, which doesn't change how the code ended.
  if (stdout) await print(stdout).catch(ignoringClosedPipe)
  return status
}

/** Keeps the status 1 for failures in R, so that a script can tell those from arf's own. */
export async function reportingFailure<Status>(act: () => Promise<Status>): Promise<Status | number> {
  try {
    return await act()
  } catch (error) {
    if (!(error instanceof ArfError)) throw error
    await print(`arf: ${error.message}\n`, process.stderr).catch(ignoring('printing an error'))
    return BAD_INPUT.includes(error.code) ? EXIT.usage : EXIT.noSession
  }
}

export async function readInput({ input, codeFile }: Arguments): Promise<Arguments['input']> {
  return codeFile === undefined ? input : { ...input, code: await (codeRead ??= readCode(codeFile)) }
}

async function readCode(file: string): Promise<string> {
  const isStdin = file === '-'
  if (isStdin && process.stdin.isTTY)
    throw new ArfError('NO_CODE_PROVIDED', 'Give the code as an argument, on stdin or with --file.')
  try {
    const bytes = isStdin ? await (await import('node:stream/consumers')).buffer(process.stdin) : readFileSync(file)
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes)
  } catch (error) {
    const source = isStdin ? 'stdin' : file
    throw new ArfError('STDIN_READ_ERROR', `Could not read the code from ${source}: ${(error as Error).message}`)
  }
}

function ignoringClosedPipe(error: Error): void {
  if (!error.message.includes('EPIPE')) throw error
}
