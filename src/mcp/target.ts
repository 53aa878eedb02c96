import { realpathSync } from 'node:fs'
import { resolve } from 'node:path'

import { ambiguous } from '../client/find-session.js'
import { listSessions } from '../discovery/session-files.js'
import { ArfError } from '../protocol/errors.js'
import { connect } from '../api/connect.js'
import type { Session } from '../api/session.js'
import { type StartOptions, startSession } from '../api/start.js'
import type { TextOutput } from '../api/types.js'

export type Choice =
  | { findR(): Promise<StartOptions & Pick<Whereabouts, 'foundVersion'>>; onStart(session: Session): void }
  | { pid: number }
  | { socket: string }
  | { folder: string }

export interface Whereabouts {
  foundVersion?: string | null
  cwd?: string
}

/** The R behind the tools. It is sought again after a failure, so a mistake needs no restart of the MCP client. */
export class Target {
  /** What a session that is attached to calls us. */
  clientName: string | undefined
  readonly #onIdleOutput: (output: TextOutput) => void
  readonly #choice: Choice
  readonly #outputFolder: string
  #hasStarted = false
  #found: Promise<Whereabouts> | undefined
  #session: Promise<Session> | undefined

  /** An R of our own starts at once, and `onIdleOutput` gets what it prints between calls. */
  constructor(choice: Choice, onIdleOutput: (output: TextOutput) => void, outputFolder: string) {
    this.#outputFolder = outputFolder
    this.#choice = choice
    this.#onIdleOutput = onIdleOutput
    if (this.isOwn) void this.session()
  }

  get isOwn(): boolean {
    return 'findR' in this.#choice
  }

  session(): Promise<Session> {
    const opening = (this.#session ??= this.#open())
    opening.catch(() => this.#session === opening && (this.#session = undefined))
    return opening
  }

  /** What is known of R without waiting for it. A failure to find it is left for the first call to report. */
  async whereabouts(): Promise<Whereabouts> {
    const choice = this.#choice
    try {
      if ('findR' in choice) return { foundVersion: (await this.#found)?.foundVersion, cwd: process.cwd() }
      const wanted = 'folder' in choice ? await findInFolder(choice.folder) : choice
      const entry = (await listSessions()).find(({ pid, socket_path }) =>
        'pid' in wanted ? pid === wanted.pid : socket_path === resolve(wanted.socket),
      )
      return { foundVersion: entry?.r_version, cwd: entry?.cwd }
    } catch {
      return {}
    }
  }

  /** Lets go of the session. The next one asked for is a fresh R of our own, or whichever is then found. */
  async release(): Promise<void> {
    const session = this.#session
    this.#session = undefined
    await (await session?.catch(() => undefined))?.close()
  }

  async #open(): Promise<Session> {
    const choice = this.#choice
    if (!('findR' in choice)) {
      const where = 'folder' in choice ? await findInFolder(choice.folder) : choice
      return connect({ ...where, visible: true, name: this.clientName, waitForBlankLine: true })
    }

    const finding = choice.findR()
    this.#found = finding
    const { foundVersion: _, ...options } = await finding
    options.surroundings = { ...options.surroundings, outputFolder: this.#outputFolder }
    // The model is told that any later R is empty.
    const restore = this.#hasStarted ? undefined : options.restore
    const session = await startSession({ ...options, restore, onIdleOutput: this.#onIdleOutput, keepRedraws: true })
    if (!this.#hasStarted) choice.onStart(session)
    this.#hasStarted = true
    for (const lost of session.lost)
      this.#onIdleOutput({ type: 'stderr', text: `Warning: the image has lost ${lost}\n` })
    return session
  }
}

async function findInFolder(folder: string): Promise<{ pid: number }> {
  const here = realpathSync(folder)
  const [only, ...others] = (await listSessions()).filter(({ cwd }) => cwd === here)
  if (!only) throw new ArfError('SESSION_NOT_FOUND', `No arf session was started in ${here}`)
  if (others.length > 0) throw ambiguous([only, ...others])
  return { pid: only.pid }
}
