import { belongsToAnotherUser, exchangeJson } from '../client/exchange.js'
import { ArfError } from '../protocol/errors.js'
import type { SessionRecord } from './record.js'

export const EXIT = { done: 0, failed: 1, usage: 2, unfinished: 3, noSession: 4, interrupted: 130 } as const

/** What a command prints, and exits with. `stderr` tells of the session, and is printed first. */
export interface Outcome {
  stdout: string
  stderr: string
  status: number
}

/** Like the record, these must stay as they are between versions. */
export interface Requests {
  /** Only asks whether the session is there. */
  ping: Record<string, never>
  describe: Record<string, never>
  call: { word: string; input: Record<string, unknown> }
  stop: Record<string, never>
}

/** Returns undefined if the session is not there, and so nothing was done. */
export async function ask<Method extends keyof Requests>(
  record: SessionRecord | undefined,
  method: Method,
  params: Requests[Method],
  waitMs?: number,
): Promise<Outcome | undefined> {
  if (!record || record.ending !== undefined || belongsToAnotherUser(record.socket)) return undefined
  try {
    return (await exchangeJson(record.socket, `agent_${method}`, { ...params, id: record.id }, { waitMs })) as Outcome
  } catch (error) {
    const { code, message, cause } = error as ArfError
    const { syscall, code: errno = '' } = Object(cause) as NodeJS.ErrnoException
    if (code === 'METHOD_NOT_FOUND') return undefined
    if (syscall === 'connect' && ['ENOENT', 'ENOTDIR', 'ECONNREFUSED', 'ENOTSOCK'].includes(errno)) return undefined
    if (syscall === 'connect') throw explainDenial(`Could not connect to the session: ${(cause as Error).message}`)
    if (code !== 'TRANSPORT_ERROR' && code !== 'PROTOCOL_ERROR') throw error
    // A session that is ending drops the connections that it has not yet accepted.
    if (method === 'ping' && (code === 'PROTOCOL_ERROR' || errno !== '')) return undefined
    const doubt = method === 'call' ? ', so the call may have run in part' : ''
    throw new ArfError(code, `The session (pid ${record.pid}) gave no reply${doubt}. ${message}`)
  }
}

/** Adds the likely cause and the remedy, if the system has refused something that any ordinary shell may do. */
export function explainDenial(problem: string): ArfError {
  const isDenial = /\b(EPERM|EACCES|EROFS)\b|Operation not permitted|Permission denied|Read-only file system/.test(
    problem,
  )
  const advice =
    "\nThis shell seems to be in a sandbox. `arf agent` needs a local socket and a background process, and confines R itself. Ask the user to let `arf agent` run outside the shell's sandbox, or to set up the same tools with `arf mcp install`."
  return new ArfError('STARTUP_FAILED', problem + (isDenial ? advice : ''))
}
