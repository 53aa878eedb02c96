import { ArfError, type WorkspaceStatus } from '../protocol/errors.js'
import { RError } from '../api/r-error.js'

const LONGEST_MESSAGE = 4000
const LONGEST_CALL = 80

export interface Failure {
  code: string
  workspace: WorkspaceStatus
  message: string
  traceback: string[]
  line: number | null
}

export function describe(error: unknown): Failure {
  const message = error instanceof Error ? error.message : String(error)
  const sessions = error instanceof ArfError && error.data?.sessions ? `: ${JSON.stringify(error.data.sessions)}` : ''
  return {
    code: error instanceof ArfError ? error.code : 'INTERNAL_ERROR',
    workspace: error instanceof ArfError ? error.workspace : 'kept',
    message:
      (message.length > LONGEST_MESSAGE ? `${message.slice(0, LONGEST_MESSAGE).toWellFormed()}...` : message) +
      sessions,
    traceback: error instanceof RError ? error.traceback : [],
    line: error instanceof RError ? error.line : null,
  }
}

export function statusOf(error: unknown): 'error' | 'interrupted' | 'exited' | 'recovered' {
  const { code, workspace } = describe(error)
  if (workspace !== 'kept') return workspace === 'rolledBack' ? 'recovered' : 'exited'
  return code === 'R_INTERRUPTED' ? 'interrupted' : 'error'
}

/** Whether R has quit, and an undo can bring its workspace back. */
export function isUndoableExit(error: unknown): boolean {
  return error instanceof ArfError && error.data?.undoable === true
}

/** The error as the model reads it, after the text that the code has `printed`. */
export function errorText(error: unknown, printed: string): string {
  const { code, message } = describe(error)
  if (code !== 'R_ERROR' || !(error instanceof RError)) return `${code}: ${message}\n`
  // A person's console prints the error itself.
  const isPrinted = /^Error/m.test(printed) && printed.includes(message)
  const headline = isPrinted ? '' : `Error${error.call ? ` in ${shorten(error.call)}` : ''}: ${message}\n`
  const { ownCalls, hiddenCalls: hidden } = error
  // The headline has the error's message and its call.
  const own = ownCalls.filter((call, at) => at < ownCalls.length - 1 || !/^(\w+::)?(stop|abort|cli_abort)\(/.test(call))
  const calls = own.length === 1 && own[0] === error.call ? '' : own.map(shorten).join(' > ')
  const line = [calls && `Calls: ${calls}`, hidden > 0 && `(${hidden} hidden call${hidden > 1 ? 's' : ''})`]
    .filter(Boolean)
    .join(' ')
  return headline + (line && `${line}\n`)
}

/** Says where the code stopped, unless the statement that failed was the whole code. */
export function locate(error: unknown, code: string): string | undefined {
  if (!(error instanceof RError)) return undefined
  const { line } = error
  if (error.unrunLine === 0) return `${line ? `line ${line}` : 'it'} can't be parsed, so none of the code ran`
  if (line === null) return undefined
  const unrun = error.unrunLine
  const last = error.lastLine ?? line
  const failed = `${last > line ? `lines ${line} to ${last}` : `line ${line}`} failed`
  if (unrun === null) return code.trim().split('\n').length > last - line + 1 ? failed : undefined
  return `${failed}, and ${unrun > last ? 'later lines' : 'the code after it'} did not run`
}

function shorten(call: string): string {
  return call.length > LONGEST_CALL ? `${call.slice(0, LONGEST_CALL - 3).toWellFormed()}...` : call
}
