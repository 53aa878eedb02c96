import { ArfError } from '../protocol/errors.js'
import type { Condition, Details, ObjectSummary, Plot, PlotOptions } from '../protocol/results.js'
import { Call, type CallOptions, type Finished } from './call.js'
import { assertWasSent } from './data/capacity.js'
import type { RObject } from './data/r-object.js'
import { Unserializer } from './data/unserialize.js'
import { tooLargeError } from './failures.js'
import { readCondition, readObjects, readWarnings } from './report.js'
import type { Runtime } from './runtime.js'
import { normalizeCode } from './code.js'
import { Transcript } from './transcript.js'
import { plotStyle } from './plot-style.js'
import { toAction, type Work } from './work.js'
import type { RequestListener } from './worker.js'

export interface EvaluationOptions
  extends Omit<CallOptions, 'soFar'>, Partial<Pick<RequestListener, 'onText' | 'onPrompt'>> {
  /** Gets each plot as it is handed over, so that plots passing the limit lose nothing and are no error. */
  onPlot?(plot: Plot): Promise<unknown> | void
  /** The most output to collect. Without it none is collected. */
  outputLimit?: number
  /** The most that a returned object may take. Without it there is no limit. */
  objectLimit?: number
  /** The caller gets all text through `onText`, so passing the limit loses nothing and is no error. */
  isStreamed?: boolean
  /** Asks for warnings, a traceback, earlier values' text, and plots in this style. */
  details?: PlotOptions
  /** R prints errors itself and a sink takes every value, as for code typed at the prompt. */
  asTyped?: boolean
  /** Output goes straight to the terminal that R shares, and none comes here. */
  direct?: boolean
  /** `.Last.value`, `traceback()` and the like are put back afterwards, and `options(error)` is not run. */
  traceless?: boolean
  /** The text keeps the escapes that redraw a line. */
  keepRedraws?: boolean
}

export interface Evaluated {
  outcome: 'success' | 'error' | 'syntaxError'
  details: Details
  object: RObject
  objects?: ObjectSummary[]
}

/** The one way in which R is put to work, whichever front end asked. */
export class Evaluation {
  readonly call: Call
  readonly result: Promise<Evaluated>
  readonly #options: EvaluationOptions
  readonly #transcript: Transcript
  #object: Unserializer | undefined
  #objectBytes = 0

  constructor(runtime: Runtime, work: Work, options: EvaluationOptions) {
    const { details, asTyped, onPrompt, timeoutMs, waitedMs, interruptOnTimeout, onCompletion } = options
    this.#options = options
    this.#transcript = new Transcript(options.outputLimit ?? 0)
    const action = toAction(work, options.objectLimit)
    action.asTyped = asTyped
    action.direct = options.direct
    action.traceless = options.traceless
    action.answers = onPrompt !== undefined
    action.details = details && plotStyle(details)
    const callOptions = { timeoutMs, waitedMs, interruptOnTimeout, onCompletion, soFar: () => this.#soFar() }
    this.call = new Call(runtime, { action, listener: this.#listener() }, callOptions)
    this.result = this.call.result.then((finished) => this.#conclude(work, finished))
  }

  /** Drops the work if it is queued, and interrupts it if it is running. */
  cancel(): void {
    this.call.cancel()
  }

  /** Drops the work only if it is queued. */
  abandon(): void {
    this.call.abandon()
  }

  #listener(): RequestListener {
    const { outputLimit, objectLimit = Infinity, details, asTyped, onText, onPlot, onPrompt } = this.#options
    const transcript = this.#transcript
    let keepValue = true
    return {
      onPrompt,
      onDrawing: (page) => transcript.markDrawing(page),
      onPlot(plot, page) {
        transcript.addPlot(plot, page)
        return onPlot?.(plot)
      },
      onValue(isLast) {
        keepValue = isLast || details !== undefined || asTyped === true
        transcript.beginValue(isLast)
      },
      onText(stream, text) {
        if (stream === 'value' && !keepValue) return
        if (outputLimit !== undefined) transcript.add(stream, text)
        return onText?.(stream, text)
      },
      keepRedraws: this.#options.keepRedraws,
      onData: (bytes) => {
        if ((this.#objectBytes += bytes.length) <= objectLimit) (this.#object ??= new Unserializer()).push(bytes)
      },
    }
  }

  #soFar(): Record<string, unknown> {
    const transcript = this.#transcript
    return this.#options.details
      ? { ...transcript.soFar, plots: transcript.plots, outputs: transcript.outputs }
      : transcript.soFar
  }

  #conclude(work: Work, finished: Finished): Evaluated {
    const { outputLimit: limit = Infinity, objectLimit = Infinity, isStreamed, onPlot } = this.#options
    const transcript = this.#transcript
    const condition = conditionOf(finished)
    const error = condition?.message ?? null
    if (error !== null && error.length > limit)
      throw tooLargeError("its error's message", { size: error.length, limit, error: error.slice(0, 1000) })
    if (transcript.isCut && !isStreamed) throw tooLargeError('its output', { ...transcript.soFar, error })
    if (this.#objectBytes > objectLimit)
      throw tooLargeError('its value', { size: this.#objectBytes, limit: objectLimit })
    if (transcript.excessPlotBytes && !onPlot)
      throw tooLargeError('its plots', { size: transcript.excessPlotBytes, limit })

    // A request that failed may have sent part of its object.
    const object = condition ? null : (this.#object?.end() ?? null)
    assertWasSent(object, objectLimit)
    return {
      outcome: finished.outcome as Evaluated['outcome'],
      object,
      objects: work.type === 'objects' ? readObjects(object) : undefined,
      details: {
        stdout: transcript.stdout,
        stderr: transcript.stderr,
        value: condition ? null : transcript.value,
        error,
        condition,
        warnings: readWarnings(finished.report),
        plots: transcript.plots,
        outputs: transcript.outputs,
        duration_ms: finished.durationMs,
        truncated: transcript.isCut || transcript.excessPlotBytes !== undefined,
      },
    }
  }
}

/** Asks R's parser, and runs nothing. Returns its complaint, if it has one. */
export async function findSyntaxError(runtime: Runtime, code: string, timeoutMs?: number): Promise<string | undefined> {
  const task = {
    action: { type: 'check', code: normalizeCode(code), traceless: true },
    listener: { onText() {} },
  } as const
  return conditionOf(await new Call(runtime, task, { timeoutMs }).result)?.message
}

/** Throws for incomplete code, which is the caller's mistake and not an R error. */
function conditionOf({ outcome, report }: Finished): Condition | null {
  if (outcome === 'incomplete') throw new ArfError('INCOMPLETE_INPUT', 'R code is syntactically incomplete')
  return outcome === 'success' ? null : readCondition(report)
}
