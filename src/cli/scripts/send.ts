// Sending one script to a session, and following it to its end.
import { isUtf8 } from 'node:buffer'
import { readFile } from 'node:fs/promises'
import { constants } from 'node:os'

import type { Address } from '../../client/address.js'
import { exchangeJson } from '../../client/exchange.js'
import { cliClient } from '../../client/identity.js'
import { ignoring } from '../../debug.js'
import { deferred } from '../../deferred.js'
import { ArfError } from '../../protocol/errors.js'
import { limits } from '../../protocol/limits.js'
import type { Condition, Notice, TextOutput, WirePlot } from '../../protocol/results.js'
import type { Failure } from './failure.js'

export interface ScriptFile {
  path: string
  code: string
  base64?: true
}

export interface Sending {
  socket: string | Address
  args?: string[]
  timeout: number | undefined
  /** With this the script runs in a fork, which is of the `checkpoint` if one is named. */
  fork?: { checkpoint?: string; /** Resolves with null at the end. */ readInput?(): Promise<Buffer | null> }
  /** Aborting it interrupts the script. */
  signal: AbortSignal
  onText(output: TextOutput): Promise<unknown> | void
  onPlot: ((plot: WirePlot) => Promise<void>) | undefined
}

/** The status that Rscript would have exited with, and what it would have said. `quit()` gives only a status. */
export interface Ending {
  status: number
  failure?: Failure
}

/** JSON can carry only text, so any other file goes as its bytes. */
export async function readScript(path: string): Promise<ScriptFile> {
  try {
    const bytes = await readFile(path)
    return isUtf8(bytes) && !bytes.includes(0)
      ? { path, code: bytes.toString() }
      : { path, code: bytes.toString('base64'), base64: true }
  } catch (error) {
    throw new ArfError('NO_CODE_PROVIDED', `cannot read ${path}: ${(error as Error).message}`)
  }
}

/** Returns a signal that Ctrl+C and its like abort. A second one of the same kind ends this process. */
export function abortOnSignals(): AbortSignal {
  const controller = new AbortController()
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(name, () => controller.abort())
  return controller.signal
}

export async function sendScript(script: ScriptFile, sending: Sending): Promise<Ending> {
  const { socket, args, timeout, fork, signal, onText, onPlot } = sending
  const token = deferred<string>()
  const tell = (method: 'interrupt' | 'answer', params = {}) =>
    token.promise
      .then((known) => exchangeJson(socket, method, { ...params, token: known }, { waitMs: limits.quickReplyMs }))
      .catch(ignoring('talking to a running script'))
  const interrupt = () => tell('interrupt')
  if (signal.aborted) void interrupt()
  signal.addEventListener('abort', interrupt)

  // A script whose output has nowhere to go, or whose input can't be read, is stopped as Rscript would be.
  let fault: unknown
  const fail = (error: unknown) => (fault ? undefined : ((fault = error), interrupt()))
  // Each piece is written in turn, so that stdout and stderr keep their order on one terminal.
  let written: Promise<unknown> = Promise.resolve()
  const onNotice = ({ method, params }: Notice) => {
    if (method === 'accepted') return token.resolve(params.token)
    if (method === 'input')
      return void fork?.readInput?.().then((piece) => tell('answer', { text: piece?.toString('base64') }), fail)
    const take = () => (method === 'output' ? onText(params) : method === 'plot' ? onPlot?.(params) : undefined)
    return (written = written.then(take).catch(fail))
  }

  const stream = ['accepted', 'output', 'plot', ...(fork?.readInput ? ['input'] : [])]
  const params = {
    ...script,
    ...(fork && { env: process.env, checkpoint: fork.checkpoint }),
    ...cliClient(),
    args,
    cwd: process.cwd(),
    timeout_ms: timeout,
    interrupt_on_timeout: true,
    stream,
  }
  try {
    const result = await exchangeJson(socket, fork ? 'run_fork' : 'run', params, { onNotice }).finally(async () => {
      signal.removeEventListener('abort', interrupt)
      await written
      if (fault) throw fault
    })
    const { condition, status } = result as { condition: Condition | null; status: number }
    return condition ? { status: 1, failure: toFailure(script.path, condition) } : { status: status & 0xff }
  } catch (error) {
    if (!(fork && error instanceof ArfError && error.code === 'R_EXITED' && error.workspace === 'kept')) throw error
    return toForkEnding(error)
  }
}

function toFailure(path: string, { message, call, line, traceback }: Condition): Failure {
  const headline = `Error${call ? ` in ${call}` : ''}: ${message.replace(/<text>(?=:\d)/, () => path)}`
  return { headline, line, traceback }
}

/** The fork's process has ended early, so its status is the script's, as a shell would give it. */
function toForkEnding({ message, data }: ArfError): Ending {
  const { status, signal } = data as { status: number | null; signal: NodeJS.Signals | null }
  if (status === 0) return { status }
  return { status: signal ? 128 + constants.signals[signal] : (status ?? 1), failure: { headline: message } }
}
