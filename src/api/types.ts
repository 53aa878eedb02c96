import type { Changes, Output, Plot, PlotOptions, SandboxStatus, TextOutput } from '../protocol/results.js'
import type { Allowance } from '../sandbox/refusals.js'
import type { Prompt } from '../worker/listeners.js'
import type { ScriptWish } from '../workspace/script/script.js'

export type {
  Changes,
  Output,
  Plot,
  PlotOptions,
  TextOutput,
  Transcript,
  TranscriptEntry,
  VariableKind,
  Widget,
} from '../protocol/results.js'
export type { Prompt } from '../worker/listeners.js'
export type { Completions } from '../workspace/operations/complete.js'
export type { MergeResult } from '../workspace/operations/merge.js'
export type { Script, ScriptWish } from '../workspace/script/script.js'
export type { Help } from '../workspace/operations/help.js'
export type { Inspection } from '../workspace/operations/inspect.js'
export type { TranscriptQuery } from '../workspace/transcript/log.js'
export type { ObjectSummary } from '../workspace/operations/objects.js'

export interface RunOptions {
  /** Aborting it interrupts R and keeps the workspace. A call that is still queued is dropped. */
  signal?: AbortSignal
  /** Milliseconds, time in the queue included. It acts like `signal`. By default there is none. */
  timeout?: number
  /** Gets text as it appears. R waits while a returned promise is pending. */
  onOutput?(output: TextOutput): unknown
  /** Gets each page when it is finished, and an open page when R stops at a prompt or at the end. R waits for a promise. */
  onPlot?(plot: Plot): unknown
  /** Answers `readline()`, `menu()` and `browser()`. Null or undefined declines, as if there were no handler. */
  onInput?(prompt: Prompt): string | null | undefined | Promise<string | null | undefined>
}

export interface LookOptions extends RunOptions {
  /** While code is running, don't wait for it: answer from the checkpoint before it. That needs `recover`. */
  stale?: boolean
}

export interface EvalOptions extends RunOptions {
  plot?: PlotOptions
  /** If the code fails, times out or is interrupted, the workspace goes back to how it was before. Files do not. */
  atomic?: boolean
  /** Find out what the code does to the workspace, for the `changes` of the result or the error. */
  changes?: boolean
  /** The columns that R prints in, in place of its default of 80. */
  width?: number
  /** For a connected session: show the code and its output there. The allowlist then gives way to approval. */
  visible?: boolean
  /** @internal As in `LookOptions`. */
  stale?: boolean
  /** @internal The text keeps the escapes that redraw a line, for a front end that applies them. */
  keepRedraws?: boolean
  /** @internal Gets what the reply says that the sandbox refused, for a front end that can ask the person itself. */
  onRefused?(allowances: Allowance[]): void
}

export interface EvalResult {
  /** Includes every printed value but the last. */
  stdout: string
  /** Messages and warnings. */
  stderr: string
  /** The last expression's value as printed, or null if it was invisible. */
  value: string | null
  /** The message of each warning. */
  warnings: string[]
  /** One for each page that the call drew or changed. */
  plots: Plot[]
  /** All text, plots and widgets, in order. */
  outputs: Output[]
  /** How long R took. */
  durationMs: number
  /** True if text that went to `onOutput`, or plots that went to `onPlot`, were too much to keep here as well. */
  truncated: boolean
  /** Only with the option `changes`. */
  changes?: Changes
  /** Only if the code ran in the frame that the person at the console is debugging. */
  inBrowser?: true
}

/** A moment that the workspace can go back to, any number of times. */
export interface Checkpoint extends AsyncDisposable {
  readonly id: string
  /** A `fork` has all of R's state. An `image` lacks what packages keep for themselves, and is slower. */
  readonly kind: 'fork' | 'image'
  /** For an image: why R could not be forked. */
  readonly reason?: string
  /** Frees the memory or the file that it holds. Closing a session of your own does that too. */
  release(): Promise<void>
}

export interface SandboxReport extends Omit<SandboxStatus, 'not_enforced'> {
  /** A sentence for each thing that this system can't enforce. */
  notEnforced: string[]
}

export interface Survival {
  /** What did not survive, such as a socket or a file that was open for writing, in words. */
  lost: string[]
}

export interface RollbackOptions extends RunOptions {
  /** Put files back too. That needs the sandbox, on Linux. */
  files?: boolean
}

export interface UndoOptions extends RollbackOptions {
  /** How many calls to undo. The default is 1. */
  steps?: number
}

/** What going back did to files. Paths are relative to the working folder if they are in it. */
export interface RestoredFiles {
  restored: string[]
  removed: string[]
  /** These were left alone, since someone else or a background program may have changed them. */
  changedSince: string[]
  /** These were left alone, since there was no room to keep what they held. */
  notKept: string[]
  /** These could not be written. */
  failed: string[]
  /** There were other changes, which were not recorded. */
  incomplete: boolean
}

export interface RollbackResult extends Survival {
  /** Only with the option `files`. It is null if the session keeps no files, and so has restored none. */
  files?: RestoredFiles | null
}

export interface UndoResult extends RollbackResult {
  /** The code of the calls that were undone, latest first. */
  undone: string[]
  /** In a session that has tools: the variables that your own calls had changed since, which stay as you left them. */
  kept?: string[]
}

export interface RedoResult extends RollbackResult {
  /** The code of the calls that were brought back, earliest first. */
  redone: string[]
}

export interface ScriptOptions extends ScriptWish, Pick<RunOptions, 'signal' | 'timeout'> {}

export interface ForkOptions extends Pick<RunOptions, 'signal' | 'timeout'> {
  /** Go on with the same random numbers as this session. By default the fork gets a stream of its own. */
  keepSeed?: boolean
}
