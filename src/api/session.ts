import { resolve } from 'node:path'

import { deferred } from '../deferred.js'
import { merged } from '../merged.js'
import { ArfError } from '../protocol/errors.js'
import type { BranchOpening, Details, Usage } from '../protocol/results.js'
import type { RObject } from '../data/r-object.js'
import { effectFieldsOf } from '../protocol/wire-details.js'
import { closedError } from '../workspace/failures.js'
import { takeCheckpoint } from '../workspace/operations/checkpoint.js'
import type { Data } from '../workspace/operations/named-data.js'
import type { Operation } from '../workspace/operations/operation.js'
import * as operations from '../workspace/operations/public.js'
import type { Role } from '../workspace/request-options.js'
import type { Reply } from '../workspace/request.js'
import { Workspace } from '../workspace/workspace.js'
import { ApiRequest, type WorkspaceHandle } from './api-request.js'
import { MadeMethods } from './made-methods.js'
import { branch } from './branch.js'
import { toFilesField } from './restored-files.js'
import { asRError, RError } from './r-error.js'
import {
  type Arguments,
  type CallOptions,
  encodeArguments,
  formOf,
  type FormOptions,
  type GetOptions,
  type SetOptions,
  toValue,
  type ValueOptions,
} from './moving-data.js'
import type { Schema } from './schema.js'
import { Sharing } from './sharing.js'
import { assertOptions } from './options.js'
import type { Plain } from '../data/values/plain.js'
import { toR } from '../data/values/to-r.js'
import type {
  Checkpoint,
  Completions,
  EvalOptions,
  EvalResult,
  ForkOptions,
  LookOptions,
  MergeResult,
  ObjectSummary,
  RedoResult,
  RollbackOptions,
  RollbackResult,
  RunOptions,
  Script,
  ScriptOptions,
  UndoOptions,
  UndoResult,
  SandboxReport,
  Survival,
  Transcript,
  TranscriptQuery,
} from './types.js'
import type { RInput, RValue, Sendable, Unboxed } from '../data/values/values.js'

const CLOSED = 'The session is closed'

type AsPlain = { as: 'plain' }
type AsArrow = { as: 'arrow' }
type WithSchema<Output> = { schema: Schema<Output>; as?: 'plain' }
type AsUnboxed = { unbox: true }

/** A live R workspace. Calls run one at a time, in the order in which they were made. */
export class Session extends MadeMethods implements AsyncDisposable {
  readonly #workspace: WorkspaceHandle
  readonly #defaults: EvalOptions
  readonly #pending = new Set<ApiRequest<unknown>>()
  readonly #closed = deferred()
  #end = () => this.#workspace.close(CLOSED)
  #closing: Promise<void> | undefined
  /** Set once a model shares the workspace. The host and the model each have a session of their own on it. */
  #shared: { sharing: Sharing; role: Role } | undefined

  /** @internal */
  constructor(workspace: WorkspaceHandle, defaults: EvalOptions) {
    super((operation, params, options) => this.ask(operation, params, options))
    this.#workspace = workspace
    this.#defaults = defaults
  }

  /** R's pid for a session of your own, and arf's for a connected one. */
  get pid(): number | undefined {
    return this.#workspace.pid
  }

  /** What R's sandbox allows, and what this system can't enforce. Null if R has no sandbox. */
  get sandbox(): SandboxReport | null {
    if (!this.#workspace.sandbox) return null
    const { not_enforced, ...allowed } = structuredClone(this.#workspace.sandbox)
    return { ...allowed, notEnforced: not_enforced }
  }

  /** What did not survive in the fork or image that this session began from. */
  get lost(): string[] {
    return this.#workspace instanceof Workspace ? [...this.#workspace.lost] : []
  }

  /** Whether this session began from the file that `keep` names. */
  get resumed(): boolean {
    return this.ownWorkspace?.keeper?.resumedAtStart !== undefined
  }

  /** @internal There is none for a connected session. */
  get ownWorkspace(): Workspace | undefined {
    return this.#workspace instanceof Workspace ? this.#workspace : undefined
  }

  /** @internal Resolves when `close()` is called. */
  get closed(): Promise<void> {
    return this.#closed.promise
  }

  /**
   * @internal Returns the session through which a model uses this workspace, and makes this one the host's. Only the
   * host's is ever closed. Behind a socket they are the same client.
   */
  shareWithModel(): Session {
    if (!this.ownWorkspace) return this
    const sharing = new Sharing(this.ownWorkspace.generation)
    const model = new Session(this.#workspace, this.#defaults)
    model.#shared = { sharing, role: 'model' }
    this.#shared = { sharing, role: 'host' }
    return model
  }

  /**
   * Runs code as at R's prompt.
   * @throws {RError} for an R error, an interrupt, a timeout or R's exit.
   */
  eval(
    code: string,
    options: EvalOptions & { changes: true },
  ): Promise<EvalResult & Required<Pick<EvalResult, 'changes'>>>
  eval(code: string, options?: EvalOptions): Promise<EvalResult>
  async eval(code: string, options: EvalOptions = {}): Promise<EvalResult> {
    assertCode(code)
    assertOptions('eval', options)
    return toResult((await this.#run(operations.evaluate, { code }, options)).details)
  }

  /** Returns the value of a name, as the prompt would find it. A `schema` checks a plain value, and `Shape` only names its type. */
  get<Output>(name: string, options: GetOptions & WithSchema<Output>): Promise<Output>
  get<Shape = Plain>(name: string, options: GetOptions & AsPlain): Promise<Shape>
  get(name: string, options: SetOptions & AsArrow): Promise<Uint8Array>
  get(name: string, options: GetOptions & AsUnboxed): Promise<Unboxed>
  get(name: string, options?: GetOptions): Promise<RValue>
  async get(name: string, options: GetOptions & FormOptions = {}): Promise<unknown> {
    assertOptions('get', options)
    return toValue(await this.#moveData(operations.get, { name, as: formOf(options) }, options), options)
  }

  /** Runs code, and returns its last value as data. */
  value<Output>(code: string, options: ValueOptions & WithSchema<Output>): Promise<Output>
  value<Shape = Plain>(code: string, options: ValueOptions & AsPlain): Promise<Shape>
  value(code: string, options: ValueOptions & AsArrow): Promise<Uint8Array>
  value(code: string, options: ValueOptions & AsUnboxed): Promise<Unboxed>
  value(code: string, options?: ValueOptions): Promise<RValue>
  async value(code: string, options: ValueOptions & FormOptions = {}): Promise<unknown> {
    assertCode(code)
    assertOptions('value', options)
    return toValue(await this.#moveData(operations.value, { code, as: formOf(options) }, options), options)
  }

  /** Assigns in the global environment. A typed array isn't copied, so leave it unchanged until this settles. */
  set(name: string, value: RInput, options?: SetOptions): Promise<void>
  set<Value>(name: string, value: Value & Sendable<Value>, options?: SetOptions): Promise<void>
  async set(name: string, value: unknown, options: SetOptions = {}): Promise<void> {
    assertOptions('set', options)
    await this.#moveData(operations.set, { name, value: toR(value) }, options)
  }

  /** Calls `name` or `package::name` with an array of arguments, or an object of named ones. */
  call<Output, const Args extends object>(
    name: string,
    args: Args & Arguments<Args>,
    options: CallOptions & WithSchema<Output>,
  ): Promise<Output>
  call<Shape = Plain, const Args extends object = object>(
    name: string,
    args: Args & Arguments<Args>,
    options: CallOptions & AsPlain,
  ): Promise<Shape>
  call<const Args extends object>(
    name: string,
    args: Args & Arguments<Args>,
    options: CallOptions & AsArrow,
  ): Promise<Uint8Array>
  call<const Args extends object>(
    name: string,
    args: Args & Arguments<Args>,
    options: CallOptions & AsUnboxed,
  ): Promise<Unboxed>
  call<const Args extends object>(name: string, args?: Args & Arguments<Args>, options?: CallOptions): Promise<RValue>
  async call(name: string, args: unknown = [], options: CallOptions & FormOptions = {}): Promise<unknown> {
    assertOptions('call', options)
    const params = { name, ...encodeArguments(args, options.named ?? undefined), as: formOf(options) }
    return toValue(await this.#moveData(operations.call, params, options), options)
  }

  async #moveData<Params>(operation: Operation<Params, Data>, params: Params, options: SetOptions): Promise<RObject> {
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
    return (value ?? null) as RObject
  }

  /** Lists the variables, and runs none of their code. While R is at `browser()`, they are those of its frame. */
  async objects(options: LookOptions = {}): Promise<ObjectSummary[]> {
    return (await this.ask(operations.objects, {}, options)).objects
  }

  /** Finds what could stand before the cursor, which is an index into `code` and by default its end. */
  complete(code: string, cursor?: number, options: RunOptions = {}): Promise<Completions> {
    return this.ask(operations.complete, { code, cursor }, options)
  }

  /** The recent commands, with who ran each and what came of it. It answers at once, even while R is busy. */
  async transcript(query: TranscriptQuery = {}): Promise<Transcript> {
    assertOptions('transcript', query)
    const { since = 0, limit = 1 } = query
    if (!Number.isInteger(since) || since < 0 || !Number.isInteger(limit) || limit < 1)
      throw new ArfError('INVALID_PARAMS', 'since must be an integer from 0, and limit one from 1')
    return this.#workspace.readTranscript(query)
  }

  /** Notes the workspace as it is now, for `rollback`. */
  async checkpoint(options: RunOptions = {}): Promise<Checkpoint> {
    const made = await this.ask(operations.checkpoint, {}, options)
    const release = async () => void (await this.#workspace.releaseCheckpoint(made.id))
    return { ...made, release, [Symbol.asyncDispose]: release }
  }

  /** Puts the workspace back as it was at a checkpoint, even if R has exited since. Files go back only with `files`. */
  async rollback(checkpoint: Pick<Checkpoint, 'id'> | string, options: RollbackOptions = {}): Promise<RollbackResult> {
    const id = typeof checkpoint === 'string' ? checkpoint : checkpoint?.id
    if (typeof id !== 'string') throw new ArfError('INVALID_PARAMS', 'checkpoint must be a checkpoint, or its id')
    const { lost, files } = await this.ask(
      operations.rollback,
      { checkpoint: id, files: options?.files },
      options,
      'rollback',
    )
    return { lost, ...toFilesField(files, options.files) }
  }

  /** In a session with `recover`, goes back to before the last `steps` calls, and names them, latest first. */
  async undo(options: UndoOptions = {}): Promise<UndoResult> {
    const { undone, lost, kept, files } = await this.ask(
      operations.undo,
      { steps: options.steps, files: options.files },
      options,
      'undo',
    )
    return { undone, lost, ...(kept && { kept }), ...toFilesField(files, options.files) }
  }

  /** Takes the last `undo` back, with the files if that had them. It works until another call changes the workspace. */
  async redo(options: RunOptions = {}): Promise<RedoResult> {
    const { redone, lost, files } = await this.ask(operations.redo, {}, options)
    return { redone, lost, ...toFilesField(files) }
  }

  /** Starts an independent session with the same workspace. The new session is yours to close, and can outlive this session. */
  async fork(options: ForkOptions = {}): Promise<Session> {
    const workspace = this.#workspace
    if (!(workspace instanceof Workspace))
      throw new ArfError('INVALID_PARAMS', 'Only a session of your own can be forked')
    const checkpoint = await this.ask(takeCheckpoint, null, options, 'fork')
    try {
      return new Session(await branch(workspace, checkpoint, options.keepSeed === true), this.#defaults)
    } catch (error) {
      // It is the fork that failed to start, and not this session.
      throw error instanceof ArfError ? new ArfError(error.code, error.message, error.data, 'kept') : error
    } finally {
      await checkpoint.release()
    }
  }

  /**
   * Returns a session on the branch of this name, which is made if there is none. A branch is a fork that shares this
   * session's memory cap, ends with it, and can be merged. It doesn't wait for running code, and starts from before that.
   */
  async branch(name: string): Promise<Session> {
    return (await this.openBranch(name)).session
  }

  /** @internal */
  async openBranch(name: string): Promise<BranchOpening & { session: Session }> {
    const { branches } = this.#workspace
    const shared = this.#shared
    try {
      this.#assertOpen()
      const opening = await branches.open(name, shared?.sharing.admit(shared.role) ?? {})
      const session = new Session(branches.get(name).workspace, this.#defaults)
      session.#end = async () => void (await branches.end(name))
      const generation = session.ownWorkspace?.generation
      if (shared && generation) session.#shared = { role: shared.role, sharing: shared.sharing.ofBranch(generation) }
      return { ...opening, session }
    } catch (error) {
      shared?.sharing.noteOutcome(shared.role, error)
      throw asRError(error)
    }
  }

  /** Copies variables from a branch as one step, and ends the branch. With no names it only ends the branch, at once. */
  async merge(branch: string, names: readonly string[] = [], options: RunOptions = {}): Promise<MergeResult> {
    if (typeof branch !== 'string' || !Array.isArray(names))
      throw new ArfError('INVALID_PARAMS', "merge takes a branch's name, and an array of variables' names")
    if (names.length > 0) return this.ask(operations.merge, { from: branch, names: [...names] }, options)
    if (await this.#workspace.branches.end(branch)) return { conflicts: [], lost: [], ended: true }
    throw new ArfError('INVALID_PARAMS', `There is no branch ${JSON.stringify(branch)}`)
  }

  /** Gives the code that made a variable, a file or the workspace, and checks it in a fresh R. Later calls don't wait for the check. */
  async script(options: ScriptOptions = {}): Promise<Script> {
    return this.ask(
      operations.script,
      { name: options?.name, path: options?.path, check: options?.check },
      options,
      'script',
    )
  }

  /** Writes an image of the workspace, for `startSession({ restore })`. */
  async save(path: string, options: RunOptions = {}): Promise<Survival> {
    if (typeof path !== 'string' || !path) throw new ArfError('INVALID_PARAMS', 'path must be the name of a file')
    return { lost: (await this.ask(operations.save, { path: resolve(path) }, options)).lost }
  }

  /** The memory, CPU time and writing of R and all that it has started. It answers at once, even while R is busy. */
  async usage(): Promise<Usage> {
    if (!(this.#workspace instanceof Workspace))
      throw new ArfError('INVALID_PARAMS', 'Only a session of your own can be measured')
    if (process.platform !== 'linux') throw new ArfError('INVALID_PARAMS', 'A session can be measured only on Linux')
    return this.#workspace.measureUsage()
  }

  /** Interrupts the running call, and resolves with whether there was one. */
  async interrupt(): Promise<boolean> {
    return this.#workspace.interrupt()
  }

  /** Replaces R with a fresh one, whatever state it is in. Calls that are pending fail. */
  async restart(): Promise<void> {
    try {
      this.#assertOpen()
      const replaceR = () => this.#workspace.restart()
      await (this.#shared?.sharing.restart(this.#shared.role, replaceR) ?? replaceR())
    } catch (error) {
      throw asRError(error)
    }
  }

  /** Stops pending calls. A session of your own ends within five seconds, and a connected session keeps running. */
  close(): Promise<void> {
    // The workspace is told first, so that the calls' errors can say that it is closing.
    this.#closing ??= this.#end()
    this.#closed.resolve()
    for (const request of [...this.#pending].reverse()) request.stop('close')
    return this.#closing
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  /** @internal */
  async ask<Params, Value>(
    operation: Operation<Params, Value>,
    params: Params,
    options: LookOptions,
    kind: 'run' | 'look' | 'undo' | 'rollback' | 'fork' | 'script' = operation.worksAtPrompt ? 'look' : 'run',
  ): Promise<Value> {
    assertOptions(kind, options)
    return (await this.#run(operation, params, options)).value as Value
  }

  async #run<Params, Value>(
    operation: Operation<Params, Value>,
    params: Params,
    options: EvalOptions,
  ): Promise<Reply<Value>> {
    const { plot, visible } = this.#defaults
    const shared = this.#shared
    let request: ApiRequest<Value> | undefined
    try {
      this.#assertOpen()
      request = new ApiRequest(
        this.#workspace,
        operation,
        params,
        merged(options, {
          visible: options.visible ?? visible,
          plot: options.plot ? { ...plot, ...options.plot } : plot,
        }),
        shared?.sharing.admit(shared.role),
      )
      this.#pending.add(request)
      const reply = await request.finish()
      const { details } = reply
      const { condition } = details
      shared?.sharing.noteOutcome(shared.role, operation.replacesWorker ? reply.value : details)
      // The workspace finds out what a host's call changed, whether or not the host has asked.
      if (shared && !options.changes) delete details.changes
      if (condition)
        throw new RError('R_ERROR', condition.message, {
          ...condition,
          ...toResult(details),
          ...effectFieldsOf(details),
        })
      return reply
    } catch (error) {
      shared?.sharing.noteOutcome(shared.role, error)
      throw asRError(error)
    } finally {
      if (request) this.#pending.delete(request)
    }
  }

  #assertOpen(): void {
    if (!this.#closing) return
    // Closing a connected session leaves its R running.
    throw closedError(CLOSED, this.#workspace instanceof Workspace ? 'gone' : 'kept')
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
    ...(details.in_browser && { inBrowser: true }),
  }
}

function assertCode(code: unknown): void {
  if (typeof code !== 'string') throw new ArfError('INVALID_PARAMS', `code must be a string, not ${typeof code}`)
}
