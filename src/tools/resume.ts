// What a model is told of the workspaces that earlier sessions have kept, and of bringing one back.
import type { Session } from '../api/session.js'
import type { Widget } from '../api/types.js'
import { ignoring } from '../debug.js'
import { ArfError } from '../protocol/errors.js'
import { realPath } from '../sandbox/paths.js'
import { resume, type Resumed } from '../workspace/keep/resume.js'
import { KeptStore, type KeptWorkspace } from '../workspace/keep/store.js'
import { showList, showName } from './changes.js'
import { nameOf } from './job.js'
import type { ToolReply } from './reply.js'

const MOST = { workspaces: 4, steps: 5, names: 30 }
const NOT_KEEPING = 'This session keeps no workspaces, since history is turned off'

/** The kept workspaces of the project that R is working in. */
export class KeptWork {
  /** The folders that this process's own Rs are kept in. */
  readonly #own = new Set<string>()
  #project: { folder: string; store: KeptStore; isConfined: boolean; offer: Promise<string | undefined> } | undefined
  #news: string[] = []

  /** A sentence or two on what can be resumed, as it was when R came to the project. */
  async describe(): Promise<string | undefined> {
    return this.#project?.offer
  }

  /** Call before an R starts in the folder. Without a folder, nothing is kept. */
  async enter(folder: string | undefined, isConfined: boolean): Promise<void> {
    if (folder === this.#project?.folder) return
    this.#news = []
    this.#project = undefined
    if (folder === undefined) return
    const store = new KeptStore(realPath(folder))
    const listing = store.list().then((all) => describeOffer(all, isConfined))
    const project = (this.#project = { folder, store, isConfined, offer: listing.catch(ignoring('listing the store')) })
    const offer = await project.offer
    if (offer && this.#project === project) this.#news.push(offer)
    store.tidy().catch(ignoring('tidying the store'))
  }

  keep(session: Session): void {
    const warn = (message: string) => this.#news.push(`${message}. Tell the user.`)
    if (this.#project) session.ownWorkspace?.keepIn(this.#project.store.newPlace(warn, this.#own))
  }

  /** Many clients drop a server's instructions, so the first reply has the offer too. */
  takeNews(): string[] {
    return this.#news.splice(0)
  }

  async resume(session: Session, name: string | undefined, signal: AbortSignal): Promise<ToolReply> {
    if (!this.#project) throw new ArfError('NO_CHECKPOINT', NOT_KEEPING)
    const { store, isConfined, offer } = this.#project
    const stale = await offer
    this.#news = this.#news.filter((news) => news !== stale)
    const all = (await store.list()).filter(({ folder }) => !this.#own.has(folder))
    const chosen = name === undefined ? rank(all, isConfined)[0] : all.find((kept) => kept.name === name)
    if (!chosen) {
      const others = all.length > 0 ? ` with the id ${showName(name ?? '')}, only ${listKept(all, isConfined)}` : ''
      throw new ArfError('NO_CHECKPOINT', `This project has no kept workspace${others}`)
    }
    const onWhole = (id: string) => session.ownWorkspace?.keeper?.noteResumed(id)
    const resumed = await session.ask(resume, { path: chosen.path, signal, onWhole }, { signal })
    const others = all.filter((kept) => kept !== chosen)
    return presentResumed(resumed, others.length > 0 ? listKept(rank(others, isConfined), isConfined) : undefined)
  }

  /** R's own file goes with its temp folder, so the reply names a copy that lasts. */
  async keepPages(reply: ToolReply): Promise<ToolReply> {
    const store = this.#project?.store
    if (!store || !reply.widgets?.length) return reply
    const keep = (widget: Widget) =>
      store.keepPage(widget).then(
        (path) => `[For the user, a copy of that ${showName(widget.name)} page outlasts this session: ${path}]`,
        ({ message }: Error) => `[That ${showName(widget.name)} page will go when R does: ${message}]`,
      )
    const lines = [reply.text]
    for (const widget of reply.widgets) lines.push(await keep(widget))
    return { ...reply, text: lines.join('\n') }
  }
}

/** The first is the one that r_resume takes by default: the latest that this R may have, and whose session has ended. */
function rank(all: KeptWorkspace[], isConfined: boolean): KeptWorkspace[] {
  const weigh = (kept: KeptWorkspace) => (isBarred(kept, isConfined) ? 2 : kept.isInUse ? 1 : 0)
  return all.toSorted((one, other) => weigh(one) - weigh(other))
}

function isBarred({ summary }: KeptWorkspace, isConfined: boolean): boolean {
  return summary.isConfined && !isConfined
}

function describeOffer(all: KeptWorkspace[], isConfined: boolean): string | undefined {
  const [first, ...others] = rank(all, isConfined)
  if (!first) return undefined
  const kept = `Another session in this project kept its workspace ${describeKept(first, isConfined)}.`
  if (isBarred(first, isConfined)) return kept
  const more = others.length > 0 ? ` With an id, it brings back another: ${listKept(others, isConfined)}.` : ''
  return `${kept} This R doesn't have it. To continue that work, call r_resume.${more}`
}

function listKept(all: KeptWorkspace[], isConfined: boolean): string {
  const shown = all.slice(0, MOST.workspaces).map((kept) => `${kept.name} (${describeKept(kept, isConfined)})`)
  return showList(shown, MOST.workspaces, all.length)
}

function describeKept(kept: KeptWorkspace, isConfined: boolean): string {
  const { keptAt, names, count } = kept.summary
  const about = `${describeAge(keptAt)}, with ${showList(names.map(showName), undefined, count)}`
  if (isBarred(kept, isConfined)) return `${about}; it was made in the sandbox, so an R with none can't resume it`
  return kept.isInUse ? `${about}; that session is still running` : about
}

function describeAge(time: number): string {
  const minutes = Math.floor((Date.now() - time) / 60_000)
  if (minutes < 2) return 'a moment ago'
  if (minutes < 120) return `${minutes} minutes ago`
  return minutes < 48 * 60 ? `${Math.round(minutes / 60)} hours ago` : `${Math.round(minutes / 60 / 24)} days ago`
}

function presentResumed({ summary, lineage, lost, renamed }: Resumed, others: string | undefined): ToolReply {
  const { keptAt, names, count } = summary
  const steps = lineage.entries.filter((entry) => entry.kind === 'code')
  const last = steps
    .slice(-MOST.steps)
    .map(({ code, stop }) => `\`${nameOf(code)}\`${stop ? ' (it did not finish)' : ''}`)
  const lines = [
    `Resumed the workspace from ${describeAge(keptAt)}, with ${showList(names.map(showName), MOST.names, count)}.`,
    ...renamed
      .slice(0, MOST.names)
      .map(([kept, now]) => `This session's own ${showName(kept)} stays, so the kept one is now ${showName(now)}.`),
    renamed.length > MOST.names && `${renamed.length - MOST.names} more have _kept after their names.`,
    ...lost.map((thing) => `Lost: ${thing}`),
    last.length > 0 && (steps.length > last.length ? `The last of its ${steps.length} steps:` : 'Its steps:'),
    ...last,
    others && `Also kept: ${others}.`,
  ]
  const data = { status: 'done', keptAt: new Date(keptAt).toISOString(), names, count, renamed, lost }
  return { text: lines.filter(Boolean).join('\n'), data }
}
