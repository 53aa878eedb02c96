import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { Session } from '../api/session.js'
import type { RedoResult, Transcript, TranscriptQuery, UndoResult } from '../api/types.js'
import type { Ask } from '../sandbox/options.js'
import type { Operation } from '../workspace/operations/operation.js'
import { describe, isUndoableExit, statusOf } from './failure.js'
import type { Job, Order } from './job.js'
import type { ReplyLimits } from './limits.js'
import type { Permissions } from './permission.js'
import { JobQueue } from './queue.js'
import { type Report, reportOn, withNote } from './report.js'
import { Spool, type SpoolFolder } from './spool.js'
import type { Target } from './target.js'

const PROGRESS_MS = 1000
/** Clients commonly give up on a call after 60 s. */
const LOOK_MS = 45_000

export interface Caller {
  signal: AbortSignal
  limits: ReplyLimits
  /** Whether a call that was aborted for this reason wants its code stopped. By default it does. */
  isStop?(reason: unknown): boolean
  onProgress?(lastLine: string): void
  /** Asks the person whether to widen the sandbox, if the client can. */
  ask?: Ask
  /** The call continues one that was cut off to ask a question, so its code has been dealt with. */
  isRepeat?: boolean
}

/** What the desks of one workbench have in common. */
export interface Common {
  folder: SpoolFolder
  idleOutput: Spool
  permissions: Permissions
  /** Each is called whenever a job or a question has changed. */
  watchers: Set<() => void>
}

/** Keeps track of one R's code across tool calls, so that what becomes of each piece, and all of its output, is reported once. */
export class Desk {
  readonly #target: Target
  readonly #folder: SpoolFolder
  readonly #idleOutput: Spool
  readonly #queue = new JobQueue(
    () => this.#target.session(),
    () => this.#notify(),
  )
  readonly #permissions: Permissions
  readonly #watchers: Set<() => void>
  /**
   * The code of each call that the client gave up on, until a reply has told of its job. The model saw that call fail,
   * so the same code sent again is a retry, and must not run a second time.
   */
  readonly #abandonedCalls = new WeakMap<Job, string>()

  constructor(target: Target, { folder, idleOutput, permissions, watchers }: Common) {
    this.#target = target
    this.#folder = folder
    this.#idleOutput = idleOutput
    this.#permissions = permissions
    this.#watchers = watchers
  }

  /** The jobs whose end no reply has told of, oldest first. */
  get jobs(): Job[] {
    return this.#queue.jobs
  }

  /** Whether no code is running or queued, or R is waiting for input. */
  get isResting(): boolean {
    return this.jobs.every((job) => job.ending) || this.jobs.some((job) => job.prompt)
  }

  /** The code is the answer if R is at a prompt that the model has seen. Otherwise blank code only waits. */
  async eval(order: Order, caller: Caller, waitMs = Infinity): Promise<Report> {
    caller.signal.throwIfAborted()
    const { code } = order
    const { isRepeat } = caller
    const deadline = performance.now() + Math.min(waitMs, caller.limits.waitMs)
    const retried = this.#unattended().find((job) => this.#abandonedCalls.get(job) === code && job.status !== 'dropped')
    // To the debugger a blank line means a step, which a model that only wants to wait doesn't intend.
    const asking = this.#queue.jobs.find(
      ({ prompt }) => !isRepeat && prompt?.isReported && (!prompt.isCode || code.trim() !== ''),
    )
    const isCodeTakenAsText = asking?.prompt?.isCode === false && code.trim() !== ''
    asking?.answer(code)
    const submit = () => (isRepeat ? undefined : this.#queue.submit(order, this.#spool(caller)))
    const sent = asking || code.trim() === '' ? undefined : (retried ?? submit())
    const own = sent ?? asking
    const mine = sent ? [sent] : this.#unattended()
    // A call that only waits has started nothing, so cancelling it stops nothing.
    const cancel = () => {
      if (!own) return
      if (caller.isStop?.(caller.signal.reason) ?? true) this.#queue.stop([own], 'cancellation')
      else this.#abandonedCalls.set(own, code)
    }
    caller.signal.addEventListener('abort', cancel)
    await this.#attend(mine, deadline - performance.now(), caller)
    // New code that was not refused has no need to wait for an answer that an earlier call asked for.
    if (this.#askAbout(mine, caller) || !own || own === retried)
      await this.#waitUntil(
        () => !this.#permissions.isAsking || mine.some((job) => !job.ending),
        deadline - performance.now(),
        caller,
      )
    caller.signal.removeEventListener('abort', cancel)

    const report = this.#report(mine, caller, own)
    if (isRepeat && !own && code.trim() !== '')
      return withNote(report, 'Another reply has reported on this code. It was not run again.')
    if (retried && retried === sent && !isRepeat)
      return withNote(report, 'This reports on the same code from the call that was cut off. It was not run again.')
    if (!sent && !asking && report.status === 'done' && this.#queue.jobs.some((job) => !job.ending))
      return { ...report, status: 'running', note: 'Another call is waiting for the code that is running.' }
    // A client can send two calls in a row without showing the model the prompt in between.
    // The note doesn't claim that R read the answer, since R may have died at the prompt.
    return isCodeTakenAsText ? withNote(report, 'Your text was sent to the prompt, and was not run as code.') : report
  }

  /** Stops the code that is running, and drops the code that is queued behind it. */
  async interrupt(caller: Caller): Promise<Report> {
    const unfinished = this.#queue.jobs.filter((job) => !job.ending)
    const [running] = unfinished
    const isReportedElsewhere = running?.isAttended
    this.#queue.stop(unfinished, 'interrupt')
    const mine = this.#unattended()
    await this.#attend(mine, limits.quickReplyMs, caller, unfinished)

    const report = this.#report(mine, caller)
    if (!running) return withNote(report, 'Nothing was running.')
    if (!isReportedElsewhere || running.status === 'queued') return report
    // The call that sent the code gets its output. The interrupting call gets what became of the workspace.
    const error = running.ending?.error === undefined ? undefined : describe(running.ending.error)
    return { ...report, status: running.status, error, note: error?.message }
  }

  async restart(): Promise<Report> {
    const { jobs } = this.#queue
    const report = () => reportOn(this.#queue.collect(jobs), this.#idleOutput)
    try {
      await this.#queue.restart(() => this.#target.restart())
    } catch (thrown) {
      const error = describe(thrown)
      return { ...report(), status: 'error', error, note: `R was not restarted. ${error.code}: ${error.message}` }
    }
    return { ...report(), status: 'done', error: undefined, note: 'R was restarted, and the workspace is empty.' }
  }

  /** For an operation that R can answer at a prompt too, or its checkpoint while it is busy. */
  look<Params, Value>(operation: Operation<Params, Value>, params: Params, { signal }: Caller): Promise<Value> {
    const ask = (session: Session) => session.ask(operation, params, { signal, timeout: LOOK_MS, stale: true })
    return this.withSession(ask, { mayBeBusy: true }).catch((error: unknown) => {
      if (describe(error).code !== 'R_BUSY') throw error
      throw this.#describeBusy() ?? error
    })
  }

  transcript(query: TranscriptQuery, { signal }: Caller): Promise<Transcript> {
    signal.throwIfAborted()
    return this.withSession((session) => session.transcript(query), { mayBeBusy: true })
  }

  undo(
    { steps, files, redo }: { steps?: number; files?: boolean; redo?: boolean },
    { signal }: Caller,
  ): Promise<UndoResult | RedoResult> {
    if (!redo)
      return this.withSession((session) => session.undo({ steps, files: files ?? true, signal }), { purpose: 'undo' })
    // Some clients fill in every default.
    if ((steps ?? 1) !== 1 || files === false)
      throw new ArfError(
        'INVALID_PARAMS',
        'A redo takes back the whole of the last undo, so it takes neither steps nor files',
      )
    return this.withSession((session) => session.redo({ signal }))
  }

  /** For a call that is no job. It is refused while there is one, unless `mayBeBusy`. */
  async withSession<Result>(
    ask: (session: Session) => Promise<Result>,
    { mayBeBusy, purpose }: { mayBeBusy?: boolean; purpose?: 'undo' } = {},
  ): Promise<Result> {
    const job = this.#queue.jobs.find(({ ending }) => !ending)
    if (job && !mayBeBusy) throw this.#describeBusy()
    try {
      return await ask(await this.#target.session(purpose))
    } catch (error) {
      const status = statusOf(error)
      // The job hears of R's death a little later, and until then its prompt would take the next code as the answer.
      if (job && (status === 'exited' || status === 'recovered')) job.prompt = undefined
      if (status === 'exited') this.#target.replace(isUndoableExit(error))
      throw error
    }
  }

  async untilResting(caller: Caller): Promise<void> {
    await this.#waitUntil(() => this.isResting, limits.longestTimeoutMs, caller)
  }

  async close(): Promise<void> {
    // A queued job that got its turn now would start another R.
    this.#queue.stop(this.#queue.jobs, 'cancellation')
    await this.#target.release()
  }

  #describeBusy(): ArfError | undefined {
    const job = this.#queue.jobs.find(({ ending }) => !ending)
    const advice = job?.prompt ? 'R is at a prompt. Answer it' : 'R is busy. Wait for it'
    return job && new ArfError('R_BUSY', `${advice} with r_eval, or use r_interrupt`)
  }

  #unattended(): Job[] {
    return this.#queue.jobs.filter((job) => !job.isAttended)
  }

  /** Asks the person about what the sandbox refused the code that the call will report on. Returns whether it has asked. */
  #askAbout(mine: Job[], { ask, signal }: Caller): boolean {
    if (!ask || signal.aborted) return false
    const refused = [...mine, ...this.#unattended()].flatMap((job) => job.refused.splice(0))
    return this.#permissions.raise(refused, ask)
  }

  /** Waits until the `awaited` jobs have ended, R needs an answer, the time is up or the call is cancelled. */
  async #attend(mine: Job[], limitMs: number, caller: Caller, awaited = mine): Promise<void> {
    for (const job of mine) job.isAttended = true
    const isOver = () =>
      awaited.every((job) => job.ending) || [...mine, ...this.#unattended()].some((job) => job.prompt)
    await this.#waitUntil(isOver, limitMs, caller)
  }

  async #waitUntil(isOver: () => boolean, limitMs: number, { signal, onProgress }: Caller): Promise<void> {
    const lastLine = () => this.#queue.jobs.find((job) => !job.ending)?.output.lastLine ?? ''
    await new Promise<void>((resolve) => {
      const end = () => {
        clearTimeout(limit)
        clearInterval(progress)
        this.#watchers.delete(watch)
        signal.removeEventListener('abort', end)
        resolve()
      }
      const watch = () => (signal.aborted || isOver()) && end()
      const limit = setTimeout(end, Math.max(limitMs, 0))
      const progress = onProgress && setInterval(() => onProgress(lastLine()), PROGRESS_MS)
      this.#watchers.add(watch)
      signal.addEventListener('abort', end)
      watch()
    })
  }

  /**
   * Marks the jobs in `mine` as no longer awaited, and reports on those jobs and on the earlier jobs that no call is
   * waiting for.
   */
  #report(mine: Job[], { signal }: Caller, own?: Job): Report {
    for (const job of mine) job.isAttended = false
    // Another call may be waiting behind one of these jobs, and now takes over watching that job.
    this.#notify()
    // The reply to a cancelled call is thrown away, so its output is kept for the next.
    signal.throwIfAborted()

    const { jobs } = this.#queue
    const last = jobs.findLastIndex((job) => mine.includes(job))
    const due = jobs.filter((job, index) => index <= last || job.status === 'dropped')
    const reported = this.#queue.collect(due)
    for (const job of reported) this.#abandonedCalls.delete(job)
    const report = reportOn(reported, this.#idleOutput, own)
    const permissions = this.#permissions.takeNews()
    if (permissions.length > 0) report.permissions = permissions
    if (report.status === 'running' && !this.#target.isOwn && report.parts.every(({ output }) => !output))
      return withNote(
        report,
        'It may be waiting for the person at the console to finish their line, or to approve it with y.',
      )
    if (report.status !== 'exited') return report
    // Only now that the model has been told may its next code go to another R.
    const next = this.#target.replace(reported.some((job) => isUndoableExit(job.ending?.error)))
    return withNote(report, next)
  }

  #notify(): void {
    for (const watch of this.#watchers) watch()
  }

  #spool(caller: Caller): Spool {
    return new Spool(this.#folder, caller.limits.outputChars)
  }
}
