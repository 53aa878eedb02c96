import type { Failure } from './failure.js'

/** A script is `stopped` if it was running when the command gave up, and `skipped` if it had not begun. */
export type Verdict = { name: 'passed' | 'stopped' | 'skipped' } | { name: 'failed'; failure: Failure }

export interface ScriptResult {
  path: string
  verdict: Verdict
  ms: number
  /** The end of what it printed, if that is wanted for a JUnit file. */
  output?: string
}
