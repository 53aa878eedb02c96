import { vectorOf } from '../data/r-object.js'
import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { Author } from '../protocol/results.js'
import type { VariableChanges } from '../protocol/variable-changes.js'
import type { Exit } from '../worker/listeners.js'
import type { Checkpoint, Source } from './checkpoints/checkpoint.js'
import { exitedError, interruptedError, NOT_STARTED, type Progress, timeoutError } from './failures.js'
import type { Operation } from './operations/operation.js'
import { run, type Script } from './operations/run.js'
import type { TextOptions } from './output/clean-text.js'
import type { RequestOptions } from './request-options.js'
import type { Reply, Request } from './request.js'
import { callHelper } from './worker-call.js'

export interface ForkedScript extends Script {
  variables: VariableChanges
  /** The id of a checkpoint to fork. By default it is the workspace as it is in the request's turn. */
  checkpoint?: string | null
}

export interface ForkOptions extends RequestOptions {
  /** Resolves with the next piece of the caller's stdin, or with null at its end. It must not reject. */
  readInput?(): Promise<Buffer | null>
}

/** These serve a fork outside its request, as at R's exit. */
export type ForkHooks = TextOptions & Pick<ForkOptions, 'readInput'>

/** What a script's run uses of its fork, which is a workspace too. */
interface Fork {
  readonly ready: Promise<unknown>
  readonly lost: string[]
  run<Params, Value>(operation: Operation<Params, Value>, params: Params, options: RequestOptions): Request<Value>
  stop(cause: string, force: boolean): Promise<Exit>
  close(cause: string): Promise<void>
}

/** What the forks need of the workspace that they are made from. */
export interface ForkSource {
  /** Why it can have no forks, if it can't. */
  readonly obstacle: string | undefined
  /** It is set once the workspace takes no new work. */
  refusal(): ArfError | undefined
  takeCheckpoint(asking: RequestOptions): Request<Checkpoint>
  findCheckpoint(id: string): Checkpoint
  start(checkpoint: Checkpoint, hooks: ForkHooks): Fork
  note(command: string, author: Author | undefined): Promise<void>
}

/** The scripts that are running in forks of a workspace. Nothing that one does in R reaches that workspace. */
export class ScriptForks {
  readonly #source: ForkSource
  readonly #running = new Set<ScriptFork>()

  constructor(source: ForkSource) {
    this.#source = source
  }

  get obstacle(): string | undefined {
    return this.#source.obstacle
  }

  /** Resolves once the forks that there are now have gone. */
  get settled(): Promise<unknown> {
    return Promise.allSettled([...this.#running].map(({ result }) => result))
  }

  /** There must be no obstacle. It throws if the script is refused at once. */
  run(script: ForkedScript, options: ForkOptions): ScriptFork {
    const refusal = this.#source.refusal()
    if (refusal) throw refusal
    if (this.#running.size >= limits.scriptForks)
      throw new ArfError('QUEUE_FULL', `A session runs at most ${limits.scriptForks} scripts in forks at once`)
    const fork = new ScriptFork(this.#source, script, options)
    const forget = () => this.#running.delete(fork)
    this.#running.add(fork)
    fork.result.then(forget, forget)
    return fork
  }

  cancelAll(): void {
    for (const fork of this.#running) fork.cancel()
  }
}

/** One script's run, from its checkpoint to its fork's exit. */
class ScriptFork {
  /** Settles once the fork has gone. An error never says that the session's workspace has, unless that is so. */
  readonly result: Promise<Reply<{ status: number }>>
  readonly #stopper = new AbortController()
  readonly #options: ForkOptions
  readonly #timer: NodeJS.Timeout | undefined

  constructor(source: ForkSource, script: ForkedScript, options: ForkOptions) {
    const { timeoutMs, waitedMs = 0 } = options
    this.#options = options
    if (timeoutMs !== undefined) this.#timer = setTimeout(() => this.#stopper.abort('timeout'), timeoutMs - waitedMs)
    this.result = this.#run(source, script)
      .catch((error: unknown) => Promise.reject(this.#explainStop(error)))
      .finally(() => clearTimeout(this.#timer))
  }

  cancel(): void {
    this.#stopper.abort('interrupt')
  }

  /** No one could learn what a script came to once its caller has gone, so it ends as a killed Rscript does. */
  abandon(): void {
    this.cancel()
  }

  async #run(source: ForkSource, script: ForkedScript): Promise<Reply<{ status: number }>> {
    const { onText, keepRedraws, readInput, ifStartedAt } = this.#options
    const named = typeof script.checkpoint === 'string' && source.findCheckpoint(script.checkpoint)
    const checkpoint = named || (await this.#follow(source.takeCheckpoint({ ifStartedAt }), ({ value }) => value))
    let fork: Fork | undefined
    try {
      fork = source.start(forScript(checkpoint, script.variables, readInput !== undefined), {
        onText,
        keepRedraws,
        readInput,
      })
      const noting = source.note(`# in a fork: ${JSON.stringify(script.path)}\n${script.code}`, this.#options.author)
      return await this.#runIn(fork, script).finally(() => noting)
    } finally {
      await fork?.close('The script has ended')
      if (!named) await checkpoint.release()
    }
  }

  async #runIn(fork: Fork, script: Script): Promise<Reply<{ status: number }>> {
    const end = () => void fork.close('The script was stopped')
    await this.#stoppingWith(end, fork.ready).catch(({ code, message }: ArfError) => {
      throw new ArfError(code, `The fork could not be made: ${message}`, NOT_STARTED, 'kept')
    })
    for (const lost of fork.lost) await this.#options.onText?.('stderr', `Warning: the fork has lost ${lost}\n`)
    const request = fork.run(run, script, { ...this.#options, timeoutMs: undefined, ifStartedAt: undefined })
    const reply = await this.#follow(request, ({ result }) => result).catch(async (error: ArfError) => {
      if (error.workspace !== 'gone') throw error
      const { workspace: _, ...progress } = error.data ?? {}
      throw forkExitedError(await fork.stop('The script has ended', true), progress as Progress)
    })

    // R's own exit runs what the script has left for it, such as the finalizers of packages' objects.
    const exit = await this.#stoppingWith(end, fork.stop('The script has ended', false))
    if (this.#stopper.signal.aborted) throw interruptedError({ started: true, running: false })
    if (exit.status?.code !== 0) throw forkExitedError(exit, { started: true, running: false })
    return reply
  }

  #follow<Value, Result>(request: Request<Value>, pick: (request: Request<Value>) => Promise<Result>): Promise<Result> {
    return this.#stoppingWith(() => request.cancel(), pick(request))
  }

  #stoppingWith<Result>(stop: () => void, work: Promise<Result>): Promise<Result> {
    const { signal } = this.#stopper
    if (signal.aborted) stop()
    signal.addEventListener('abort', stop)
    return work.finally(() => signal.removeEventListener('abort', stop))
  }

  /** However a stopped fork has ended, the stop is the cause. */
  #explainStop(error: unknown): unknown {
    const { aborted, reason } = this.#stopper.signal
    if (!aborted || !(error instanceof ArfError)) return error
    const { stdout, stderr, started } = error.data ?? {}
    const progress: Progress = started ? { started: true, running: false, stdout, stderr } : NOT_STARTED
    return reason === 'timeout' ? timeoutError(this.#options.timeoutMs, progress) : interruptedError(progress)
  }
}

function forScript(checkpoint: Checkpoint, { set, unset }: VariableChanges, hasInput: boolean): Checkpoint {
  const texts = (values: string[]) => vectorOf('character', values)
  const fields = { names: texts(Object.keys(set)), values: texts(Object.values(set)), unset: texts(unset) }
  const setUp: Source['setUp'] = async (worker, seed) => {
    const lost = await checkpoint.setUp(worker, seed)
    await callHelper(worker, 'become_script_fork', { ...fields, has_input: hasInput })
    return lost
  }
  return { ...checkpoint, setUp }
}

/** Only the fork has gone, so the session's workspace is kept. */
function forkExitedError(exit: Exit, progress: Progress): ArfError {
  const { code, message, data } = exitedError(exit, progress)
  return new ArfError(code, message, data, 'kept')
}
