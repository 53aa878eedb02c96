import { statSync } from 'node:fs'

import { attempt } from '../attempt.js'
import { ignoring, mayGoUnawaited } from '../debug.js'
import { ArfError } from '../protocol/errors.js'
import { closedError } from '../workspace/failures.js'
import type { Workspace } from '../workspace/workspace.js'
import { assertOptions } from './options.js'
import { asRError } from './r-error.js'
import type { Session } from './session.js'
import { keepIfAsked, sessionOn, type StartOptions, startWorkspace, withAbsolutePaths } from './start.js'
import { type Setup, Template } from './template.js'

/** How long to wait before starting a replacement, so that its start doesn't slow the session just handed out. */
const REFILL_DELAY_MS = 10

const CLOSED = 'The pool is closed'

export interface PoolOptions extends Omit<StartOptions, 'keep'> {
  /** How many sessions to keep warm. Default 1. */
  size?: number
  /** The setup runs once, and every session is a fork of the result, with a random stream of its own. */
  setup?: Setup
}

export interface AcquireOptions {
  /** A working folder for this session, in place of the pool's. In a sandbox, the session then reads no one else's files. */
  cwd?: string
  /** Keep this session's workspace in a file, and begin from what the file has in place of what the setup made. */
  keep?: string
}

/** Keeps sessions warm, so that a task gets a clean R at once. */
export function createPool(options: PoolOptions = {}): Pool {
  assertOptions('pool', options)
  return new Pool(withAbsolutePaths(options))
}

export class Pool implements AsyncDisposable {
  readonly #options: PoolOptions
  readonly #size: number
  readonly #warm: Promise<Workspace>[] = []
  /** The sessions that have been asked for and are not ready yet. The template must outlast their start. */
  readonly #awaited = new Set<Promise<Workspace>>()
  /** A pool with no setup and no sandbox has one only once a session has been asked for in another folder. */
  #template: Promise<Template> | undefined
  #refill: NodeJS.Timeout | undefined
  #isClosed = false

  /** @internal */
  constructor(options: PoolOptions) {
    const { size = 1, setup } = options
    if (!Number.isInteger(size) || size < 1)
      throw new ArfError('INVALID_PARAMS', `size must be a positive integer, not ${size}`)
    if (setup !== undefined && typeof setup !== 'string' && typeof setup !== 'function')
      throw new ArfError('INVALID_PARAMS', `setup must be R code or a function, not ${typeof setup}`)
    this.#template = setup === undefined && !options.sandbox ? undefined : Template.start(options, setup)
    this.#options = options
    this.#size = size
    this.#fill()
  }

  /** Resolves when the pool is full and every session in it is ready. */
  async ready(): Promise<void> {
    this.#fill()
    await Promise.all(this.#warm)
  }

  /** Hands out a session that no one has used. It is yours to close, and never returns to the pool. */
  async acquire(options: AcquireOptions = {}): Promise<Session> {
    assertOptions('acquire', options)
    const { cwd, keep } = withAbsolutePaths({
      ...options,
      cwd: options.cwd === undefined ? this.#options.cwd : options.cwd,
    })
    const starting = options.cwd === undefined ? this.#takeWarm() : this.#forkIn(cwd)
    this.#awaited.add(starting)
    const workspace = await starting.finally(() => this.#awaited.delete(starting))
    return sessionOn(await keepIfAsked(workspace, { ...this.#options, keep }), this.#options)
  }

  /** Ends the warm sessions. Sessions that were handed out keep running. */
  async close(): Promise<void> {
    this.#isClosed = true
    const closings = this.#warm.splice(0).map(async (starting) => (await starting).close(CLOSED))
    await Promise.all(closings.map((closing) => closing.catch(ignoring('closing a warm session'))))
    await Promise.allSettled(this.#awaited)
    await (await this.#template?.catch(ignoring("a pool's setup")))?.close(CLOSED)
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  async #takeWarm(): Promise<Workspace> {
    for (;;) {
      if (this.#isClosed) throw asRError(closedError(CLOSED, 'gone'))
      const starting = this.#warm.shift() ?? this.#start()
      this.#refill ??= setTimeout(() => this.#fill(), REFILL_DELAY_MS).unref()
      const workspace = await starting
      if (workspace.activity !== 'stopping') return workspace
      await workspace.close(CLOSED)
    }
  }

  /** A session's bounds are settled before it exists, so no warm one will do. */
  async #forkIn(cwd: string): Promise<Workspace> {
    if (this.#isClosed) throw asRError(closedError(CLOSED, 'gone'))
    if (!attempt(() => statSync(cwd))?.isDirectory())
      throw new ArfError('STARTUP_FAILED', `the folder ${cwd} does not exist`)
    this.#template ??= this.#takeWarm().then((workspace) => Template.of(workspace))
    return (await this.#template).fork(cwd)
  }

  #start(): Promise<Workspace> {
    const { setup, sandbox } = this.#options
    const template = setup !== undefined || sandbox ? this.#template : undefined
    return template?.then((ready) => ready.fork()) ?? startWorkspace(this.#options)
  }

  #fill(): void {
    clearTimeout(this.#refill)
    this.#refill = undefined
    while (!this.#isClosed && this.#warm.length < this.#size) {
      // A failure to start is reported by the `acquire` that takes this session.
      this.#warm.push(mayGoUnawaited(this.#start(), "starting a pool's session"))
    }
  }
}
