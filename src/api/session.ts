import { resolve } from 'node:path'

import { ArfError } from '../protocol/errors.js'
import type { Details } from '../protocol/results.js'
import { namedList, type RObject } from '../data/r-object.js'
import { notRunError } from '../workspace/failures.js'
import { takeCheckpoint } from '../workspace/operations/checkpoint.js'
import type { Operation } from '../workspace/operations/operation.js'
import * as operations from '../workspace/operations/public.js'
import type { Reply } from '../workspace/request.js'
import { Workspace } from '../workspace/workspace.js'
import { ApiRequest, type Reachable } from './api-request.js'
import { fromR, unbox } from './from-r.js'
import { MadeMethods } from './made-methods.js'
import { branch } from './branch.js'
import { asRError, RError } from './r-error.js'
import { toR } from './to-r.js'
import type {
  Checkpoint,
  Completions,
  EvalOptions,
  EvalResult,
  ForkOptions,
  ObjectSummary,
  RunOptions,
  SandboxReport,
  Survival,
} from './types.js'
import { hasOnlyFields, type RInput, type RValue, type Unboxed } from './values.js'

const CLOSED = 'The session is closed'

export interface SetOptions extends RunOptions {
  /** Gets the message of each warning that R raised, in order, before the call settles. */
  onWarning?(message: string): unknown
}

export interface GetOptions extends SetOptions {
  /** Return a plain vector of length one as its item. The result's type then depends on the data. */
  unbox?: boolean
}

export interface CallOptions extends GetOptions {
  /** Named arguments, to follow positional ones. */
  named?: Arguments
}

type Arguments = Readonly<Record<string, RInput | undefined>>

/** A live R workspace. Calls run one at a time, in the order in which they were made. */
export class Session extends MadeMethods implements AsyncDisposable {
  readonly #workspace: Reachable
  readonly #defaults: EvalOptions
  readonly #pending = new Set<ApiRequest<unknown>>()
  #closing: Promise<void> | undefined

  /** @internal */
  constructor(workspace: Reachable, defaults: EvalOptions) {
    super((operation, params, options) => this.ask(operation, params, options))
    this.#workspace = workspace
    this.#defaults = defaults
  }

  /** R's pid for a session of your own, and arf's for a connected one. */
  get pid(): number | undefined {
    return this.#workspace.pid
  }

  /** What R's sandbox allows, and what this system can't enforce. It is null if R has no sandbox. */
  get sandbox(): SandboxReport | null {
    if (!this.#workspace.sandbox) return null
    const { not_enforced, ...allowed } = structuredClone(this.#workspace.sandbox)
    return { ...allowed, notEnforced: not_enforced }
  }

  /** What did not survive in the fork or image that this session began from. */
  get lost(): string[] {
    return this.#workspace instanceof Workspace ? [...this.#workspace.lost] : []
  }

  /**
   * Runs code as at R's prompt.
   * @throws {RError} for an R error, an interrupt, a timeout or R's exit.
   */
  async eval(code: string, options: EvalOptions = {}): Promise<EvalResult> {
    if (typeof code !== 'string') throw new ArfError('INVALID_PARAMS', `code must be a string, not ${typeof code}`)
    return toResult((await this.#run(operations.evaluate, { code }, options)).details)
  }

  /** Returns the value of a name, as the prompt would find it. */
  get(name: string, options: GetOptions & { unbox: true }): Promise<Unboxed>
  get(name: string, options?: GetOptions): Promise<RValue>
  async get(name: string, options: GetOptions = {}): Promise<Unboxed> {
    return toValue(await this.#moveData(operations.get, { name }, options), options)
  }

  /** Assigns in the global environment. A typed array isn't copied, so leave it unchanged until this settles. */
  async set(name: string, value: RInput, options: SetOptions = {}): Promise<void> {
    await this.#moveData(operations.set, { name, value: toR(value) }, options)
  }

  /** Calls `name` or `package::name` with an array of arguments, or an object of named ones. */
  call(name: string, args: readonly RInput[] | Arguments, options: CallOptions & { unbox: true }): Promise<Unboxed>
  call(name: string, args?: readonly RInput[] | Arguments, options?: CallOptions): Promise<RValue>
  async call(name: string, args: readonly RInput[] | Arguments = [], options: CallOptions = {}): Promise<Unboxed> {
    // The fields of a `DataFrame`, a `Map` or a `Date` are not the arguments that the caller meant.
    if (!Array.isArray(args) && !hasOnlyFields(args))
      throw new ArfError('INVALID_PARAMS', 'args must be an array of arguments, or an object of named ones')
    if (!hasOnlyFields(options.named ?? {}))
      throw new ArfError('INVALID_PARAMS', 'named must be an object of named arguments')
    const given = [
      ...(Array.isArray(args) ? Array.from(args, (arg) => ['', arg] as const) : Object.entries(args)),
      ...Object.entries(options.named ?? {}),
    ].filter(([key, arg]) => key === '' || arg !== undefined)
    const value = namedList(given.map(([key, arg], index) => [key, toR(arg, [key || index])]))
    return toValue(await this.#moveData(operations.call, { name, args: value }, options), options)
  }

  async #moveData<Params>(
    operation: Operation<Params, RObject>,
    params: Params,
    options: SetOptions,
  ): Promise<RObject> {
    if (options.onWarning !== undefined && typeof options.onWarning !== 'function')
      throw new ArfError('INVALID_PARAMS', `onWarning must be a function, not ${typeof options.onWarning}`)
    const report = async (warnings: string[]) => {
      for (const message of warnings) await options.onWarning?.(message)
    }
    const { details, value } = await this.#run(operation, params, options).catch(async (error: unknown) => {
      if (error instanceof RError) await report(error.warnings)
      throw error
    })
    await report(details.warnings)
    return value ?? null
  }

  /** Lists the variables, and runs none of their code. While R is at `browser()`, they are those of its frame. */
  async objects(options: RunOptions = {}): Promise<ObjectSummary[]> {
    return (await this.ask(operations.objects, {}, options)).objects
  }

  /** Finds what could stand before the cursor, which is an index into `code` and by default its end. */
  complete(code: string, cursor?: number, options: RunOptions = {}): Promise<Completions> {
    return this.ask(operations.complete, { code, cursor }, options)
  }

  /** Notes the workspace as it is now, for `rollback`. */
  async checkpoint(options: RunOptions = {}): Promise<Checkpoint> {
    const { id, kind } = await this.ask(operations.checkpoint, {}, options)
    const release = async () => void (await this.#workspace.releaseCheckpoint(id))
    return { id, kind, release, [Symbol.asyncDispose]: release }
  }

  /** Puts the workspace back as it was at a checkpoint, even if R has exited since. Files that R wrote stay as they are. */
  async rollback(checkpoint: Pick<Checkpoint, 'id'> | string, options: RunOptions = {}): Promise<Survival> {
    const id = typeof checkpoint === 'string' ? checkpoint : checkpoint?.id
    if (typeof id !== 'string') throw new ArfError('INVALID_PARAMS', 'checkpoint must be a checkpoint, or its id')
    return { lost: (await this.ask(operations.rollback, { checkpoint: id }, options)).lost }
  }

  /** In a session with `recover`, goes back to before the last `steps` calls, and names them, latest first. */
  async undo(options: RunOptions & { steps?: number } = {}): Promise<Survival & { undone: string[] }> {
    const { undone, lost } = await this.ask(operations.undo, { steps: options.steps }, options)
    return { undone, lost }
  }

  /** Starts an independent session with the same workspace. It is yours to close, and can outlive this one. */
  async fork(options: ForkOptions = {}): Promise<Session> {
    const workspace = this.#workspace
    if (!(workspace instanceof Workspace))
      throw new ArfError('INVALID_PARAMS', 'Only a session of your own can be forked')
    const checkpoint = await this.ask(takeCheckpoint, null, options)
    try {
      return new Session(await branch(workspace, checkpoint, options.keepSeed === true), this.#defaults)
    } finally {
      await checkpoint.release()
    }
  }

  /** Writes an image of the workspace, for `startSession({ restore })`. */
  async save(path: string, options: RunOptions = {}): Promise<Survival> {
    if (typeof path !== 'string' || !path) throw new ArfError('INVALID_PARAMS', 'path must be the name of a file')
    return { lost: (await this.ask(operations.save, { path: resolve(path) }, options)).lost }
  }

  /** Interrupts the running call, and resolves with whether there was one. */
  async interrupt(): Promise<boolean> {
    return this.#workspace.interrupt()
  }

  /** Replaces R with a fresh one, whatever state it is in. Calls that are pending fail. */
  async restart(): Promise<void> {
    try {
      this.#assertOpen()
      await this.#workspace.restart()
    } catch (error) {
      throw asRError(error)
    }
  }

  /** Stops pending calls. It ends a session of your own within five seconds, and only leaves a connected one. */
  close(): Promise<void> {
    for (const request of [...this.#pending].reverse()) request.stop('close')
    return (this.#closing ??= this.#workspace.close(CLOSED))
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  /** @internal */
  async ask<Params, Value>(operation: Operation<Params, Value>, params: Params, options: RunOptions): Promise<Value> {
    return (await this.#run(operation, params, options)).value as Value
  }

  async #run<Params, Value>(
    operation: Operation<Params, Value>,
    params: Params,
    options: EvalOptions,
  ): Promise<Reply<Value>> {
    const { plot, visible } = this.#defaults
    let request: ApiRequest<Value> | undefined
    try {
      this.#assertOpen()
      request = new ApiRequest(this.#workspace, operation, params, {
        ...options,
        visible: options.visible ?? visible,
        plot: options.plot ? { ...plot, ...options.plot } : plot,
      })
      this.#pending.add(request)
      const reply = await request.finish()
      const { condition, rolled_back, lost } = reply.details
      if (condition)
        throw new RError('R_ERROR', condition.message, { ...condition, ...toResult(reply.details), rolled_back, lost })
      return reply
    } catch (error) {
      throw asRError(error)
    } finally {
      if (request) this.#pending.delete(request)
    }
  }

  #assertOpen(): void {
    if (this.#closing) throw notRunError(CLOSED)
  }
}

function toResult(details: Details): EvalResult {
  const { stdout, stderr, value, warnings, plots, outputs, duration_ms, truncated, changes } = details
  return {
    stdout,
    stderr,
    value,
    warnings,
    plots,
    outputs,
    durationMs: duration_ms,
    truncated,
    ...(changes && { changes }),
  }
}

function toValue(object: RObject, options: GetOptions): Unboxed {
  return options.unbox ? unbox(fromR(object)) : fromR(object)
}
