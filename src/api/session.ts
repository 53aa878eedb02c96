import { ArfError } from '../protocol/errors.js'
import type { Details } from '../protocol/results.js'
import { namedList, type RObject } from '../data/r-object.js'
import { notRunError } from '../workspace/failures.js'
import type { PublicOperation } from '../workspace/operations/operation.js'
import * as operations from '../workspace/operations/public.js'
import type { Reply } from '../workspace/request.js'
import { ApiRequest, type Reachable } from './api-request.js'
import { fromR, unbox } from './from-r.js'
import { MadeMethods } from './made-methods.js'
import { asRError, RError } from './r-error.js'
import { toR } from './to-r.js'
import type { EvalOptions, EvalResult, RunOptions } from './types.js'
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
    super(async (operation, params, options) => (await this.#run(operation, params, options)).value)
    this.#workspace = workspace
    this.#defaults = defaults
  }

  /** R's pid for a session of your own, and arf's for a connected one. */
  get pid(): number | undefined {
    return this.#workspace.pid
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
    operation: PublicOperation<Params, RObject>,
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

  async #run<Params, Value>(
    operation: PublicOperation<Params, Value>,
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
      const { condition } = reply.details
      if (condition) throw new RError('R_ERROR', condition.message, { ...condition, ...toResult(reply.details) })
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

function toResult({ stdout, stderr, value, warnings, plots, outputs, duration_ms, truncated }: Details): EvalResult {
  return { stdout, stderr, value, warnings, plots, outputs, durationMs: duration_ms, truncated }
}

function toValue(object: RObject, options: GetOptions): Unboxed {
  return options.unbox ? unbox(fromR(object)) : fromR(object)
}
