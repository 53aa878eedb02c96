import { join, posix, relative } from 'node:path'

import { stringField } from '../../data/r-object.js'
import { ArfError } from '../../protocol/errors.js'
import { isWithin } from '../../sandbox/paths.js'
import type { Refusal } from '../../sandbox/refusals.js'
import { Sandbox } from '../../sandbox/sandbox.js'
import type { RLaunch } from '../../worker/launch.js'
import { evaluate } from '../operations/evaluate.js'
import { run } from '../operations/run.js'
import type { RequestOptions } from '../request-options.js'
import type { Request } from '../request.js'
import { Workspace } from '../workspace.js'
import { type Call, callsOn, texts, textsIn } from './helper-calls.js'
import type { Statement } from './statement.js'

/** The system's folders, and hidden ones, in which programs keep their settings and caches. */
const OF_THE_SYSTEM = /^\/(dev|proc|sys|usr|etc|s?bin|lib\w*|var\/cache)\/|\/\./

/** What every R of one check starts from. */
export interface Site {
  /** The session's own launch. */
  launch: RLaunch
  rVersion: string | null
  project: string
  /** The folder through which the session's values reach the check. */
  exchange: string
  /** When the session's first step began, in milliseconds. */
  since: number
  /** The files that code has to open for writing, though the session never changed them, as with a database. */
  copied: Set<string>
  isConfined: boolean
  signal: AbortSignal
}

/** What some code did. A path is from the project if it is in there, and otherwise absolute. */
export interface Outcome {
  error: string | undefined
  /** It printed or drew something. */
  hasShown: boolean
  opened: string[]
  changed: string[]
  /** The folders that it made, or would have made. */
  folders: string[]
  /** The project's files that it could not open for writing. */
  denied: string[]
  /** The files that it opened before it had changed them, apart from software. */
  inputs: string[]
  /** What the sandbox kept it from, in words. */
  refused: string[]
  /** The files outside the project that it tried to change, apart from programs' caches and settings. */
  blocked: string[]
}

/** An R that has only just started, in a stand-in for the project. */
export class FreshR {
  readonly call: Call = (helper, fields) => this.#workspace.withWorker(({ worker }) => callsOn(worker)(helper, fields))
  readonly #workspace: Workspace
  readonly #site: Site
  readonly #uses: Refusal[]
  #folders = { standIn: '', temp: '', software: [''] }

  /** The stand-in lacks the files `omitted`, and has the data that the statements read. Throws `STARTUP_FAILED` if R doesn't start. */
  static async use<Value>(
    site: Site,
    { omitted, statements }: { omitted: Iterable<string>; statements: Statement[] },
    work: (r: FreshR) => Promise<Value>,
  ): Promise<Value> {
    const { launch, rVersion, exchange, signal } = site
    const uses: Refusal[] = []
    const session = launch.sandbox ?? { rHome: launch.home, rVersion, env: launch.env, cwd: launch.cwd }
    const sandbox = site.isConfined
      ? await Sandbox.openForReplay(session, exchange, (use) => uses.push(use))
      : undefined
    const workspace = new Workspace({ launch: { ...launch, mode: undefined, keepChildren: false, sandbox } })
    const close = () => workspace.close('The check has ended')
    signal.addEventListener('abort', close)
    try {
      signal.throwIfAborted()
      await workspace.ready
      const r = new FreshR(workspace, site, uses)
      await r.#enterStandIn(omitted, statements)
      return await work(r)
    } finally {
      signal.removeEventListener('abort', close)
      await close()
      signal.throwIfAborted()
    }
  }

  private constructor(workspace: Workspace, site: Site, uses: Refusal[]) {
    this.#workspace = workspace
    this.#site = site
    this.#uses = uses
  }

  get hasExited(): boolean {
    return this.#workspace.activity === 'stopping'
  }

  /** Runs code as at the prompt. */
  evaluate(code: string): Promise<Outcome> {
    return this.#watch((options) => this.#workspace.run(evaluate, { code: this.#redirect(code) }, options))
  }

  /** Runs code as Rscript would. */
  runScript(code: string): Promise<Outcome> {
    const script = { code: this.#redirect(code), path: 'script.R' }
    return this.#watch((options) => this.#workspace.run(run, script, options))
  }

  async #enterStandIn(omitted: Iterable<string>, statements: Statement[]): Promise<void> {
    const { project, since, copied, isConfined } = this.#site
    const data = statements.flatMap((statement) => statement.data ?? [])
    const entered = await this.call('enter_stand_in', {
      project,
      since: since / 1000,
      is_confined: isConfined,
      copied: texts(copied),
      omitted: texts(omitted),
      linked: texts(data.map(({ shown }) => shown)),
      targets: texts(data.map(({ source }) => source)),
    })
    const [standIn, temp] = [stringField(entered, 'folder'), stringField(entered, 'temp')]
    this.#folders = { standIn, temp, software: textsIn(entered, 'software') }
  }

  /** Code that names the project by its absolute path has to reach the stand-in too. */
  #redirect(code: string): string {
    const project = this.#site.project.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')
    return code.replace(new RegExp(`(?<=["'])${project}(?=["'/])`, 'g'), () => this.#folders.standIn)
  }

  async #watch(start: (options: RequestOptions) => Request<unknown>): Promise<Outcome> {
    let hasShown = false
    const onShown = () => void (hasShown = true)
    this.#uses.length = 0
    const { result } = start({
      details: {},
      keepsOutput: false,
      isStreamed: true,
      onPlot: onShown,
      onText: (stream) => (stream === 'stderr' ? undefined : onShown()),
    })
    const error = await result.then(
      ({ details }) => details.error ?? undefined,
      (thrown: unknown) => (thrown instanceof ArfError ? thrown.message : Promise.reject(thrown)),
    )
    this.#site.signal.throwIfAborted()
    if (!this.hasExited) await this.#workspace.withWorker(async ({ worker }) => worker.family.catchUpOnLimits())
    return { error: error?.replaceAll(this.#folders.standIn, this.#site.project), hasShown, ...this.#sortUses() }
  }

  #sortUses(): Omit<Outcome, 'error' | 'hasShown'> {
    const { project } = this.#site
    const [opened, changed, inputs] = [new Set<string>(), new Set<string>(), new Set<string>()]
    const [folders, denied, refused] = [new Set<string>(), new Set<string>(), new Set<string>()]
    const blocked = new Set<string>()
    for (const { kind, subject, action } of this.#uses) {
      if (kind === 'Connect') refused.add(`reach ${subject}`)
      if (kind === 'Write' || kind === 'Protected') refused.add(`change ${subject}`)
      if (kind === 'Write' && isWithin(subject, project)) denied.add(relative(project, subject))
      else if ((kind === 'Write' || kind === 'Protected') && (action === 'Remove' || !OF_THE_SYSTEM.test(subject)))
        blocked.add(subject)
      const path = kind === 'Opened' || kind === 'Changed' ? this.#nameFile(subject) : undefined
      if (path === undefined) continue
      // A file that is moved takes its content along.
      if (kind === 'Opened' || action === 'Remove') opened.add(path)
      if (kind === 'Changed') (action === 'MakeFolder' ? folders : changed).add(path)
      else if (!changed.has(path) && !isWithin(path, this.#folders.temp)) inputs.add(path)
    }
    return {
      opened: [...opened],
      changed: [...changed],
      folders: [...folders],
      denied: [...denied],
      inputs: [...inputs],
      refused: [...refused],
      blocked: [...blocked],
    }
  }

  /** Gives no name to a file that is no part of the analysis: software, a cache, or one of arf's own. */
  #nameFile(path: string): string | undefined {
    const { standIn, temp, software } = this.#folders
    const { project, exchange } = this.#site
    if (isWithin(path, standIn)) return relative(standIn, path) || '.'
    if (isWithin(path, temp)) return path === temp || path.startsWith(join(temp, 'arf-')) ? undefined : path
    if (software.some((folder) => isWithin(path, folder) && !isWithin(project, folder))) return undefined
    if (isWithin(path, project)) return relative(project, path) || '.'
    const isOwn = isWithin(path, exchange) || isWithin(path, posix.dirname(temp))
    return isOwn || OF_THE_SYSTEM.test(path) ? undefined : path
  }
}
