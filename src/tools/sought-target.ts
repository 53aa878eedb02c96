import { resolve } from 'node:path'

import { ambiguous } from '../client/find-session.js'
import { createLog, describeError, ignoring, logIgnored } from '../debug.js'
import { listSessions } from '../discovery/session-files.js'
import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import { connect } from '../api/connect.js'
import type { Session } from '../api/session.js'
import { type StartOptions, startSession } from '../api/start.js'
import type { Facts } from './instructions.js'
import type { Project } from './project.js'
import { KeptWork } from './resume.js'
import { describeFreshR, type Target } from './target.js'
import type { TargetHooks } from './workbench.js'

const log = createLog('tools')

export type TargetChoice =
  | OwnR
  | { pid: number }
  | { socket: string }
  /** The session that was started in the project's folder. */
  | { project: Project }

export interface OwnR {
  project: Project
  findR(): Promise<FoundR>
  onStart(session: Session): void
}

/** `keeps` means that the workspace is kept in the user's store. */
export type FoundR = StartOptions & Pick<TargetInfo, 'foundVersion'> & { keeps: boolean }

export type TargetInfo = Pick<Facts, 'foundVersion' | 'cwd' | 'kept'>

/** An R that arf starts or attaches to. It is sought again after a failure, so a mistake needs no restart of the client. */
export class SoughtTarget implements Target {
  readonly kept = new KeptWork()
  /** What a session that is attached to calls us. */
  #clientName: string | undefined
  readonly #hooks: TargetHooks
  readonly #choice: TargetChoice
  /** The last R of our own that was started, unless it was in the wrong folder. */
  #previous: Session | undefined
  #found: Promise<TargetInfo> | undefined
  /** Whether R was started before the client had named its roots, and it still hasn't. */
  #isFolderGuessed = false
  #session: Promise<Session> | undefined

  /** An R of our own starts at once if its folder is likely to be right. */
  constructor(choice: TargetChoice, hooks: TargetHooks) {
    this.#choice = choice
    this.#hooks = hooks
    this.#isFolderGuessed = 'findR' in choice && choice.project.isLikely
    if (this.#isFolderGuessed) void this.session()
  }

  /** A session that was chosen by its pid or socket has none. */
  get project(): Project | undefined {
    return 'project' in this.#choice ? this.#choice.project : undefined
  }

  /**
   * The first roots replace an R that was started in the wrong folder, which no call has used yet. Later ones leave
   * the workspace alone, and count for the next R.
   */
  setRoots(folders: string[]): void {
    this.project?.setRoots(folders)
    const isMisplaced = this.#isFolderGuessed && this.project?.folder !== this.project?.entered
    this.#isFolderGuessed = false
    if (!isMisplaced) return
    log("the client's roots name another folder, so R starts again")
    this.#session = this.release().then(() => {
      this.#previous = undefined
      // What an R printed as it started in the wrong folder is not for the model.
      this.#hooks.forgetIdleText()
      return this.#open()
    })
    void this.session()
  }

  introduce(clientName: string | undefined): void {
    this.#clientName = clientName?.slice(0, limits.clientNameCharacters).toWellFormed() || 'MCP client'
  }

  takeNews(): string | undefined {
    const folder = this.project?.takeMove()
    return [folder && `R's working folder is now ${folder}.`, ...this.kept.takeNews()].filter(Boolean).join(' ')
  }

  get isOwn(): boolean {
    return 'findR' in this.#choice
  }

  session(): Promise<Session> {
    const opening = (this.#session ??= this.#open())
    opening.catch((error: unknown) => {
      log('no session: %s', describeError(error))
      if (this.#session === opening) this.#session = undefined
    })
    return opening
  }

  /** What is known of R without waiting for it. A failure to find it is left for the first call to report. */
  async info(): Promise<TargetInfo> {
    const choice = this.#choice
    try {
      if ('findR' in choice) {
        const { foundVersion } = (await this.#found) ?? {}
        return { foundVersion, cwd: choice.project.entered, kept: await this.kept.describe() }
      }
      if ('project' in choice && !choice.project.isLikely) return {}
      const wanted = 'project' in choice ? await findIn(choice.project) : choice
      const entry = (await listSessions()).find(({ pid, socket_path }) =>
        'pid' in wanted ? pid === wanted.pid : socket_path === resolve(wanted.socket),
      )
      return { foundVersion: entry?.r_version, cwd: entry?.cwd }
    } catch (error) {
      logIgnored('describing the R behind the tools', error)
      return {}
    }
  }

  /** If an undo could bring the workspace back, the fresh R starts in the same session, which has the steps. */
  replace(isUndoable: boolean): string | undefined {
    const ended = this.#session
    if (!ended || !isUndoable || !this.isOwn || this.project?.folder !== this.project?.entered) {
      void this.release()
      return this.isOwn ? describeFreshR(false) : undefined
    }
    this.#session = ended.then(async (session) => {
      await session.restart().catch(async (error: unknown) => {
        await session.close()
        throw error
      })
      return session
    })
    void this.session()
    return describeFreshR(true)
  }

  async restart(): Promise<void> {
    if (!this.isOwn) return (await this.session()).restart()
    await this.release()
    await this.session()
  }

  /** Lets go of the session. The next one asked for is a fresh R of our own, or whichever is then found. */
  async release(): Promise<void> {
    log('releasing the session')
    const session = this.#session
    this.#session = undefined
    await (await session?.catch(ignoring('opening a session that is being released')))?.close()
  }

  async #open(): Promise<Session> {
    const choice = this.#choice
    if (!('findR' in choice)) {
      const where = 'project' in choice ? await findIn(choice.project) : choice
      log('attaching to %s', 'pid' in where ? `process ${where.pid}` : where.socket)
      return connect({ ...where, visible: true, name: this.#clientName, waitForBlankLine: true })
    }

    choice.project.enter()
    log('starting R in %s', choice.project.entered)
    const finding = choice.findR().then((found) => {
      const listing = this.kept.enter(found.keeps ? choice.project.entered : undefined, Boolean(found.sandbox))
      return { ...found, listing }
    })
    this.#found = finding
    const { foundVersion: _, keeps: _keeps, listing, ...options } = await finding
    const { onIdleText, outputFolder, questions } = this.#hooks
    options.ownerPaths = { ...options.ownerPaths, outputFolder, questions }
    // The model is told that any later R is empty.
    const continues = this.#previous
    const restore = continues ? undefined : options.restore
    const session = await startSession({
      ...options,
      restore,
      continues,
      onIdleOutput: ({ text }) => onIdleText(text),
      keepRedraws: true,
    })
    await listing
    this.kept.keep(session)
    if (!continues) choice.onStart(session)
    this.#previous = session
    for (const lost of session.lost) onIdleText(`Warning: the image has lost ${lost}\n`)
    return session
  }
}

async function findIn({ folder }: Project): Promise<{ pid: number }> {
  const [only, ...others] = (await listSessions()).filter(({ cwd }) => cwd === folder)
  if (!only) throw new ArfError('SESSION_NOT_FOUND', `No arf session was started in ${folder ?? 'this folder'}`)
  if (others.length > 0) throw ambiguous([only, ...others])
  return { pid: only.pid }
}
