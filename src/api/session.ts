import { ArfError } from '../protocol/errors.js'
import type { Details } from '../protocol/results.js'
import { namedList, type RObject } from '../session/data/r-object.js'
import { notRunError } from '../session/failures.js'
import type { Work } from '../session/work.js'
import type { Backend, Running } from './backend.js'
import { Control } from './control.js'
import { fromR, unbox } from './from-r.js'
import { asRError, RError } from './r-error.js'
import { toR } from './to-r.js'
import type { EvalOptions, EvalResult, ObjectSummary, RunOptions } from './types.js'
import { hasOnlyFields, type RInput, type RValue, type Unboxed } from './values.js'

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
export class Session implements AsyncDisposable {
  readonly #backend: Backend
  readonly #defaults: EvalOptions
  readonly #pending = new Set<Control>()
  #closing: Promise<void> | undefined

  /** @internal */
  constructor(backend: Backend, defaults: EvalOptions) {
    this.#backend = backend
    this.#defaults = defaults
  }

  /** R's pid for a session of your own, and arf's for a connected one. */
  get pid(): number | undefined {
    return this.#backend.pid
  }

  /**
   * Runs code as at R's prompt.
   * @throws {RError} for an R error, an interrupt, a timeout or R's exit.
   */
  async eval(code: string, options: EvalOptions = {}): Promise<EvalResult> {
    if (typeof code !== 'string') throw new ArfError('INVALID_PARAMS', `code must be a string, not ${typeof code}`)
    const { plot, visible } = this.#defaults
    const merged = {
      ...options,
      visible: options.visible ?? visible,
      plot: options.plot ? { ...plot, ...options.plot } : plot,
    }
    return toResult((await this.#run({ type: 'evaluate', code }, merged)).details)
  }

  /** Returns the value of a name, as the prompt would find it. */
  get(name: string, options: GetOptions & { unbox: true }): Promise<Unboxed>
  get(name: string, options?: GetOptions): Promise<RValue>
  async get(name: string, options: GetOptions = {}): Promise<Unboxed> {
    return toValue(await this.#moveData({ type: 'get', name }, options), options)
  }

  /** Assigns in the global environment. A typed array isn't copied, so leave it unchanged until this settles. */
  async set(name: string, value: RInput, options: SetOptions = {}): Promise<void> {
    await this.#moveData({ type: 'set', name, value: toR(value) }, options)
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
    return toValue(await this.#moveData({ type: 'call', name, value }, options), options)
  }

  async #moveData(work: Work, options: SetOptions): Promise<RObject> {
    if (options.onWarning !== undefined && typeof options.onWarning !== 'function')
      throw new ArfError('INVALID_PARAMS', `onWarning must be a function, not ${typeof options.onWarning}`)
    const report = async (warnings: string[]) => {
      for (const message of warnings) await options.onWarning?.(message)
    }
    const { details, object } = await this.#run(work, options).catch(async (error: unknown) => {
      if (error instanceof RError) await report(error.warnings)
      throw error
    })
    await report(details.warnings)
    return object
  }

  /** Lists the workspace, without forcing a promise or running an active binding. */
  async objects(options: RunOptions = {}): Promise<ObjectSummary[]> {
    return (await this.#run({ type: 'objects' }, options)).objects ?? []
  }

  /** Interrupts the running call, and resolves with whether there was one. */
  interrupt(): Promise<boolean> {
    return this.#backend.interrupt()
  }

  /** Replaces R with a fresh one, whatever state it is in. Calls that are pending fail. */
  async restart(): Promise<void> {
    try {
      this.#assertOpen()
      await this.#backend.restart()
    } catch (error) {
      throw asRError(error)
    }
  }

  /** Stops pending calls. It ends a session of your own within five seconds, and only leaves a connected one. */
  close(): Promise<void> {
    for (const control of [...this.#pending].reverse()) control.stop({ by: 'close' })
    return (this.#closing ??= this.#backend.close())
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  async #run(work: Work, options: EvalOptions): Running['result'] {
    let control: Control | undefined
    try {
      this.#assertOpen()
      control = new Control(this.#backend, work, options)
      this.#pending.add(control)
      const finished = await control.finish()
      const { condition } = finished.details
      if (condition) throw new RError('R_ERROR', condition.message, { ...condition, ...toResult(finished.details) })
      return finished
    } catch (error) {
      throw asRError(error)
    } finally {
      if (control) this.#pending.delete(control)
    }
  }

  #assertOpen(): void {
    if (this.#closing) throw notRunError('The session is closed')
  }
}

function toResult({ stdout, stderr, value, warnings, plots, outputs, duration_ms, truncated }: Details): EvalResult {
  return { stdout, stderr, value, warnings, plots, outputs, durationMs: duration_ms, truncated }
}

function toValue(object: RObject, options: GetOptions): Unboxed {
  return options.unbox ? unbox(fromR(object)) : fromR(object)
}
