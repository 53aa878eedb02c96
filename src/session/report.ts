import { readFileSync, statSync } from 'node:fs'

import type { Condition, ObjectSummary, Plot } from '../protocol/results.js'
import { field, items, numbers, type RObject, stringField, strings } from './data/r-object.js'
import { tooLargeError } from './failures.js'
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

/** A page that couldn't be drawn again, or whose file the code removed, is undefined. */
export function readPlots(report: RObject, limit: number): (Plot | undefined)[] {
  let size = 0
  return items(field(report, 'plots')).map((item) => {
    const path = stringField(item, 'path')
    const file = path ? statSync(path, { throwIfNoEntry: false }) : undefined
    if (!file) return undefined
    if ((size += file.size) > limit) throw tooLargeError('its plots', { size, limit })
    const [width = 0, height = 0] = numbers(field(item, 'size'))
    return { format: stringField(item, 'format') as Plot['format'], width, height, path, data: readFileSync(path) }
  })
}

export function readObjects(list: RObject): ObjectSummary[] {
  return items(list).map((item) => ({
    name: stringField(item, 'name'),
    class: strings(field(item, 'class')),
    shape: numbers(field(item, 'shape')),
  }))
}
