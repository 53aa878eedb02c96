import { randomBytes } from 'node:crypto'
import { homedir } from 'node:os'
import { delimiter, dirname, join, resolve } from 'node:path'

import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { SandboxStatus } from '../protocol/results.js'
import { RefCount } from '../ref-count.js'
import type { VariableChanges } from '../protocol/variable-changes.js'
import { makeStore, prepareEnvironment, REPLACED } from './environment.js'
import {
  addWritable,
  canRead,
  DEVICES,
  type FileRules,
  findFileRules,
  type SandboxFolders,
  STORE_PREFIX,
} from './file-rules.js'
import { type Host, PACKAGE_HOSTS, readAllowedHosts } from './hosts.js'
import { isNeededVariable, isolateVariables } from './isolation.js'
import { mayOfferHost, mayOfferRead, mayOfferWrite } from './offers.js'
import { allowsPackageHosts, type SandboxOptions } from './options.js'
import { expandHome, isWithin, linksOn, realPath } from './paths.js'
import { openProxyPort, type ProxyPort } from './proxy-port.js'
import { nameOutputFolder } from './output-folder.js'
import { Questions } from './questions.js'
import { type Allowance, type Bounds, cannotConfine, explain, type Explanation, type Refusal } from './refusals.js'
import { RENV_VARIABLE } from './renv.js'
import {
  applySettings,
  findSecrets,
  readRenviron,
  readSiteRenviron,
  type RenvironSetting,
  standInsFor,
} from './variables.js'

const PROXY_VARIABLE = /^(https?|ftp|all|no)_proxy$/i
/** The worker's own files in R's temp folder, such as plots, start with this. An undo leaves them, since replies name them. */
const OWN_TEMP_PREFIX = 'arf-'

/** The R that is to be confined. */
export interface SandboxTarget {
  rHome: string
  rVersion: string | null
  env: NodeJS.ProcessEnv
  /** The variables that were set for this R in particular. An isolated R gets them, unless they are secrets. */
  chosenVariables?: string[]
  cwd?: string
  /** The path of its history. */
  history?: string
  /** The image that it starts from. */
  restore?: string
  /** The folder in which the owner keeps R's long output, for R to read. It need not exist yet. By default it has a new name. */
  outputFolder?: string
  /** The config, and any other file that the owner reads or writes. */
  ownersFiles?: (string | undefined)[]
  /** Advice then names the API's options, and not the command's flags. */
  isFromApi?: boolean
  /** For an owner that asks the person itself, and keeps their answers from one sandbox to the next. */
  questions?: Questions
  pool?: { role: 'template' } | ({ role: 'session' } & PoolSession)
  /** R only checks a script, and writes nowhere but in its temp folders. Without `hasStore`, the project's store is not its own. */
  replay?: { hasStore: boolean; onUse(use: Refusal): void }
}

/** What a pool's session has in place of its template's. */
export interface PoolSession {
  /** A working folder of its own, if it has one. It then reads as an isolated R does, since its siblings' can be anywhere. */
  cwd: string | undefined
  /** Holds its library and its cache, which must not reach another session. */
  store: string
  /** The template's own folders that it may read. */
  inherited: string[]
  /** The libraries that the template says it uses. */
  libraries: string[]
  /** Called when the sandbox closes. */
  release(): Promise<void>
}

export interface PolicyHolder {
  /** Resolves with false if the guard can't take the sandbox's new policy. */
  refreshPolicy(): Promise<boolean | undefined>
}

export interface RefusalListener {
  readonly pid: number | undefined
  onRefusal(explanation: Explanation): void
}

/** The bounds of a workspace, of each R that it has in turn, and of its forks. They are settled before any R starts, and only a person's answer widens them. */
export class Sandbox {
  readonly refCount = new RefCount(async () => {
    this.#proxy?.close()
    await this.#session?.release()
  })
  readonly outputFolder: string
  /** The guard finds this out as it starts R. */
  notEnforced: string[] = []
  readonly listeners = new Set<RefusalListener>()
  readonly guards = new Set<PolicyHolder>()
  /** The variables that a person has allowed, in that order. An R that was running then has to be given them. */
  readonly allowedVariables = new Map<string, string>()
  readonly #questions: Questions
  readonly #target: SandboxTarget
  readonly #session: PoolSession | undefined
  readonly #readsOnlyListed: boolean
  readonly #place: SandboxFolders
  readonly #options: Required<SandboxOptions>
  readonly #hosts: Host[] | undefined
  readonly #packageHosts: string[]
  readonly #home: string
  readonly #rules: FileRules
  readonly #bounds: Bounds
  /** The variables that an unconfined R would have, without those of a project's `.Renviron`. */
  readonly #usersEnv: NodeJS.ProcessEnv
  /** The same with the settings of R's own `etc/Renviron`, in which a company may name its proxy too. */
  readonly #proxyEnv: NodeJS.ProcessEnv
  readonly #variables: RenvironSetting[]
  readonly #settings: RenvironSetting[]
  readonly #siteSettings: RenvironSetting[] | undefined
  #withheld: string[]
  /** The variables that the sandbox set or changed for R. */
  #ownVariables: string[] = []
  readonly #standIns: Record<string, string>
  /** The folder that lasts from one session in this project to the next, if it could be made. */
  readonly #store: string | undefined
  #proxy: ProxyPort | undefined

  static async open(options: Required<SandboxOptions>, target: SandboxTarget): Promise<Sandbox> {
    if (process.platform === 'win32')
      throw new ArfError('STARTUP_FAILED', cannotConfine('Windows has no sandbox', target))
    const sandbox = new Sandbox(options, target)
    const onRefusal = (host: string) => sandbox.tell({ kind: 'Connect', subject: host })
    const onFailure = (sentence: string) => sandbox.tell({ kind: 'Unreachable', subject: sentence })
    const [allowed, packageHosts] = [sandbox.#hosts, sandbox.#packageHosts]
    if (allowed)
      sandbox.#proxy = await openProxyPort({ allowed, packageHosts, env: sandbox.#proxyEnv, onRefusal, onFailure })
    return sandbox
  }

  private constructor(options: Required<SandboxOptions>, target: SandboxTarget) {
    const { env, rHome, history, restore, outputFolder = nameOutputFolder(), ownersFiles = [] } = target
    const [cwd, home] = [realPath(resolve(target.cwd ?? '.')), resolve(env.HOME || homedir())]
    this.#options = options
    this.#target = target
    this.#session = target.pool?.role === 'session' ? target.pool : undefined
    this.#readsOnlyListed = options.isolate || this.#session?.cwd !== undefined
    this.#hosts = readAllowedHosts(options.net || [])
    this.#packageHosts = allowsPackageHosts(options) ? PACKAGE_HOSTS : []
    this.#home = home

    const { path: renviron, settings, isTrusted } = readRenviron(env, cwd, home)
    const variables = Object.entries(env).flatMap(([name, value]) => (value === undefined ? [] : [{ name, value }]))
    const site = readSiteRenviron(env, rHome, cwd, home)
    const inFiles = [...site.settings, ...settings]
    const secrets = findSecrets([...variables, ...inFiles])
    const isSecret = (setting: RenvironSetting) => secrets.has(setting)
    const isReplaced = ({ name }: RenvironSetting) => this.#isReplaced(name)
    const isOwn = (setting: RenvironSetting) =>
      target.chosenVariables?.includes(setting.name) || (!isTrusted && settings.includes(setting))
    const isNeedless = (setting: RenvironSetting) =>
      options.isolate && !isNeededVariable(setting.name) && !isOwn(setting) && !site.settings.includes(setting)
    const isWithheld = (setting: RenvironSetting) =>
      (isSecret(setting) || isNeedless(setting)) && !options.env.includes(setting.name)
    const isKept = (setting: RenvironSetting) => !isReplaced(setting) && !isWithheld(setting)
    const movesRenv = ({ name }: RenvironSetting) => RENV_VARIABLE.test(name)
    const siteEnv = applySettings(env, [...site.defaults.filter(movesRenv), ...site.settings])
    const projectEnv = applySettings(siteEnv, settings)
    this.#usersEnv = isTrusted ? projectEnv : siteEnv
    this.#proxyEnv = applySettings(env, [...site.defaults, ...(isTrusted ? inFiles : site.settings)])
    // R gets the settings in a file that other sessions can read, so an allowed secret goes in its environment instead.
    const allowedSecrets = inFiles.filter((setting) => isKept(setting) && isSecret(setting))
    this.#variables = [
      ...variables.filter(isKept),
      ...allowedSecrets.map(({ name }) => ({ name, value: projectEnv[name] ?? '' })),
    ]
    const withheld = [...variables, ...inFiles].filter((setting) => !isReplaced(setting) && isWithheld(setting))
    this.#withheld = [...new Set(withheld.map(({ name }) => name))].sort()
    this.#standIns = standInsFor(this.#withheld)
    const isCopied = (setting: RenvironSetting) =>
      isKept(setting) && !isSecret(setting) && !Object.hasOwn(this.#standIns, setting.name)
    this.#settings = settings.filter(isCopied)
    // A later file can't unset a variable, and the site's `R_LIBS` would leave out the sandbox's library.
    const isSiteUsable = site.settings.every((setting) => isCopied(setting) && setting.name !== 'R_LIBS')
    this.#siteSettings = isSiteUsable ? undefined : site.settings.filter(isCopied)

    // renv reads a project's `.Renviron` again for itself, and would go back to the folders that it names.
    const secretFiles = [
      ...((!isTrusted && settings.some(movesRenv)) || settings.some(isWithheld) ? [renviron] : []),
      ...(site.settings.some(isWithheld) ? [site.path] : []),
    ]
    const place = { cwd, home, rHome, history, restore, env: this.#usersEnv, projectEnv, secretFiles }
    const files = ownersFiles.flatMap((path) => (path ? [resolve(path)] : []))
    this.#place = { ...place, ownersFiles: files }
    this.#rules = findFileRules(this.#place, { ...options, isolate: this.#readsOnlyListed })
    this.outputFolder = outputFolder
    this.#rules.read.push(realPath(resolve(outputFolder)))
    this.#bounds = { cwd, rules: this.#rules, isFromApi: target.isFromApi, isOffline: options.net === false }
    // An isolated R leaves nothing outside its folder, since the same path may go to another user.
    const leavesNothing = (options.isolate && !target.pool) || target.replay?.hasStore === false
    this.#store = this.#session?.store ?? (leavesNothing ? undefined : makeStore(cwd, target))
    if (this.#session) {
      this.#rules.read.push(...this.#session.inherited.map(realPath), ...this.#session.libraries)
      this.#rules.hidden.push('/proc')
    }

    this.#questions = target.questions ?? new Questions()
    this.#questions.sandbox = this
    for (const allowance of this.#questions.allowed) if (this.#stillApplies(allowance)) this.#widen(allowance)
  }

  /** Opens a sandbox with the same options, for a session of the pool that this one's R is the template of. */
  async openForSession(session: PoolSession): Promise<Sandbox> {
    const { cwd, home } = this.#place
    const fromHere = (paths: readonly string[]) => paths.map((path) => resolve(cwd, expandHome(path, home)))
    const options = { ...this.#options, read: fromHere(this.#options.read), write: fromHere(this.#options.write) }
    // R's word must not open a place that is hidden from it.
    const rules = { ...this.#rules, read: [...this.#rules.read, ...(this.#store ? [realPath(this.#store)] : [])] }
    const libraries = session.libraries.map(realPath).filter((path) => canRead(rules, path))
    const pool = { role: 'session', ...session, libraries } as const
    const sandbox = await Sandbox.open(options, { ...this.#target, cwd: session.cwd ?? cwd, restore: undefined, pool })
    sandbox.notEnforced = this.notEnforced
    return sandbox
  }

  /**
   * Opens a sandbox that reads what the `session`'s does, and the folder `extra`. It reaches no host and changes nothing that lasts.
   * For a session with no sandbox, it reads what a default one would.
   */
  static async openForReplay(
    session: Sandbox | SandboxTarget,
    extra: string,
    onUse: (use: Refusal) => void,
  ): Promise<Sandbox> {
    if (process.platform === 'win32') throw new ArfError('STARTUP_FAILED', 'Windows has no sandbox')
    const [parent, target] = session instanceof Sandbox ? [session, session.#target] : [undefined, session]
    const { isolate = false, env = [] } = parent ? parent.#options : {}
    const pool =
      parent && parent.#session && ({ role: 'session', ...parent.#session, release: async () => {} } as const)
    const sandbox = await Sandbox.open(
      { isolate, env, read: [], write: [], net: false, ask: false },
      {
        ...target,
        pool,
        questions: undefined,
        restore: undefined,
        replay: { hasStore: Boolean(parent && parent.#store), onUse },
      },
    )
    // The paths are not resolved again, since R may have left links in their place.
    const rules = structuredClone((parent ?? sandbox).#rules)
    const store = sandbox.#store ? [realPath(sandbox.#store)] : []
    Object.assign(sandbox.#rules, rules, { read: [...rules.read, ...rules.write, ...store, extra], write: [] })
    return sandbox
  }

  get status(): SandboxStatus {
    return {
      ...(this.#readsOnlyListed && { isolate: true }),
      write: [...this.#rules.write],
      read: [...this.#options.read],
      net: this.#hosts ? [...this.#packageHosts, ...(this.#options.net || [])] : ['*'],
      env: [...this.#options.env],
      withheld: [...this.#withheld],
      library: this.#store === undefined || this.#session ? null : join(this.#store, 'library'),
      not_enforced: [...this.notEnforced],
    }
  }

  /**
   * Names the folders in which a guard may keep replaced files. It takes the first that is on the file's mount, so the
   * project gets one only if the mount has no other place, as with a folder that is mounted into a container.
   */
  nameUndoStores(tempRoot: string): string[] {
    const name = STORE_PREFIX + randomBytes(6).toString('hex')
    const parents = [
      dirname(tempRoot),
      ...(this.#store ? [dirname(this.#store)] : []),
      '/var/tmp',
      ...this.#rules.write,
    ]
    return [...new Set(parents.map(realPath))].map((parent) => join(parent, name))
  }

  /** Returns the policy and the variables for an R whose temp folders are all in `tempRoot`. */
  prepare(tempRoot: string, undoStores: string[]): { policy: string; env: NodeJS.ProcessEnv } {
    const store = this.#store ?? tempRoot
    const proxy = this.#proxy && { name: '127.0.0.1', port: this.#proxy.port }
    const given = Object.fromEntries(this.#variables.map(({ name, value }) => [name, value]))
    const readable = [...this.#rules.read, ...this.#rules.write]
    // What a pool's setup has installed is for its sessions' programs too.
    if (this.#session) given.R_LIBS = [...this.#session.libraries, given.R_LIBS].filter(Boolean).join(delimiter)
    const variables = this.#readsOnlyListed ? isolateVariables(given, { home: this.#home, store, readable }) : given
    const env = prepareEnvironment({
      variables: { ...variables, ...this.#standIns, ...Object.fromEntries(this.allowedVariables) },
      settings: this.#settings,
      siteSettings: this.#siteSettings,
      project: { ...this.#place, env: this.#place.projectEnv },
      store,
      tempRoot,
      proxyUrl: proxy && `http://${proxy.name}:${proxy.port}`,
    })
    // A check can't write in the store, and renv would wait for ever to lock its folder there.
    if (this.#target.replay)
      Object.assign(env, {
        XDG_CACHE_HOME: join(tempRoot, 'cache'),
        RENV_PATHS_SANDBOX: join(tempRoot, 'renv-sandbox'),
      })
    this.#ownVariables = Object.keys(env).filter((name) => env[name] !== given[name])
    return { policy: this.policyFor(tempRoot, undoStores), env }
  }

  /** Judges a caller's variables as it did those that R started with, and keeps those that the sandbox has set itself. */
  admitVariables({ set, unset }: VariableChanges): VariableChanges {
    const { isolate, env: allowed } = this.#options
    const isOpen = (name: string) => !this.#isReplaced(name) && !this.#ownVariables.includes(name)
    const given = Object.entries(set).flatMap(([name, value]) => (isOpen(name) ? [{ name, value }] : []))
    const secrets = findSecrets(given)
    const withheld = given
      .filter((setting) => secrets.has(setting) || (isolate && !isNeededVariable(setting.name)))
      .flatMap(({ name }) => (allowed.includes(name) ? [] : [name]))
    this.#withheld = [...new Set([...this.#withheld, ...withheld])].sort()
    return {
      set: Object.fromEntries(given.flatMap(({ name, value }) => (withheld.includes(name) ? [] : [[name, value]]))),
      unset: [...unset.filter(isOpen), ...withheld],
    }
  }

  #isReplaced(name: string): boolean {
    const isProxy = this.#hosts !== undefined && PROXY_VARIABLE.test(name)
    return REPLACED.test(name) || (this.#options.isolate && name === 'HOME') || isProxy
  }

  /** For a guard that is running. A folder that has become writable may be on a mount that has no store yet, and so adds one. */
  widenedPolicy(tempRoot: string, undoStores: string[]): string {
    const parents = undoStores.map(dirname)
    undoStores.push(...this.nameUndoStores(tempRoot).filter((store) => !parents.includes(dirname(store))))
    return this.policyFor(tempRoot, undoStores)
  }

  /** The JSON of a `Policy`, from `crates/sandbox`. */
  policyFor(tempRoot: string, undoStores: string[]): string {
    const { pool, replay } = this.#target
    const store = replay ? tempRoot : (this.#store ?? tempRoot)
    const proxy = this.#proxy && { name: '127.0.0.1', port: this.#proxy.port }
    const hosts = proxy && [proxy, ...(this.#hosts ?? []).filter(({ name }) => !name.startsWith('*'))]
    const journal = {
      tempRoot: realPath(tempRoot),
      ownPrefix: OWN_TEMP_PREFIX,
      stores: undoStores,
      storeBytes: limits.keptFileBytes,
      copyBytes: limits.copiedFileBytes,
      mostChanges: limits.fileChanges,
      mostNames: limits.writtenFiles,
    }
    const own = [journal.tempRoot, realPath(store), ...DEVICES]
    return JSON.stringify({
      ...this.#rules,
      own,
      hosts,
      journal,
      isTemplate: pool?.role === 'template',
      reportsUse: replay !== undefined,
    })
  }

  /** The options as they are now, with all that has been allowed since the start. */
  get options(): Readonly<SandboxOptions> {
    return { ...this.#options, isolate: this.#readsOnlyListed }
  }

  /**
   * For a file that the owner will write and later trust. Returns false if R could change it, or change where its path leads.
   * Otherwise no one will be asked to let R write in its folder.
   */
  guardFile(path: string): boolean {
    const writable = [...this.#rules.write, ...(this.#store ? [realPath(this.#store)] : [])]
    const entries = [realPath(path), ...linksOn(path)]
    if (entries.some((entry) => writable.some((folder) => isWithin(entry, folder)))) return false
    this.#place.ownersFiles.push(dirname(realPath(path)), path)
    return true
  }

  /** Puts one of a request's refusals to the option `ask`, and resolves with a sentence on the outcome. */
  ask(refused: Allowance[]): Promise<string> | undefined {
    return this.#options.ask ? this.#questions.raise(refused, this.#options.ask) : undefined
  }

  mayAllow({ kind, target, subject = target }: Allowance): boolean {
    if (kind === 'read') return mayOfferRead(target, this.#place, this.#rules)
    if (kind === 'write') return mayOfferWrite(target, subject, this.#place, this.#rules)
    if (kind === 'net') return this.#hosts !== undefined && this.#options.net !== false && mayOfferHost(target)
    return this.#withheld.includes(target) && !Object.hasOwn(this.#standIns, target)
  }

  async allow(allowance: Allowance): Promise<boolean> {
    this.#widen(allowance)
    // Elsewhere a guard's policy is fixed, and only the proxy and the variables can be widened.
    if (process.platform !== 'linux') return true
    return !(await Promise.all([...this.guards].map((guard) => guard.refreshPolicy()))).includes(false)
  }

  /** An earlier yes stands whatever has since been put in the folder, as long as its path still names that place. */
  #stillApplies(allowance: Allowance): boolean {
    const { kind, target } = allowance
    return kind === 'read' || kind === 'write' ? realPath(target) === target : this.mayAllow(allowance)
  }

  /** A path is taken as it is written and never resolved again, so that a link which R has since made leads nowhere. */
  #widen({ kind, target }: Allowance): void {
    this.#options[kind] = [...(this.#options[kind] || []), target]
    if (kind === 'read') this.#rules.read.push(target)
    else if (kind === 'write') addWritable(this.#rules, target, this.#place)
    else if (kind === 'net') this.#hosts?.push(...(readAllowedHosts([target]) ?? []))
    else {
      this.#withheld.splice(this.#withheld.indexOf(target), 1)
      this.allowedVariables.set(target, this.#place.projectEnv[target] ?? '')
    }
  }

  /** Tells the worker that it came from or, if that isn't known, every one. */
  tell(refusal: Refusal): void {
    if (this.#target.replay) return this.#target.replay.onUse(refusal)
    const explanation = explain(refusal, this.#bounds)
    if (explanation?.allowance) explanation.allowance.subject = refusal.subject
    // renv tries to read such a file at each start, and names it in a warning. R has its settings already.
    if (refusal.kind === 'Read' && this.#place.secretFiles.includes(refusal.subject)) delete explanation?.name
    const all = [...this.listeners]
    const source = all.find(({ pid }) => pid !== undefined && pid === refusal.session)
    if (explanation) for (const listener of source ? [source] : all) listener.onRefusal(explanation)
  }

  /** `cause` is the guard's reason for not starting R. */
  explainFailure(cause: string): string {
    return this.#target.replay ? `it can't be confined, as ${cause}` : cannotConfine(cause, this.#bounds)
  }

  /** A variable that is missing causes no failed call to learn from, so the code is searched for its name. */
  explainVariablesIn(code: string): Explanation[] {
    const named = this.#withheld.filter((name) => code.includes(name) && code.split(/\W+/).includes(name))
    return named.flatMap((subject) => explain({ kind: 'Variable', subject }, this.#bounds) ?? [])
  }
}
