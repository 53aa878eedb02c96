import { RError } from '../api/r-error.js'
import type { Session } from '../api/session.js'
import type { Changes, Output, Plot, PlotOptions, Prompt, Widget } from '../api/types.js'
import { createLog } from '../debug.js'
import { type Deferred, deferred } from '../deferred.js'
import { limits } from '../protocol/limits.js'
import type { Allowance } from '../sandbox/refusals.js'
import { stripEscapes } from '../workspace/output/text.js'
import { statusOf } from './failure.js'
import type { Spool } from './spool.js'

const log = createLog('tools')
let lastId = 0

/** Each image costs the model hundreds of tokens, so a reply shows the last few and gives the rest by path. */
export const MOST_IMAGES = 8
/** The columns that tables are printed in. */
const WIDTH = 120
/** A job's name is its code, or so many characters from the start and the end of it. */
const NAME_START = 60
const NAME_END = 30

export type JobStatus =
  'queued' | 'running' | 'prompt' | 'done' | 'error' | 'interrupted' | 'exited' | 'recovered' | 'dropped'
/** How the client itself asked for code to stop. */
export type Stop = 'interrupt' | 'cancellation' | 'restart'
/** Why queued code was never run. */
export type DropCause = Stop | 'error' | 'exit' | 'crash' | 'debugger'
/** A plot has no `data` once too many have come after it. */
export type ReportedPlot = Omit<Plot, 'data'> & Partial<Pick<Plot, 'data'>>
/** Code, and the size of its plots. */
export interface Order {
  code: string
  plot?: PlotOptions
}

/** One piece of code, which can outlast the tool call that sent it. */
export class Job {
  /** Tells the model which code this is, in one short line. */
  readonly name: string
  readonly output: Spool
  /** Settles when the job has ended, in whatever way. */
  readonly done: Promise<void>
  /** Whether a tool call is waiting for it. */
  isAttended = true
  /** When this is set the client expects the job to fail, so the failure is no reason to drop code that it sends later. */
  stoppedBy: Stop | undefined
  ending:
    { error?: unknown; changes?: Changes; widgets?: Widget[]; inBrowser?: boolean; dropCause?: DropCause } | undefined
  prompt: (Prompt & { isReported: boolean; answer: Deferred<string> }) | undefined
  /** Whether a reply has explained the debugger. */
  isDebuggerKnown = false
  /** What the sandbox refused, until a call has considered asking the person for it. */
  readonly refused: Allowance[] = []
  readonly order: Order
  readonly #onChange: () => void
  readonly #controller = new AbortController()
  readonly #done = deferred()
  readonly #unreportedPlots: ReportedPlot[] = []
  /** The log calls the job by this number, since its name is code. */
  readonly #id = ++lastId
  #hasStarted = false
  #plotBytes = 0

  /** `onChange` is called when the job reaches a prompt, or ends by any way but `drop`. */
  constructor(order: Order, output: Spool, onChange: () => void) {
    this.name = nameOf(order.code)
    this.output = output
    this.done = this.#done.promise
    this.order = order
    this.#onChange = onChange
    this.#logStatus()
  }

  get status(): JobStatus {
    if (!this.ending) return this.prompt ? 'prompt' : this.#hasStarted ? 'running' : 'queued'
    if (this.ending.dropCause) return 'dropped'
    if (this.ending.error === undefined) return 'done'
    const status = statusOf(this.ending.error)
    // The old R's exit during a restart is reported as an interrupt, or the model would think that the new R had died.
    return status === 'exited' && this.stoppedBy === 'restart' ? 'interrupted' : status
  }

  /** Why the code that is queued behind this job must not run, if it must not. */
  get obstacle(): DropCause | undefined {
    const { status } = this
    if (status === 'exited') return 'exit'
    if (status === 'recovered') return 'crash'
    if (this.stoppedBy) return undefined
    // Code that is left through the debugger, as by `Q`, ends without an error though not all of it ran.
    if (this.prompt?.isCode) return 'debugger'
    if (status === 'interrupted') return 'interrupt'
    return status === 'error' ? 'error' : undefined
  }

  async run(session: Promise<Session>): Promise<void> {
    this.#hasStarted = true
    this.#logStatus()
    try {
      const r = await session
      const { changes, outputs, inBrowser } = await r.eval(this.order.code, {
        plot: { ...this.order.plot, format: 'png', saved: true, drafts: true },
        changes: true,
        width: WIDTH,
        signal: this.#controller.signal,
        keepRedraws: true,
        onOutput: ({ text }) => this.output.add(text),
        onPlot: (plot) => this.addPlot(plot),
        onRefused: (allowances) => this.refused.push(...allowances),
        onInput: (prompt) => this.#ask(prompt),
      })
      this.#end({ changes, widgets: widgetsIn(outputs), inBrowser })
    } catch (error) {
      const { changes, outputs = [], inBrowser }: Partial<RError> = error instanceof RError ? error : {}
      this.#end({ error, changes, widgets: widgetsIn(outputs), inBrowser })
    }
    this.#onChange()
  }

  /** The next reply that reports on this job shows the plot, whether or not the job has ended by then. */
  addPlot(plot: Plot): void {
    const plots = this.#unreportedPlots
    const draft = plot.page === null ? -1 : plots.findLastIndex(({ page }) => page === plot.page)
    if (draft !== -1) this.#plotBytes -= plots.splice(draft, 1)[0]?.data?.length ?? 0
    plots.push({ ...plot })
    this.#plotBytes += plot.data.length
    // A loop that draws without end must not fill the memory with images that no reply will show.
    for (let at = plots.findLastIndex(({ data }) => !data) + 1; at < plots.length - MOST_IMAGES; at++) {
      if (this.#plotBytes <= limits.outputBytes) break
      const oldest = plots[at] as ReportedPlot
      this.#plotBytes -= oldest.data?.length ?? 0
      delete oldest.data
    }
  }

  takePlots(): ReportedPlot[] {
    this.#plotBytes = 0
    return this.#unreportedPlots.splice(0)
  }

  answer(text: string): void {
    this.output.endLine()
    this.prompt?.answer.resolve(text)
    this.prompt = undefined
    this.#logStatus()
  }

  /** Ends the job if it is queued, so that it never runs. */
  drop(dropCause: DropCause): void {
    if (this.status === 'queued') this.#end({ dropCause })
  }

  /** Drops the job if it is queued, and interrupts it if it is running. */
  stop(by: Stop): void {
    this.drop(by)
    this.stoppedBy ??= by
    this.prompt = undefined
    this.#controller.abort()
  }

  #ask({ text, isCode }: Prompt): Promise<string> {
    const answer = deferred<string>()
    // A prompt can still be on its way when the job is stopped. The interrupt ends it, so it must take no code.
    if (this.#controller.signal.aborted) return answer.promise
    this.prompt = { text: stripEscapes(text), isCode, isReported: false, answer }
    this.#logStatus()
    this.#onChange()
    return answer.promise
  }

  #end(ending: NonNullable<Job['ending']>): void {
    this.ending = ending
    this.prompt = undefined
    this.#done.resolve()
    this.#logStatus()
  }

  #logStatus(): void {
    const cause = this.ending?.dropCause ?? this.stoppedBy
    log('job %d: %s%s', this.#id, this.status, cause ? ` (${cause})` : '')
  }
}

function widgetsIn(outputs: Output[]): Widget[] {
  return outputs.filter((output) => output.type === 'widget')
}

/** Both ends are kept, since many pieces of code open alike, with a comment or a call of `library()`. */
export function nameOf(code: string): string {
  const line = code.trim().replace(/\s+/g, (space) => (space.includes('\n') ? ' \\n ' : ' '))
  if (line.length <= NAME_START + NAME_END) return line.toWellFormed()
  return `${line.slice(0, NAME_START)} ... ${line.slice(-NAME_END)}`.toWellFormed()
}
