import type { Session } from '../api/session.js'
import { createLog } from '../debug.js'
import { type DropCause, Job, type Order, type Stop } from './job.js'
import type { Spool } from './spool.js'

const log = createLog('tools')

/**
 * The jobs whose end hasn't been reported, oldest first. They run one at a time.
 *
 * Code is written on the assumption that the code before it worked. So a failure drops all the code that the client
 * sent without knowing of it: that which is queued, and that which arrives before a reply has told of the failure.
 * Whether code runs then doesn't depend on whether it came just before the failure or just after.
 */
export class JobQueue {
  readonly #jobs = new Set<Job>()
  readonly #session: () => Promise<Session>
  readonly #onChange: () => void
  #restarts = 0

  constructor(session: () => Promise<Session>, onChange: () => void) {
    this.#session = session
    this.#onChange = onChange
  }

  get jobs(): Job[] {
    return [...this.#jobs]
  }

  submit(order: Order, output: Spool): Job {
    const job = new Job(order, output, () => this.#advance())
    this.#jobs.add(job)
    this.#advance()
    return job
  }

  /** Stops the given jobs, and drops all that are queued behind the first of them. */
  stop(jobs: Job[], by: Stop): void {
    const all = this.jobs
    if (jobs[0]) drop(all.slice(all.indexOf(jobs[0])), by)
    for (const job of jobs) job.stop(by)
    this.#advance()
  }

  /** Drops the code that was meant for the old R, and holds back later code until `replaceR` has succeeded. */
  async restart(replaceR: () => Promise<unknown>): Promise<void> {
    const { jobs } = this
    log('restarting R, with %d jobs unreported', jobs.length)
    const earlierStops = jobs.map(({ stoppedBy }) => stoppedBy)
    drop(jobs, 'restart')
    for (const job of jobs) job.stoppedBy = 'restart'
    this.#restarts++
    this.#advance()
    try {
      await replaceR()
      await Promise.all(jobs.map(({ done }) => done))
    } catch (error) {
      // A console refuses a restart, and its running code then goes on.
      jobs.forEach((job, index) => (job.stoppedBy = earlierStops[index]))
      drop(this.jobs, 'error')
      throw error
    } finally {
      this.#restarts--
      this.#advance()
    }
  }

  /** Returns the jobs that no other call will report, and forgets those that have ended. */
  collect(candidates: Job[]): Job[] {
    const jobs = candidates.filter((job) => !job.isAttended && this.#jobs.has(job))
    for (const job of jobs) if (job.ending) this.#jobs.delete(job)
    return jobs
  }

  #advance(): void {
    let obstacle: DropCause | undefined
    for (const job of this.#jobs) {
      if (obstacle) job.drop(obstacle)
      obstacle ??= job.obstacle
    }
    const next = this.jobs.find((job) => !job.ending)
    if (next?.status === 'queued' && this.#restarts === 0) void next.run(this.#session())
    this.#onChange()
  }
}

function drop(jobs: Job[], cause: DropCause): void {
  for (const job of jobs) job.drop(cause)
}
