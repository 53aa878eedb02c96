// The tools' side of branches: a desk for each, and the words for making, merging and hearing from one.
import type { Session } from '../api/session.js'
import type { MergeResult } from '../api/types.js'
import { ignoring } from '../debug.js'
import { ArfError } from '../protocol/errors.js'
import { showList, showName } from './changes.js'
import { type Caller, type Common, Desk } from './desk.js'
import type { Job, JobStatus, Order } from './job.js'
import { present } from './present.js'
import type { ToolReply } from './reply.js'
import { joinLines, type Report, withNote } from './report.js'
import type { Target } from './target.js'

const MOST_LISTED = 20

export class BranchDesks {
  readonly #main: Desk
  readonly #common: Common
  readonly #desks = new Map<string, Desk>()
  /** The status that the model has been told of, for each job that no reply has reported on in full. */
  readonly #announced = new WeakMap<Job, JobStatus>()

  constructor(main: Desk, common: Common) {
    this.#main = main
    this.#common = common
  }

  get all(): Desk[] {
    return [...this.#desks.values()]
  }

  get(name: string): Desk {
    const desk = this.#desks.get(name)
    if (desk) return desk
    const others = this.#desks.size > 0 ? `The branches are ${listNames([...this.#desks.keys()])}` : 'There are none'
    throw new ArfError('INVALID_PARAMS', `There is no branch ${showName(name)}. ${others}`)
  }

  /** Code makes the branch if there is none. Blank code only waits, so it doesn't. */
  async eval(name: string, order: Order, caller: Caller, waitMs: number | undefined): Promise<ToolReply> {
    const origin = this.#desks.has(name) || order.code.trim() === '' ? [] : await this.#open(name)
    const reply = await present(inBranch(await this.get(name).eval(order, caller, waitMs), name))
    return { ...reply, text: joinLines([...origin.map((sentence) => `[${sentence}]`), reply.text]) }
  }

  /** The reply starts with whatever the branch's code has put out that the model has not seen. */
  async merge(name: string, names: string[], caller: Caller): Promise<ToolReply> {
    const desk = this.get(name)
    if (names.length === 0) await desk.interrupt(caller)
    else if (desk.jobs.some((job) => !job.ending)) {
      const advice = 'Wait for it with r_eval, or use r_interrupt, giving either that branch'
      throw new ArfError('R_BUSY', `The branch ${showName(name)} is still running code. ${advice}`)
    }
    const { signal } = caller
    const merged =
      names.length > 0
        ? await this.#main.withSession((session) => session.merge(name, names, { signal }))
        : { conflicts: [], lost: [], ended: true }
    const unseen = desk.jobs.length > 0 ? await present(await desk.eval({ code: '' }, caller, 0)) : undefined
    if (merged.ended) await this.#close(name)
    const text = joinLines([unseen?.text ?? '', describeMerge(name, names, merged)])
    return { ...unseen, text, data: { status: 'done', merged: names, ...merged }, isError: false }
  }

  /** For a reply to a call that found nothing to do in the main R. */
  describeRunning(): string | undefined {
    const names = [...this.#desks].flatMap(([name, { jobs }]) => (jobs.some((job) => !job.ending) ? name : []))
    return names.length > 0 ? `Code is running in a branch, which a call has to name: ${listNames(names)}.` : undefined
  }

  /** Returns a sentence, once, on each job in a branch that has ended or reached a prompt while no call was waiting for it. */
  takeNews(): string[] {
    return [...this.#desks].flatMap(([name, { jobs }]) =>
      jobs.flatMap((job) => {
        const { status, ending, prompt, isAttended } = job
        const isNews = ending ? status !== 'dropped' : prompt?.isReported === false
        if (!isNews || isAttended || this.#announced.get(job) === status) return []
        this.#announced.set(job, status)
        const event = ending ? `has ended: ${status}` : 'is waiting at a prompt'
        return `In the branch ${showName(name)}, \`${job.name}\` ${event}. For its output, call r_eval with that branch and empty code.`
      }),
    )
  }

  /** Returns a sentence that names them, if there were any. */
  async closeAll(): Promise<string | undefined> {
    const names = [...this.#desks.keys()]
    await Promise.all(names.map((name) => this.#close(name)))
    return names.length > 0 ? `These branches have ended: ${listNames(names)}.` : undefined
  }

  /** Returns what the model should know of where the branch starts from. */
  async #open(name: string): Promise<string[]> {
    const running = this.#main.jobs.find((job) => !job.ending)
    const { session, made, stale, lost } = await this.#main.withSession((main) => main.openBranch(name), {
      mayBeBusy: true,
    })
    // Two calls can ask for one branch at once.
    if (!this.#desks.has(name)) this.#desks.set(name, new Desk(this.#targetFor(name, session), this.#common))
    if (!made) return []
    const code = running ? `\`${running.name}\`, which it is still running` : 'the code that it is running'
    const moment = stale ? ` as that was before ${code}` : ''
    return [
      `Made the branch ${showName(name)} from the main R${moment}.`,
      ...lost.map((thing) => `Lost in the branch: ${thing}`),
    ]
  }

  #targetFor(name: string, session: Session): Target {
    return {
      isOwn: true,
      session: () => Promise.resolve(session),
      replace: () => {
        void this.#close(name).catch(ignoring('closing a branch whose R has exited'))
        return 'That ended the branch. More code for it would make it again from the main R.'
      },
      restart: () => session.restart(),
      release: () => session.close(),
    }
  }

  async #close(name: string): Promise<void> {
    const desk = this.#desks.get(name)
    this.#desks.delete(name)
    await desk?.close()
  }
}

/** The advice in a report names tools, which must be given the branch too. */
function inBranch(report: Report, name: string): Report {
  const isUnfinished = report.status === 'running' || report.status === 'prompt'
  return isUnfinished ? withNote(report, `Give those calls the branch ${showName(name)}.`) : report
}

function describeMerge(name: string, names: string[], { conflicts, lost, ended }: MergeResult): string {
  const branch = `the branch ${showName(name)}`
  if (names.length === 0)
    return `Ended ${branch}, and merged nothing. Any files that its code changed stay as they are.`
  return [
    `Merged ${listNames(names)} from ${branch}${ended ? ', which has ended' : ''}.`,
    conflicts.length > 0 &&
      `The main R had changed these since the branch was made, and they are overwritten: ${listNames(conflicts)}. r_undo brings them back.`,
    lost.length > 0 &&
      `These hold an external pointer or a connection, so their copies may not work: ${listNames(lost)}. The branch is left open, since they work there.`,
  ]
    .filter(Boolean)
    .join('\n')
}

function listNames(names: string[]): string {
  return showList(names.map(showName), MOST_LISTED)
}
