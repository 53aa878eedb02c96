import { accessSync, constants, existsSync } from 'node:fs'

import { addon, executable } from '../native/addon.js'
import type { Child, LaunchOptions } from '../native/binding.js'
import { deferred } from '../deferred.js'
import { buildEnvironment, type EnvironmentChanges, type EnvironmentPolicy } from './environment.js'
import { countOption, invalid, SubprocessError } from './error.js'
import { type CleanupReceipt, receiptFor } from './receipt.js'
import { type Ending, statusNumber, Supervision } from './supervision.js'
import { aborted } from './wait.js'

/**
 * The most reads after the child has ended. They empty any pipe, yet stop if a surviving descendant goes on writing.
 */
const READS_AT_END = 128

export interface SpawnOptions {
  cwd?: string
  /** `isolated`, the default, keeps only the variables that programs need. `inherit` keeps all. */
  envPolicy?: EnvironmentPolicy
  /** Applied on top of the policy. */
  env?: EnvironmentChanges
  /** Give the child a group of its own, which ends with it. Default true. If false, only the child is ended. */
  processGroup?: boolean
  /** If false, the default, the child writes to this process's stderr. */
  stderrToStdout?: boolean
  /** Milliseconds from TERM to KILL. Default 100, and never more than half of `cleanupTimeout`. */
  termGrace?: number
  /** Milliseconds for the whole cleanup. Default 500, or twice `termGrace` if that is more. */
  cleanupTimeout?: number
  /** Aborting it closes the child. */
  signal?: AbortSignal
}

export interface Exit {
  /** The exit code, or 128 plus the number of the signal. Null if the guard was lost. */
  status: number | null
  signal: NodeJS.Signals | null
}

/** A guarded child, read and written as plain bytes. Nothing here waits or buffers without bound. */
export class GuardedProcess {
  readonly guardPid: number
  /** Resolves with the child's pid once it runs. */
  readonly started: Promise<number>
  /** Called when reading or writing may get further. */
  onReady: () => void = () => {}
  readonly #native: Child
  readonly #supervision: Supervision
  readonly #hasGroup: boolean
  readonly #started = deferred<number>()
  /** What was in the pipe when the child ended, taken out so that the pipe can close though no one reads. */
  readonly #leftover: Buffer[] = []
  #outputEnded = false
  #closing = false

  constructor(argv: readonly string[], options: SpawnOptions) {
    const launch = toLaunch(argv, options)
    this.#hasGroup = launch.ownGroup
    this.#native = spawnGuard(launch, options.stderrToStdout ?? false, () => this.#onNativeReady(argv))
    this.#supervision = new Supervision(this.#native, launch.budgetMs)
    this.guardPid = this.#native.guardPid()
    this.started = this.#started.promise
  }

  get exited(): Promise<Exit> {
    return this.#supervision.ended.then(({ status }) => ({
      status: status && statusNumber(status),
      signal: status?.signal ?? null,
    }))
  }

  get hasEnded(): boolean {
    return this.#supervision.ending !== undefined
  }

  /** Returns undefined if nothing is waiting, and null at the end of the output. */
  read(): Buffer | null | undefined {
    return this.#leftover.shift() ?? this.#readPipe()
  }

  /** Returns how many bytes the pipe took. It throws if the child can take no more, ever. */
  write(bytes: Uint8Array): number {
    return this.#native.write(bytes)
  }

  endInput(): void {
    this.#native.endInput()
  }

  async close(): Promise<void> {
    this.#closing = true
    this.endInput()
    if (this.hasEnded) this.#release()
    await this.#supervision.close()
    this.onReady()
  }

  receipt(isExpired = false): CleanupReceipt {
    const ending = isExpired ? 'expired' : (this.#supervision.ending ?? 'running')
    return receiptFor(ending, this.#hasGroup, this.#supervision.closeWasAsked)
  }

  #onNativeReady(argv: readonly string[]): void {
    const hadEnded = this.hasEnded
    this.#supervision.note(this.#native.poll())
    const { pid, ending } = this.#supervision
    if (pid !== undefined) this.#started.resolve(pid)
    if (ending && !hadEnded) {
      if (pid === undefined) this.#started.reject(spawnError(argv, ending))
      this.endInput()
      this.#release()
    }
    this.onReady()
  }

  /**
   * Moves what is in the pipe to `#leftover`, and frees the native object if the output is over. Unless the child was
   * closed, a descendant that outlived it may still write to the pipe, which then stays open.
   */
  #release(): void {
    for (let count = 0, bytes; count < READS_AT_END && (bytes = this.#readPipe()); count++) this.#leftover.push(bytes)
    this.#outputEnded ||= this.#closing
    if (this.#outputEnded) this.#native.dispose()
  }

  #readPipe(): Buffer | null | undefined {
    if (this.#outputEnded) return null
    const bytes = this.#native.read()
    if (bytes?.length !== 0) return bytes ?? undefined
    this.#outputEnded = true
    if (this.hasEnded) this.#native.dispose()
    return null
  }
}

export function assertConfirmed(receipt: CleanupReceipt, cause?: unknown): void {
  if (receipt.outcome === 'confirmed') return
  throw new SubprocessError('cleanup_failed', `The child's cleanup is ${receipt.outcome}: ${receipt.reason}`, {
    receipt,
    cause,
  })
}

function toLaunch(argv: readonly string[], options: SpawnOptions): LaunchOptions {
  const { cwd, envPolicy = 'isolated', env, processGroup = true, signal } = options
  const isText = (value: unknown) => typeof value === 'string' && !value.includes('\0')
  if (!Array.isArray(argv) || !argv[0] || !argv.every(isText))
    throw invalid('argv', 'an array of a command and its arguments, without NUL', argv)
  // The system gives the same error for a missing folder as for a missing command, so the folder is checked here.
  if (cwd !== undefined && !(isText(cwd) && existsSync(cwd))) throw invalid('cwd', 'an existing folder', cwd)
  if (signal?.aborted) throw aborted(signal)

  const graceMs = countOption('termGrace', options.termGrace, 100, 0)
  const budgetMs = countOption('cleanupTimeout', options.cleanupTimeout, Math.max(500, 2 * graceMs))
  return {
    guard: '',
    argv: [...argv],
    env: buildEnvironment(envPolicy, env),
    cwd,
    ownGroup: processGroup,
    sweep: false,
    graceMs,
    budgetMs,
  }
}

function spawnGuard(launch: LaunchOptions, mergeStderr: boolean, onReady: () => void): Child {
  let guard: string
  let Native: typeof Child
  try {
    guard = executable('arf-guard')
    accessSync(guard, constants.X_OK)
    Native = addon().Child
  } catch (cause) {
    throw new SubprocessError('guard_unavailable', `The guard is not available: ${(cause as Error).message}`, { cause })
  }
  try {
    return new Native({ ...launch, guard }, mergeStderr, onReady)
  } catch (cause) {
    throw new SubprocessError('spawn_failed', `Could not start ${launch.argv[0]}: ${(cause as Error).message}`, {
      cause,
    })
  }
}

function spawnError([command]: readonly string[], { spawnFailure }: Ending): SubprocessError {
  const message = `Could not start ${command}: ${spawnFailure?.message ?? 'its guard ended first'}`
  return new SubprocessError(spawnFailure?.notFound ? 'not_found' : 'spawn_failed', message)
}
