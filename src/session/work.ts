import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { ObjectSummary, PlotOptions } from '../protocol/results.js'
import { assertSound, isHoldable } from './data/check.js'
import { field, items, namedList, numbers, type RObject, stringField, strings, vectorOf } from './data/r-object.js'
import { serialize } from './data/serialize.js'
import type { Action } from './messages.js'
import { normalizeCode } from './text.js'

/** What a caller can have R do. For `call`, the value is the list of arguments. */
export type Work =
  | { type: 'evaluate'; code: string }
  | { type: 'get'; name: string }
  | { type: 'set' | 'call'; name: string; value: RObject }
  | { type: 'objects' }

const helpers = { get: 'get_object', set: 'set_object', call: 'call_function' } as const

export function toAction(work: Work): Action {
  if (work.type === 'evaluate') return { type: 'evaluate', code: normalizeCode(work.code) }
  if (work.type === 'objects') return { type: 'helper', name: 'list_objects', argument: serialize(null) }

  const { name } = work
  if (typeof name !== 'string' || !name || !isHoldable(name))
    throw new ArfError('INVALID_PARAMS', `${JSON.stringify(name)} is not a name`)
  const value = 'value' in work ? work.value : null
  assertSound(value)
  const argument = namedList([
    ['name', vectorOf('character', [name]) ?? null],
    ['value', value],
  ])
  return { type: 'helper', name: helpers[work.type], argument: serialize(argument) }
}

/** How the work reads in history or on a screen. Data isn't code, so it shows as a comment. */
export function describeWork(work: Work): string {
  if (work.type === 'evaluate') return work.code
  return work.type === 'objects' ? '' : `# ${work.type} ${JSON.stringify(work.name)}`
}

/** The options as the worker takes them. It throws if one is out of range. */
export function plotStyle(options: PlotOptions = {}): string {
  const { format = 'png', width = 840, height = 600, resolution = 120 } = options
  if (format !== 'png' && format !== 'svg')
    throw new ArfError('INVALID_PARAMS', `plot.format must be "png" or "svg", not ${JSON.stringify(format)}`)
  for (const [name, value] of Object.entries({ width, height, resolution })) {
    if (!Number.isInteger(value) || value < 1 || value > limits.plotPixels) {
      throw new ArfError(
        'INVALID_PARAMS',
        `plot.${name} must be an integer from 1 to ${limits.plotPixels}, not ${value}`,
      )
    }
  }
  return `${format} ${width} ${height} ${resolution}`
}

export function readObjects(list: RObject): ObjectSummary[] {
  return items(list).map((item) => ({
    name: stringField(item, 'name'),
    class: strings(field(item, 'class')),
    shape: numbers(field(item, 'shape')),
  }))
}
