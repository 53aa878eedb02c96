import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { Results } from '../protocol/results.js'
import { ChosenSession, type SessionFlags } from './chosen-session.js'
import { print, printJson } from './output.js'

/** The server reports a timeout itself, and gets this much longer to do so. */
export const TIMEOUT_MARGIN_MS = 5000

export interface EvalFlags extends SessionFlags {
  code?: string
  visible?: boolean
  timeout?: number
  failOnError?: boolean
  interruptOnTimeout?: boolean
  atomic?: boolean
  details?: boolean
  changes?: boolean
  stream?: boolean
}

/** Returns the status to exit with. */
export async function runEval(flags: EvalFlags, session = new ChosenSession(flags)): Promise<number> {
  const { visible = false, details = false, stream = false, interruptOnTimeout = false, timeout } = flags
  const params = {
    code: flags.code ?? (await readCodeFromStdin(session)),
    visible,
    details,
    atomic: flags.atomic || undefined,
    changes: flags.changes || undefined,
    stream,
    timeout_ms: timeout,
    interrupt_on_timeout: interruptOnTimeout,
  }
  const waitMs = Math.min(timeout ?? limits.defaultTimeoutMs, limits.longestTimeoutMs) + TIMEOUT_MARGIN_MS
  const printLine = (value: object) => print(`${JSON.stringify(value)}\n`)
  const result = await new Promise<Results['evaluate']>((resolve, reject) => {
    session.ask('evaluate', params, waitMs, (notice) => printLine(notice.params).catch(reject)).then(resolve, reject)
  })
  await (stream ? printLine({ type: 'result', ...result }) : printJson(result))
  return flags.failOnError && result.error !== null ? 1 : 0
}

export async function readCodeFromStdin(session: ChosenSession): Promise<string> {
  if (process.stdin.isTTY) throw new ArfError('NO_CODE_PROVIDED', 'No code was given')
  // A missing session is reported before waiting on the input.
  await session.findSocket()
  try {
    const { buffer } = await import('node:stream/consumers')
    return new TextDecoder('utf-8', { fatal: true }).decode(await buffer(process.stdin))
  } catch (error) {
    throw new ArfError('STDIN_READ_ERROR', `Could not read the code from stdin: ${(error as Error).message}`)
  }
}
