import { ArfError } from '../protocol/errors.js'
import { Call, type CallOptions, type Finished } from './call.js'
import { field, stringField } from './data/r-object.js'
import type { Runtime } from './runtime.js'
import { normalizeCode, stripEscapes } from './text.js'
import { Transcript } from './transcript.js'
import type { OutputListener } from './worker.js'

export interface EvaluationOptions extends Omit<CallOptions, 'soFar'> {
  /** The most output to collect. Without it none is collected. */
  outputLimit?: number
  /** Gets the text as it appears. */
  onText?: OutputListener['onText']
  /** Keep the text of values before the last. */
  allValues?: boolean
  /** R prints errors itself and a sink takes every value, as for code typed at the prompt. */
  asTyped?: boolean
}

export interface Evaluated {
  outcome: 'success' | 'error' | 'syntaxError'
  transcript: Transcript
  value: string | null
  error: string | null
}

/** The one way in which code is run, whichever front end asked. */
export class Evaluation {
  readonly call: Call
  readonly result: Promise<Evaluated>

  constructor(runtime: Runtime, code: string, options: EvaluationOptions) {
    const { outputLimit, onText, allValues, asTyped } = options
    const transcript = new Transcript(outputLimit ?? 0)
    let keepValue = true
    const listener: OutputListener = {
      onValue(isLast) {
        keepValue = isLast || allValues === true
        transcript.beginValue(isLast)
      },
      onText(stream, text) {
        if (stream === 'value' && !keepValue) return
        if (outputLimit !== undefined) transcript.add(stream, text)
        return onText?.(stream, text)
      },
    }

    const action = { type: 'evaluate', code: normalizeCode(code), asTyped } as const
    this.call = new Call(runtime, { action, listener }, { ...options, soFar: () => transcript.soFar })
    this.result = this.call.result.then((finished) => {
      const error = errorMessage(finished)
      transcript.assertWhole(error)
      const outcome = finished.outcome as Evaluated['outcome']
      return { outcome, transcript, value: error === null ? transcript.value : null, error }
    })
  }
}

/** Asks R's parser, and runs nothing. Returns its complaint, if it has one. */
export async function findSyntaxError(runtime: Runtime, code: string, timeoutMs?: number): Promise<string | null> {
  const task = { action: { type: 'check', code: normalizeCode(code) }, listener: { onText() {} } } as const
  return errorMessage(await new Call(runtime, task, { timeoutMs }).result)
}

/** Throws for incomplete code, which is the caller's mistake and not an R error. */
function errorMessage({ outcome, report }: Finished): string | null {
  if (outcome === 'success') return null
  if (outcome === 'incomplete') throw new ArfError('INCOMPLETE_INPUT', 'R code is syntactically incomplete')
  return stripEscapes(stringField(field(report, 'error'), 'message'))
}
