// The events that a worker reports to its listeners.
import type { RObject } from '../data/r-object.js'
import type { Plot, TextOutput, Widget } from '../protocol/results.js'
import type { Explanation } from '../sandbox/refusals.js'
import type { ExitStatus } from '../subprocess/supervision.js'
import type { Outcome, Statements } from './messages.js'
import type { Sleeper } from './sleeper.js'

export type Stream = TextOutput['type']

/** Backpressure: a listener that returns a promise pauses R's output until the promise settles. */
export type Drain = Promise<unknown> | void

export interface Prompt {
  text: string
  /** True at the prompt of `browser()`, where the answer is R code or one of the browser's commands. */
  isCode: boolean
}

/** Bytes that are passed to a listener are overwritten once it returns. */
export interface OutputListener {
  onBytes(stream: Stream, bytes: Buffer): Drain
  /** The text so far is complete, so an unfinished character or escape can be flushed. */
  onEndOfText(): void
  /** The sandbox or the memory cap has stopped something. */
  onExplanation(explanation: Explanation): void
  /** Resolves with the answer, or with null to decline. The promise must not reject. */
  onPrompt?(prompt: Prompt): Promise<string | null>
}

/** Hears of what belongs to no request, the output of start-up included. */
export interface IdleListener extends OutputListener {
  /** Adds lines to the history, and resolves with its last `wanted` commands as one text. The promise must not reject. */
  onHistory(added: string[], wanted: number): Promise<string>
  /** Resolves with the next piece of R's stdin, or with null at its end. The promise must not reject. */
  readInput?(): Promise<Buffer | null>
}

export interface RequestOutputListener extends OutputListener {
  /** The `value` text that follows is a new value's. */
  onValue(isLast: boolean): void
  /** The request began to draw on this page here. */
  onDrawing(page: number): void
  /** A page that changes after a prompt comes again. */
  onPlot(plot: Plot): Drain
  /** R has kept a page of the person's, and can make its image when it is given this key. */
  onKeptPlot(key: string): void
  /** Text, such as help, that is for the client and not for the person's screen. */
  onPage(text: string): void
  onWidget(widget: Widget): void
  /** R asks for code, so it is done with any line that the browser was given. */
  onBrowserLineEnd(outcome: Outcome, report: RObject): void
  /** A prompt that is not for code was given this answer, which may be a secret. */
  onAnswer(text: string): void
  /** Part of the serialized object that the request returns. */
  onData(bytes: Buffer): void
  /** One of the methods above threw this error. R and the channel still work, but some of the request's output is lost. */
  onFault(error: unknown): void
}

export interface RequestListener {
  output: RequestOutputListener
  onBegun?(): void
  /** R's children have been killed for passing the memory cap. `cause` is a sentence with no full stop. */
  onChildrenKilled(cause: string): void
  /** Part of the image that the request was to send. It must not throw. */
  onImage?(bytes: Buffer): Drain
  /** Follows the `onFault` of `output`. */
  onOutputLost?(): void
  /** Called exactly once, as the listener's last event. */
  onEnd(ending: RequestEnding): void
}

/** What came of asking for a checkpoint. The sleeper is the listener's to release. */
export type Fork = { sleeper: Sleeper } | { obstacle: string }

export type RequestEnding =
  /** `value` is the result of a prompt query. Any other value comes through `onData`. `Event::Done` explains `hasFailedValue`. */
  | {
      outcome: Outcome
      cwd: string | null
      report: RObject
      value?: RObject
      fork?: Fork
      hasFailedValue?: boolean
      statements?: Statements
    }
  | { outcome: 'exited'; exit: Exit }
  /** R had not begun the request, and never will. */
  | { outcome: 'withdrawn' }
  /** R is still running the request, and the owner has stopped listening. */
  | { outcome: 'detached' }
  /** R left the prompt before it could answer the prompt query. */
  | { outcome: 'leftPrompt' }

export interface Exit {
  /** Null means that the guard was lost, and R's status with it. */
  status: ExitStatus | null
  /** A sentence that says how R ended, with no full stop. */
  cause: string
  /** False if R left by its normal exit, as after `quit()`. */
  isCrash: boolean
  /** Whether arf killed R. */
  wasKilled: boolean
  /** Whether every event that R ever sent has been read. If not, a missing event proves nothing. */
  areAllEventsRead: boolean
}

/** What a console's prompt depends on. A prompt is empty unless the person has set it with `options()`. */
export interface PromptState {
  cwd: string
  prompt: string
  continuation: string
}
