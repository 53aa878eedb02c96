import { ArfError } from '../protocol/errors.js'
import type { ObjectSummary } from '../api/types.js'
import { Job } from './job.js'
import { describe, type Report, reportOn, statusOf } from './report.js'
import { Spool, SpoolFolder } from './spool.js'
import { type Choice, Target } from './target.js'

const PROGRESS_MS = 1000
/** A little more than the API waits for R to obey. */
const INTERRUPT_MS = 7000

export interface WorkbenchOptions {
  /** How long a call waits before it reports on code that is still running. */
  waitMs: number
  outputChars: number
}

export interface Caller {
  signal: AbortSignal
  onProgress?(lastLine: string): void
}

/** Keeps track of code across tool calls, so that all of it runs in order and all of its output is reported once. */
export class Workbench {
  readonly #target: Target
  readonly #options: WorkbenchOptions
  readonly #folder = new SpoolFolder()
  readonly #idleOutput: Spool
  /** Those whose end hasn't been reported, oldest first. */
  readonly #jobs = new Set<Job>()
  readonly #watchers = new Set<() => void>()

  constructor(choice: Choice, options: WorkbenchOptions) {
    this.#options = options
    this.#idleOutput = this.#spool()
    this.#target = new Target(choice, ({ text }) => this.#idleOutput.add(text))
  }

  get isOwn(): boolean {
    return this.#target.isOwn
  }

  /** The code is the answer if R is at a prompt that the model has seen. Otherwise blank code only waits. */
  async eval(code: string, caller: Caller): Promise<Report> {
    const asking = [...this.#jobs].find((job) => job.prompt?.isReported)
    asking?.answer(code)
    const mine = asking || code.trim() === '' ? this.#unattended() : [this.#submit(code)]
    const cancel = () => mine.forEach((job) => job.cancel())
    caller.signal.addEventListener('abort', cancel)
    if (caller.signal.aborted) cancel()
    try {
      return await this.#attend(mine, this.#options.waitMs, caller)
    } finally {
      caller.signal.removeEventListener('abort', cancel)
    }
  }

  /** Stops the code that is running. Code queued behind it still runs. */
  async interrupt(caller: Caller): Promise<Report> {
    const running = [...this.#jobs].find((job) => !job.ending)
    running?.cancel()
    if (running && !running.isAttended) return this.#attend([running], INTERRUPT_MS, caller)
    return { ...this.#report([]), note: running ? 'The running code was interrupted.' : 'Nothing was running.' }
  }

  async restart(): Promise<Report> {
    const jobs = [...this.#jobs]
    if (this.#target.isOwn) await this.#target.release()
    else await (await this.#target.session()).restart()
    await Promise.all([this.#target.session(), ...jobs.map((job) => job.done)])
    // What the restart did to unfinished code is no news, and must not pass for the new R's death.
    const report = reportOn(this.#collect(jobs), this.#idleOutput)
    return { ...report, status: 'done', error: undefined, note: 'R was restarted, and the workspace is empty.' }
  }

  async objects(): Promise<ObjectSummary[]> {
    if ([...this.#jobs].some((job) => !job.ending))
      throw new ArfError('R_BUSY', 'R is busy. Wait for it with r_eval, or use r_interrupt')
    try {
      return await (await this.#target.session()).objects({ timeout: this.#options.waitMs })
    } catch (error) {
      if (statusOf(describe(error).code) === 'exited') void this.#target.release()
      throw error
    }
  }

  async close(): Promise<void> {
    await this.#target.release()
    this.#folder.remove()
  }

  #submit(code: string): Job {
    // The session is taken now, so that code sent to an R that then dies never lands in the next.
    const session = this.#target.session()
    const before = [...this.#jobs].at(-1)?.done
    const job = new Job(code, before ? before.then(() => session) : session, this.#spool(), () =>
      this.#watchers.forEach((watch) => watch()),
    )
    this.#jobs.add(job)
    return job
  }

  #unattended(): Job[] {
    return [...this.#jobs].filter((job) => !job.isAttended)
  }

  async #attend(mine: Job[], limitMs: number, { signal, onProgress }: Caller): Promise<Report> {
    for (const job of mine) job.isAttended = true
    const isOver = () => mine.every((job) => job.ending) || [...mine, ...this.#unattended()].some((job) => job.prompt)
    await new Promise<void>((resolve) => {
      const end = () => {
        clearTimeout(limit)
        clearInterval(progress)
        this.#watchers.delete(watch)
        resolve()
      }
      const watch = () => isOver() && end()
      const limit = setTimeout(end, limitMs)
      const progress =
        onProgress && setInterval(() => onProgress(mine.find((job) => !job.ending)?.output.lastLine ?? ''), PROGRESS_MS)
      this.#watchers.add(watch)
      watch()
    })
    for (const job of mine) job.isAttended = false
    // The reply to a cancelled call is thrown away, so its output is kept for the next.
    if (signal.aborted) return reportOn([], this.#spool())
    const last = mine.at(-1)
    const jobs = [...this.#jobs]
    return this.#report(last ? jobs.slice(0, jobs.indexOf(last) + 1) : [])
  }

  #report(candidates: Job[]): Report {
    const report = reportOn(this.#collect(candidates), this.#idleOutput)
    if (report.status === 'running' && !report.output && !this.isOwn)
      report.note += ' It may be waiting for the person at the console to approve it with y.'
    // Only now that the model has been told may its next code go to another R.
    if (report.status === 'exited') void this.#target.release()
    return report.status === 'exited' && this.#target.isOwn
      ? { ...report, note: 'The next call starts a fresh R.' }
      : report
  }

  /** Returns the jobs that no other call will report, and forgets those that have ended. */
  #collect(candidates: Job[]): Job[] {
    const jobs = candidates.filter((job) => !job.isAttended && this.#jobs.has(job))
    for (const job of jobs) if (job.ending) this.#jobs.delete(job)
    return jobs
  }

  #spool(): Spool {
    return new Spool(this.#folder, this.#options.outputChars)
  }
}
