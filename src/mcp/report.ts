import { ArfError } from '../protocol/errors.js'
import { RError } from '../api/r-error.js'
import type { Plot } from '../api/types.js'
import type { Job } from './job.js'
import type { Spool } from './spool.js'

export const statuses = ['done', 'error', 'interrupted', 'exited', 'running', 'prompt'] as const
const LONGEST_MESSAGE = 4000

/** What has happened since the model last heard. */
export interface Report {
  /** Of the latest code. */
  status: (typeof statuses)[number]
  /** As a console would show it. */
  output: string
  /** Each holds the whole of some output that was cut. */
  files: string[]
  plots: Plot[]
  error?: { code: string; message: string; traceback: string[] }
  prompt?: string
  /** What to do next. */
  note?: string
}

export function reportOn(jobs: Job[], idleOutput: Spool): Report {
  const report: Report = { status: 'done', output: '', files: [], plots: [] }
  const addText = (text: string) =>
    (report.output += report.output && text && !report.output.endsWith('\n') ? `\n${text}` : text)
  const addSpool = (spool: Spool) => {
    const { text, file } = spool.take()
    addText(text)
    if (file) report.files.push(file)
    return text
  }

  addSpool(idleOutput)
  let hasExited = false
  for (const { output, ending } of jobs) {
    const printed = addSpool(output)
    if (!ending) continue
    report.plots.push(...ending.plots)
    report.error = ending.error === undefined ? undefined : describe(ending.error)
    report.status = statusOf(report.error?.code)
    hasExited ||= report.status === 'exited'
    if (report.error) addText(errorText(ending.error, report.error, printed))
  }

  const asking = jobs.find((job) => job.prompt)
  const queued = jobs.filter((job) => !job.ending && !job.hasStarted).length
  const behind = queued > 0 ? ` ${queued} more piece(s) of code will run after it.` : ''
  if (hasExited) return { ...report, status: 'exited' }
  if (asking?.prompt) {
    asking.prompt.isReported = true
    addText(asking.prompt.text)
    return {
      ...report,
      status: 'prompt',
      prompt: asking.prompt.text,
      note: `R is waiting at this prompt. The code of your next r_eval is the answer; r_interrupt gives up.${behind}`,
    }
  }
  if (jobs.every((job) => job.ending)) return report
  return {
    ...report,
    status: 'running',
    note: `The code has not finished. Call r_eval with empty code to keep waiting, or r_interrupt to stop it.${behind}`,
  }
}

export function describe(error: unknown): NonNullable<Report['error']> {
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

export function statusOf(code: string | undefined): Report['status'] {
  if (code === undefined) return 'done'
  if (code === 'R_EXITED' || code === 'TRANSPORT_ERROR') return 'exited'
  return code === 'R_INTERRUPTED' ? 'interrupted' : 'error'
}

function errorText(
  error: unknown,
  { code, message, traceback }: NonNullable<Report['error']>,
  printed: string,
): string {
  if (code !== 'R_ERROR') return `${code}: ${message}\n`
  const call = error instanceof RError && error.call ? ` in ${error.call}` : ''
  // A person's console prints the error itself.
  const headline = /^Error/m.test(printed) && printed.includes(message) ? '' : `Error${call}: ${message}\n`
  const calls = traceback.map((line, index) => `${index + 1}. ${line}\n`).join('')
  return headline + (calls && `Traceback, outermost call first:\n${calls}`)
}
