import { basename, dirname, extname, join, relative, resolve, sep } from 'node:path'

import { stringField, strings } from '../../data/r-object.js'
import { ignoring } from '../../debug.js'
import { ArfError } from '../../protocol/errors.js'
import type { Release } from '../../ref-count.js'
import { isWithin, realPath } from '../../sandbox/paths.js'
import type { RLaunch } from '../../worker/launch.js'
import type { TempFolder } from '../../worker/temp-folder.js'
import { Worker } from '../../worker/worker.js'
import { type Checkpoint, makeCheckpoint } from '../checkpoints/checkpoint.js'
import type { Timeline } from '../checkpoints/timeline.js'
import type { Entry } from '../lineage/entry.js'
import { IdleText } from '../output/idle-text.js'
import { type Draft, Drafter, SEED } from './drafting.js'
import { type Call, callsOn, isTrue, texts, textsIn } from './helper-calls.js'
import type { Targets } from './proving.js'
import type { ScriptWish } from './script.js'

/** The clock that stamps files is coarser than the one that dates a step. */
const CLOCK_SLACK_MS = 2000

/** The session at the moment when a script was asked for. It is read from a fork, so that the session can go on. */
export class Snapshot {
  readonly launch: RLaunch
  readonly rVersion: string | null
  readonly project: string
  readonly exchange: string
  readonly since: number
  readonly isWhole: boolean
  /** These are known once it has been read. */
  draft: Draft = { statements: [], withMergedData: [], gaps: [] }
  targets: Targets = { variables: [], files: [] }
  variables: string[] = []
  packages: string[] = []
  versions = new Map<string, string>()
  path: string | undefined
  readonly #wish: ScriptWish
  readonly #entries: Entry[]
  readonly #timeline: Timeline
  readonly #fork: Checkpoint | undefined
  readonly #folder: TempFolder
  readonly #releaseFolder: Release
  readonly #essences = new Map<string, string>()
  #signal: AbortSignal | undefined

  /** Call while the request has the worker. An R that can't be forked is read at once. */
  static async take(timeline: Timeline, wish: ScriptWish): Promise<Snapshot> {
    // A copy of a console's R would take the person's terminal.
    const forking = timeline.worker.launch.mode ? undefined : makeCheckpoint(timeline, async () => false)
    const fork = await forking?.catch((error: ArfError) =>
      error.code === 'NO_CHECKPOINT' ? undefined : Promise.reject(error),
    )
    const snapshot = new Snapshot(timeline, fork, wish)
    try {
      if (!fork) await snapshot.#read(callsOn(timeline.worker))
      return snapshot
    } catch (error) {
      await snapshot.release()
      throw error
    }
  }

  private constructor(timeline: Timeline, fork: Checkpoint | undefined, wish: ScriptWish) {
    const { launch, r, folder } = timeline.worker
    this.#entries = timeline.lineage.entries
    const first = this.#entries.find((entry) => 'at' in entry)
    this.launch = launch
    this.rVersion = r?.version ?? null
    // A person often starts the console first, and then goes to the project.
    this.project = realPath((launch.mode && first?.folder) || launch.cwd)
    this.since = (first?.at ?? Date.now()) - CLOCK_SLACK_MS
    this.isWhole = wish.name === undefined
    this.#wish = wish
    this.#timeline = timeline
    this.#fork = fork
    this.#folder = folder.branch()
    this.#releaseFolder = this.#folder.retain()
    // The last part is not resolved, since R could put a link in its place.
    this.exchange = join(realPath(dirname(this.#folder.path)), basename(this.#folder.path))
  }

  /** From here on, the signal stops whatever is asked of the snapshot. */
  async open(signal: AbortSignal): Promise<void> {
    this.#signal = signal
    if (this.#fork) await this.#inCopy(this.#fork, (call) => this.#read(call))
  }

  /** Resolves with a path for each variable. */
  async saveEssences(names: string[]): Promise<string[]> {
    if (this.#fork && names.some((name) => !this.#essences.has(name)))
      await this.#inCopy(this.#fork, (call) => this.#saveEssences(call, names))
    return names.map((name) => this.#essences.get(name) ?? '')
  }

  /** Lends an empty R that has the session's bounds, so that its sandbox has the last word on each path. No undo sees its writing. */
  async look<Value>(use: (call: Call) => Promise<Value>): Promise<Value> {
    const launch = { ...this.launch, mode: undefined, args: ['--vanilla'] }
    const listener = Object.assign(new IdleText({}), { onHistory: async () => '' })
    const worker = new Worker({ launch, folder: this.#folder.branch() }, listener, () => {})
    try {
      return await this.#unlessStopped(worker, (call) => worker.ready.then(() => use(call)))
    } finally {
      worker.kill()
      await worker.exited
    }
  }

  async release(): Promise<void> {
    await this.#fork?.release().catch(ignoring("releasing a script's checkpoint"))
    await this.#releaseFolder()
  }

  #inCopy(fork: Checkpoint, use: (call: Call) => Promise<void>): Promise<void> {
    return this.#timeline
      .withCopy(fork, (copy) => this.#unlessStopped(copy, use))
      .catch((error: ArfError) => {
        // It is only the copy that has died.
        throw error.code === 'R_EXITED'
          ? new ArfError('INTERNAL_ERROR', `The workspace could not be read: ${error.message}`, undefined, 'kept')
          : error
      })
  }

  async #unlessStopped<Value>(worker: Worker, use: (call: Call) => Promise<Value>): Promise<Value> {
    const kill = () => worker.kill()
    this.#signal?.throwIfAborted()
    this.#signal?.addEventListener('abort', kill)
    return use(callsOn(worker)).finally(() => this.#signal?.removeEventListener('abort', kill))
  }

  async #read(call: Call): Promise<void> {
    const { name, path } = this.#wish
    const { project, exchange } = this
    const survey = await call('survey_workspace', { name, path })
    const versions = textsIn(survey, 'versions')
    this.variables = textsIn(survey, 'variables').filter((each) => each !== SEED)
    this.packages = textsIn(survey, 'packages')
    this.versions = new Map(textsIn(survey, 'loaded').map((each, at) => [each, versions[at] ?? '']))
    const locate = (field: string) => resolve(stringField(survey, 'folder'), stringField(survey, field))
    this.path = path && locate('path')
    if (isTrue(survey, 'is_path_taken'))
      throw refusal(
        `${JSON.stringify(path)} exists already, and a script replaces no file. Choose another path, or remove it`,
      )
    if (name === undefined) this.targets.variables = this.variables.filter((each) => !each.startsWith('.__'))
    else if (this.variables.includes(name))
      this.targets = { variables: strings(await call('add_referred_variables', { name })), files: [], subject: name }
    else if (!isTrue(survey, 'is_file')) throw refusal(`There is no variable or file ${JSON.stringify(name)}`)
    else if (isWithin(locate('name'), project))
      this.targets.files = [relative(project, locate('name')).replaceAll(sep, '/')]
    else throw refusal(`The file ${JSON.stringify(name)} is not in the project, ${project}`)

    const given = this.path ?? 'script'
    const home = isWithin(given, project) ? given : join(project, basename(given))
    const dataFolder = relative(project, `${home.slice(0, home.length - extname(home).length)}-data`).replaceAll(
      sep,
      '/',
    )
    this.draft = await new Drafter({ call, project, exchange, dataFolder, variables: this.variables }).draft(
      this.#entries,
    )
    if (this.#wish.check !== false) await this.#saveEssences(call, this.#fork ? this.targets.variables : this.variables)
  }

  async #saveEssences(call: Call, wanted: string[]): Promise<void> {
    const names = wanted.filter((name) => !this.#essences.has(name))
    for (const name of names) this.#essences.set(name, join(this.exchange, `${this.#essences.size}.essence`))
    await call('save_essences', {
      names: texts(names),
      paths: texts(names.map((name) => this.#essences.get(name) ?? '')),
    })
  }
}

function refusal(message: string): ArfError {
  return new ArfError('INVALID_PARAMS', message, undefined, 'kept')
}
