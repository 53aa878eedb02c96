import type { Changes, Widget } from '../api/types.js'
import { describe, errorText, type Failure, locate } from './failure.js'
import type { DropCause, Job, JobStatus, ReportedPlot } from './job.js'
import type { Spool } from './spool.js'

export type Status = Exclude<JobStatus, 'queued'>

/** The output of one source, as a console would show it. */
export type Part = { output: string; plots: ReportedPlot[] } & (
  { source: 'idle' } | { source: 'earlier' | 'call'; code: string; status: Status; changes?: Changes }
)

/** What has happened since the model last heard. */
export interface Report {
  /** Of the latest code. */
  status: Status
  /** Oldest first. */
  parts: Part[]
  widgets: Widget[]
  /** Each holds the whole of some output that was cut. */
  files: string[]
  /** The names of the jobs that are waiting for their turn. */
  queued: string[]
  dropped: { code: string; cause: DropCause }[]
  error?: Failure
  prompt?: string
  /** What came of asking the person to widen the sandbox. */
  permissions?: string[]
  /** What to do next. */
  note?: string
}

const notes: Partial<Record<Status, string>> = {
  running: 'The code has not finished. Call r_eval with empty code to keep waiting, or r_interrupt to stop it.',
  prompt: 'R is waiting at this prompt. The code of your next r_eval is the answer; r_interrupt gives up.',
}

const DEBUGGER =
  'R is in the debugger. r_eval, r_objects and r_inspect now see its frame. Send n to step, c to continue or Q to quit.'

const IN_BROWSER = 'The person was in the debugger, so this ran in its frame.'

/** Takes from the jobs all that they haven't reported. `own` is the job that the call sent or answered. */
export function reportOn(jobs: Job[], idleOutput: Spool, own?: Job): Report {
  const report: Report = {
    status: overallStatus(jobs, own),
    parts: [],
    widgets: [],
    files: [],
    queued: [],
    dropped: [],
  }
  const specific: typeof notes = {}
  const takeText = (spool: Spool) => {
    const { text, file } = spool.take()
    if (file) report.files.push(file)
    return text
  }

  const idleText = takeText(idleOutput)
  if (idleText) report.parts.push({ source: 'idle', output: idleText, plots: [] })
  for (const job of jobs) {
    const { name: code, status, ending, prompt } = job
    if (status === 'queued') report.queued.push(code)
    else if (ending?.dropCause) report.dropped.push({ code, cause: ending.dropCause })
    else {
      const printed = takeText(job.output)
      const error = ending?.error
      const output = joinLines([printed, error === undefined ? (prompt?.text ?? '') : errorText(error, printed)])
      report.parts.push({
        source: job === own ? 'call' : 'earlier',
        code,
        status,
        output,
        plots: job.takePlots(),
        changes: ending?.changes,
      })
      report.widgets.push(...(ending?.widgets ?? []))
      report.error = error === undefined ? undefined : describe(error)
      report.prompt = prompt?.text
      if (prompt) prompt.isReported = true
      if (prompt?.isCode) specific.prompt = job.isDebuggerKnown ? undefined : DEBUGGER
      job.isDebuggerKnown ||= prompt?.isCode === true
      specific.done = ending?.inBrowser ? IN_BROWSER : undefined
      specific.error = specific.done ?? locate(error, job.order.code)
    }
  }
  return { ...report, note: { ...notes, ...specific }[report.status] }
}

export function withNote(report: Report, note: string | undefined): Report {
  if (note === undefined) return report
  return { ...report, note: report.note ? `${report.note} ${note}` : note }
}

/** Joins the texts so that each starts on a line of its own. */
export function joinLines(texts: string[]): string {
  return texts
    .filter(Boolean)
    .map((text, index, all) => (index === all.length - 1 || text.endsWith('\n') ? text : `${text}\n`))
    .join('')
}

function overallStatus(jobs: Job[], own: Job | undefined): Status {
  const statuses = jobs.map(({ status }) => status)
  if (statuses.includes('exited')) return 'exited'
  if (statuses.includes('recovered')) return 'recovered'
  if (statuses.includes('prompt')) return 'prompt'
  if (own?.status === 'dropped') return 'dropped'
  if (statuses.includes('running') || statuses.includes('queued')) return 'running'
  // To a call that only waits, the failure of the code that ran says more than the dropping that followed from it.
  const ran = statuses.findLast((status) => status !== 'dropped' && status !== 'queued')
  return ran ?? (jobs.length > 0 ? 'dropped' : 'done')
}
