import { refuseSizes } from '../../data/capacity.js'
import { noMappingAt } from '../../data/no-mapping.js'
import { field, numbers, type RObject, strings } from '../../data/r-object.js'
import { Serialized } from '../../data/serialize.js'
import { Unserializer } from '../../data/unserialize.js'
import { tooLargeError } from '../../protocol/errors.js'
import type { Changes, Details, Plot, PlotOptions, Widget } from '../../protocol/results.js'
import type { Allowance, Explanation } from '../../sandbox/refusals.js'
import type { Prompt, RequestEnding, RequestOutputListener, Drain, Stream } from '../../worker/listeners.js'
import type { EvalMode, Outcome } from '../../worker/messages.js'
import { CleanText, type TextOptions } from './clean-text.js'
import { Explanations } from './explanations.js'
import { readChanges, readCondition, readWarnings } from './report.js'
import { Sequence } from './sequence.js'
import { stripEscapes } from './text.js'

export interface OutputLimits {
  /** For a request's text, for its plots, and for its error's message. */
  outputBytes: number
  valueBytes: number
}

export interface ValueLimits {
  valueBytes: number
  staysSerialized: boolean
}

export interface OutputOptions extends TextOptions {
  /** Asks for warnings, a traceback, earlier values' text, and plots in this style. */
  details?: PlotOptions
  /** Asks what the code did to the workspace. */
  changes?: boolean
  /** Gets each plot as it is handed over, so that plots passing the limit lose nothing and are no error. */
  onPlot?(plot: Plot): Drain
  /** The caller gets all text through `onText`, so passing the limit loses nothing and is no error. */
  isStreamed?: boolean
  /** The reply's value is the `Serialized` bytes of the object, and is not decoded. */
  staysSerialized?: boolean
  /** If false, the reply has no text. */
  keepsOutput?: boolean
  /** For a client's request that a person watches: shows them its text, with the escapes that `spared` matches. */
  screen?: { onText(stream: Stream, text: string): Drain; spared: RegExp[] }
}

/** Hears of all that a request puts out, whatever its caller wanted. */
export interface OutputObserver {
  onText(text: string): void
  onPlot(plot: Plot): void
  onKeptPlot(key: string): void
  onAnswer(text: string): void
  onBrowserLine(code: string): void
  onBrowserLineEnd(outcome: Outcome, error: string | null): void
}

/** Gathers all that one request puts out, within the limits. */
export class Collector extends CleanText implements RequestOutputListener {
  /** Explanations go into the error's message, or into stderr if there is no error. */
  readonly #explanations = new Explanations()
  /**
   * Set if the request asked for changes. The reply or the error holds this very object, which is filled in before
   * anyone sees it.
   */
  readonly changes: Changes | undefined
  observer: OutputObserver | undefined
  /** The first error that one of these methods threw at the worker. Some of the output is then lost. */
  fault: unknown
  /** Whether a prompt of the request's has been given an answer. */
  wasAnswered = false
  readonly #screen: CleanText | undefined
  readonly #options: OutputOptions
  readonly #limits: OutputLimits
  readonly #sequence: Sequence
  readonly #keepsEveryValue: boolean
  #keepsThisValue = true
  #object: Unserializer | undefined
  readonly #pieces: Buffer[] = []
  #objectBytes = 0

  constructor(options: OutputOptions, evalMode: EvalMode, limits: OutputLimits) {
    super(options)
    this.#options = options
    this.#limits = limits
    this.#screen = options.screen && new CleanText(options.screen, options.screen.spared)
    this.changes = options.changes ? { ...readChanges(null), files: [], overwritten: [], deleted: [] } : undefined
    this.#sequence = new Sequence(limits.outputBytes)
    this.#keepsEveryValue = options.details !== undefined || evalMode === 'typed'
  }

  /** What would have let through the refusals that the reply tells of. */
  get refused(): Allowance[] {
    return this.#explanations.allowances
  }

  /** For the `data` of an error that cut the request short. */
  get soFar(): Record<string, unknown> {
    const sequence = this.#sequence
    const soFar = { ...sequence.soFar, ...(this.changes && { changes: this.changes }) }
    if (!this.#options.details) return soFar
    return { ...soFar, plots: sequence.plots, outputs: sequence.outputs }
  }

  override onBytes(stream: Stream, bytes: Buffer): Drain {
    void this.#screen?.onBytes(stream, bytes)
    return super.onBytes(stream, bytes)
  }

  override onEndOfText(): void {
    this.#screen?.onEndOfText()
    super.onEndOfText()
  }

  override async onPrompt(prompt: Prompt): Promise<string | null> {
    const answer = await super.onPrompt(prompt)
    this.wasAnswered ||= answer !== null
    if (answer && prompt.isCode) this.observer?.onBrowserLine(answer)
    else if (answer) this.onAnswer(answer)
    return answer
  }

  onBrowserLineEnd(outcome: Outcome, report: RObject): void {
    this.observer?.onBrowserLineEnd(outcome, outcome === 'error' ? readCondition(report).message : null)
  }

  onAnswer(text: string): void {
    this.observer?.onAnswer(text)
  }

  onKeptPlot(key: string): void {
    this.observer?.onKeptPlot(key)
  }

  onPage(text: string): void {
    void this.onText('stdout', stripEscapes(text))
  }

  onValue(isLast: boolean): void {
    this.endStream('value')
    this.#keepsThisValue = isLast || this.#keepsEveryValue
    this.#sequence.beginValue(isLast)
  }

  onDrawing(page: number): void {
    this.#sequence.markDrawing(page)
  }

  onPlot(plot: Plot): Drain {
    this.#sequence.addPlot(plot)
    this.observer?.onPlot(plot)
    return this.#options.onPlot?.(plot)
  }

  onWidget(widget: Widget): void {
    if (this.#options.details) this.#sequence.addWidget(widget)
  }

  /** With no report, the workspace is as it was. */
  noteChanges(report: RObject): void {
    if (this.changes) Object.assign(this.changes, readChanges(report))
  }

  onData(bytes: Buffer): void {
    if ((this.#objectBytes += bytes.length) > this.#limits.valueBytes) this.#pieces.length = 0
    else if (this.#options.staysSerialized) this.#pieces.push(Buffer.from(bytes))
    else (this.#object ??= new Unserializer()).push(bytes)
  }

  noteCode(code: string): void {
    this.#explanations.noteCode(code)
  }

  onExplanation(explanation: Explanation): void {
    this.#explanations.add(explanation)
    if (explanation.toldIf === 'named') this.#printNamed()
  }

  onFault(error: unknown): void {
    this.fault ??= error
  }

  assertWhole(): void {
    if (this.fault !== undefined) throw this.fault
  }

  /** For a request that ended with no R error. Code also fails by a warning or a value, or by never finishing. */
  printExplanations(ending: RequestEnding): void {
    const hasFailed = ending.outcome !== 'success' || ending.hasFailedValue || readWarnings(ending.report).length > 0
    for (const line of this.#explanations.take(hasFailed)) this.printLine(line)
  }

  printLine(line: string): void {
    void this.onText('stderr', `${line}\n`)
  }

  /** Throws if output was lost to a limit, since cut output must never pass for a success. */
  details(hasFailed: boolean, report: RObject, durationMs: number): Details {
    const { isStreamed, onPlot } = this.#options
    const limit = this.#limits.outputBytes
    const sequence = this.#sequence
    const { isCut, excessPlotBytes } = sequence
    const condition = hasFailed ? readCondition(report) : null
    if (condition) {
      this.#explanations.noteOutput(condition.message)
      condition.message = [condition.message, ...this.#explanations.take(true)].join('\n')
    }
    const error = condition?.message ?? null
    if (error !== null && error.length > limit)
      throw tooLargeError("its error's message", { size: error.length, limit, error: error.slice(0, 1000) })
    if (isCut && !isStreamed) throw tooLargeError('its output', { ...sequence.soFar, error })
    if (excessPlotBytes && !onPlot) throw tooLargeError('its plots', { size: excessPlotBytes, limit })
    return {
      stdout: sequence.stdout,
      stderr: sequence.stderr,
      value: hasFailed ? null : sequence.value,
      error,
      condition,
      warnings: readWarnings(report),
      plots: sequence.plots,
      outputs: sequence.outputs,
      duration_ms: durationMs,
      truncated: isCut || excessPlotBytes !== undefined,
      ...(this.changes && { changes: this.changes }),
    }
  }

  /** The object that a successful request returned. */
  object(report: RObject): RObject | Serialized {
    const limit = this.#limits.valueBytes
    const refusal = field(report, 'refusal')
    const [unmapped, place = ''] = strings(field(refusal, 'unmapped'))
    if (unmapped) throw noMappingAt(unmapped, place)
    if (refusal) refuseSizes(numbers(field(refusal, 'sizes')), limit)
    if (this.#objectBytes > limit) throw tooLargeError('its value', { size: this.#objectBytes, limit })
    return this.#options.staysSerialized ? new Serialized(this.#pieces.splice(0)) : (this.#object?.end() ?? null)
  }

  protected override onText(stream: Stream, text: string): Drain {
    this.observer?.onText(text)
    if (stream === 'value' && !this.#keepsThisValue) return
    if (this.#options.keepsOutput !== false) this.#sequence.add(stream, text)
    const drain = super.onText(stream, text)
    this.#explanations.noteOutput(text)
    if (text.endsWith('\n')) this.#printNamed()
    return drain
  }

  /** A server runs until it is stopped, so what is said of its port can't wait for the request's end. */
  #printNamed(): void {
    for (const line of this.#explanations.takeNamed(({ toldIf }) => toldIf === 'named')) this.printLine(line)
  }
}
