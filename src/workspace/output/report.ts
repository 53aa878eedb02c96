import { field, type RObject, stringField, strings } from '../../data/r-object.js'
import type { Condition } from '../../protocol/results.js'
import { stripEscapes } from './text.js'

// Reading the lists that the worker's R code reports.

export function readCondition(report: RObject): Condition {
  const error = field(report, 'error')
  return {
    message: stripEscapes(stringField(error, 'message')),
    classes: strings(field(error, 'classes')),
    call: stringField(error, 'call') || null,
    traceback: strings(field(error, 'traceback')),
  }
}

export function readWarnings(report: RObject): string[] {
  return strings(field(report, 'warnings')).map(stripEscapes)
}
