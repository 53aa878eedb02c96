import type { Condition, ObjectSummary, Plot } from '../protocol/results.js'
import { field, items, numbers, type RObject, stringField, strings } from './data/r-object.js'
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

export function readPlot(image: RObject): { page: number; plot: Plot } {
  const number = (name: string) => numbers(field(image, name))[0] ?? 0
  const bytes = field(image, 'data')
  const data = bytes?.type === 'raw' ? Buffer.from(bytes.values) : Buffer.alloc(0)
  const format = stringField(image, 'format') as Plot['format']
  return {
    page: number('page'),
    plot: { format, width: number('width'), height: number('height'), path: stringField(image, 'path'), data },
  }
}

export function readObjects(list: RObject): ObjectSummary[] {
  return items(list).map((item) => ({
    name: stringField(item, 'name'),
    class: strings(field(item, 'class')),
    shape: numbers(field(item, 'shape')),
  }))
}
