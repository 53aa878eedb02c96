import { ArfError } from '../protocol/errors.js'
import { RError } from '../api/r-error.js'

const LONGEST_MESSAGE = 4000

export interface Failure {
  code: string
  message: string
  traceback: string[]
}

export function describe(error: unknown): Failure {
  const message = error instanceof Error ? error.message : String(error)
  const sessions = error instanceof ArfError && error.data?.sessions ? `: ${JSON.stringify(error.data.sessions)}` : ''
  return {
    code: error instanceof ArfError ? error.code : 'INTERNAL_ERROR',
    message:
      (message.length > LONGEST_MESSAGE ? `${message.slice(0, LONGEST_MESSAGE).toWellFormed()}...` : message) +
      sessions,
    traceback: error instanceof RError ? error.traceback : [],
  }
}

export function statusOf(error: unknown): 'error' | 'interrupted' | 'exited' | 'recovered' {
  const { code } = describe(error)
  if (code === 'R_EXITED' && error instanceof RError && error.rolledBack) return 'recovered'
  if (code === 'R_EXITED' || code === 'TRANSPORT_ERROR') return 'exited'
  return code === 'R_INTERRUPTED' ? 'interrupted' : 'error'
}

/** The error as the model reads it, after the text that the code has `printed`. */
export function errorText(error: unknown, printed: string): string {
  const { code, message, traceback } = describe(error)
  if (code !== 'R_ERROR') return `${code}: ${message}\n`
  const call = error instanceof RError && error.call ? ` in ${error.call}` : ''
  // A person's console prints the error itself.
  const headline = /^Error/m.test(printed) && printed.includes(message) ? '' : `Error${call}: ${message}\n`
  const calls = traceback.map((line, index) => `${index + 1}. ${line}\n`).join('')
  return headline + (calls && `Traceback, outermost call first:\n${calls}`)
}
