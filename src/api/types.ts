import type { Output, Plot, PlotOptions, TextOutput } from '../protocol/results.js'
import type { Prompt } from '../worker/listeners.js'

export type { Output, Plot, PlotOptions, TextOutput } from '../protocol/results.js'
export type { Prompt } from '../worker/listeners.js'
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

export interface EvalOptions extends RunOptions {
  plot?: PlotOptions
  /** For a connected session: show the code and its output there. The allowlist then gives way to approval. */
  visible?: boolean
  /** @internal The text keeps the escapes that redraw a line, for a front end that applies them. */
  keepRedraws?: boolean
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
  /** All text and plots, in order. */
  outputs: Output[]
  /** How long R took. */
  durationMs: number
  /** True if text that went to `onOutput`, or plots that went to `onPlot`, were too much to keep here as well. */
  truncated: boolean
}
