import { refuseSizes } from '../../data/capacity.js'
import { noMappingAt } from '../../data/no-mapping.js'
import { field, numbers, type RObject, strings } from '../../data/r-object.js'
import { Serialized } from '../../data/serialize.js'
import { Unserializer } from '../../data/unserialize.js'
import { tooLargeError } from '../../protocol/errors.js'
import type { Changes, Details, Plot, PlotOptions, Widget } from '../../protocol/results.js'
import type { RequestOutputListener, Stall, Stream } from '../../worker/listeners.js'
import type { Manner } from '../../worker/messages.js'
import { CleanText, type TextOptions } from './clean-text.js'
import { Explanations } from './explanations.js'
import { readChanges, readCondition, readWarnings } from './report.js'
import { Transcript } from './transcript.js'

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
  onPlot?(plot: Plot): Stall
  /** The caller gets all text through `onText`, so passing the limit loses nothing and is no error. */
  isStreamed?: boolean
  /** The reply's value is the `Serialized` bytes of the object, and is not decoded. */
  staysSerialized?: boolean
  /** If this is false, the reply has no text. */
  keepsOutput?: boolean
}

/** Gathers all that one request puts out, within the limits. */
export class Collector extends CleanText implements RequestOutputListener {
  /** They go into the error's message, or into stderr if there is no error. */
  readonly explanations = new Explanations()
  /** If they were asked for. The reply or the error holds this very object, which is filled in before anyone sees it. */
  readonly changes: Changes | undefined
  readonly #options: OutputOptions
  readonly #limits: OutputLimits
  readonly #transcript: Transcript
  readonly #keepsEveryValue: boolean
  #keepsThisValue = true
  #object: Unserializer | undefined
  readonly #pieces: Buffer[] = []
  #objectBytes = 0

  constructor(options: OutputOptions, manner: Manner, limits: OutputLimits) {
    super(options)
    this.#options = options
    this.#limits = limits
    this.changes = options.changes ? { ...readChanges(null), files: [] } : undefined
    this.#transcript = new Transcript(limits.outputBytes)
    this.#keepsEveryValue = options.details !== undefined || manner === 'typed'
  }

  /** For the `data` of an error that cut the request short. */
  get soFar(): Record<string, unknown> {
    const transcript = this.#transcript
    const soFar = { ...transcript.soFar, ...(this.changes && { changes: this.changes }) }
    if (!this.#options.details) return soFar
    return { ...soFar, plots: transcript.plots, outputs: transcript.outputs }
  }

  onValue(isLast: boolean): void {
    this.endStream('value')
    this.#keepsThisValue = isLast || this.#keepsEveryValue
    this.#transcript.beginValue(isLast)
  }

  onDrawing(page: number): void {
    this.#transcript.markDrawing(page)
  }

  onPlot(plot: Plot): Stall {
    this.#transcript.addPlot(plot)
    return this.#options.onPlot?.(plot)
  }

  onWidget(widget: Widget): void {
    if (this.#options.details) this.#transcript.addWidget(widget)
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

  printExplanations(): void {
    for (const line of this.explanations.take(false)) void this.onText('stderr', `${line}\n`)
  }

  /** It throws if output was lost to a limit, since cut output must never pass for a success. */
  details(hasFailed: boolean, report: RObject, durationMs: number): Details {
    const { isStreamed, onPlot } = this.#options
    const limit = this.#limits.outputBytes
    const transcript = this.#transcript
    const { isCut, excessPlotBytes } = transcript
    const condition = hasFailed ? readCondition(report) : null
    if (condition) condition.message = [condition.message, ...this.explanations.take(true)].join('\n')
    const error = condition?.message ?? null
    if (error !== null && error.length > limit)
      throw tooLargeError("its error's message", { size: error.length, limit, error: error.slice(0, 1000) })
    if (isCut && !isStreamed) throw tooLargeError('its output', { ...transcript.soFar, error })
    if (excessPlotBytes && !onPlot) throw tooLargeError('its plots', { size: excessPlotBytes, limit })
    return {
      stdout: transcript.stdout,
      stderr: transcript.stderr,
      value: hasFailed ? null : transcript.value,
      error,
      condition,
      warnings: readWarnings(report),
      plots: transcript.plots,
      outputs: transcript.outputs,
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

  protected override onText(stream: Stream, text: string): Stall {
    if (stream === 'value' && !this.#keepsThisValue) return
    if (this.#options.keepsOutput !== false) this.#transcript.add(stream, text)
    return super.onText(stream, text)
  }
}
