// The channel's vocabulary. `crates/r/src/messages.rs` is its other half, and explains each part.
import type { Piece } from '../data/serialize.js'
import type { PlotOptions } from '../protocol/results.js'

export const kinds = { message: 0, stdout: 1, stderr: 2, value: 3, data: 4, attachment: 5, image: 6 } as const

/** An operation as the worker takes it. */
export interface EncodedOperation {
  operation: 'evaluate' | 'value' | 'script' | 'wholeInput' | 'pipedInput' | 'check' | 'helper' | 'checkpoint' | 'quit'
  /** The code, or the name of a function in `crates/r/R`. */
  text: string
  /** A helper's argument, serialized. */
  argument?: Piece[]
}

/**
 * How a request shows in the session.
 * - `captured`: an error is reported and not printed, and the last value is kept from the user's sinks.
 * - `traceless`: captured, and `.Last.value`, `traceback()` and the like are put back afterwards.
 * - `typed`: R prints errors itself and a sink takes every value, as for code typed at the prompt.
 * - `direct`: typed, and its output goes straight to the terminal that R shares. A console gets a copy of R's own text.
 */
export type EvalMode = 'captured' | 'traceless' | 'typed' | 'direct'

export interface RequestSettings {
  evalMode: EvalMode
  hasAnswerer: boolean
  details?: Required<PlotOptions>
  wantsChanges: boolean
  width?: number
  isWatched: boolean
}

export type Urgent =
  | { type: 'tempFolder'; path: string; compartment?: number }
  | { type: 'interrupt' | 'withdraw' | 'link'; id: number }
  | { type: 'interruptCallback' }
  | { type: 'input'; piece: string | null }

export type Outcome = 'success' | 'error' | 'incomplete' | 'syntaxError' | 'interrupted'

/** How far R got with the top-level statements of a request's code. */
export interface Statements {
  begun: number
  completed: number
  seeds: ChosenSeed[]
}

/** R was in the state that `set.seed(seed)` gives, before the statement with this index. */
export interface ChosenSeed {
  statement: number
  seed: number
}

export type WorkerEvent =
  | { type: 'tempVariables'; variables: NodeJS.ProcessEnv }
  | { type: 'ready' | 'begun' | 'plot' | 'keptPlot' | 'page' | 'promptState' | 'widget' | 'history' | 'quitting' }
  | { type: 'woken'; pid: number }
  | { type: 'forked'; pid: number; mayFallBehind: boolean }
  | { type: 'notForked'; obstacle: string }
  | { type: 'withdrawn' | 'promptQueryResult'; id: number }
  | { type: 'printing'; isLast: boolean }
  | { type: 'drawing'; page: number }
  | { type: 'prompt'; text: string; isCode: boolean; outcome: Outcome }
  | { type: 'overCap' | 'callbacks' | 'wantsInput' }
  | { type: 'done'; outcome: Outcome; cwd: string | null; hasFailedValue: boolean; statements: Statements }

export interface RIdentity {
  version: string
  home: string
  /** The last error that a profile printed. */
  error: string | undefined
}
