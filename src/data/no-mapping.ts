import { ArfError } from '../protocol/errors.js'

/** R's own limit is its C stack. A cycle also ends here. */
export const DEEPEST_NESTING = 500

/** Where a value is inside another: an index, a name, or an attribute. */
export type Step = number | string | { attribute: string }

export function noMapping(what: string, path: Step[]): ArfError {
  const describe = (step: Step) =>
    typeof step === 'number' ? `[${step}]` : typeof step === 'string' ? `.${step}` : `@${step.attribute}`
  const where = path.slice(0, 10).map(describe).join('') + (path.length > 10 ? '...' : '')
  return new ArfError('NO_MAPPING', `There is no mapping for ${what}${where && `, found at ${where}`}`)
}

/** Runs `convert` one step further down. */
export function within<T>(path: Step[], step: Step, convert: () => T): T {
  if (path.push(step) > DEEPEST_NESTING) throw noMapping(`a cycle, or nesting more than ${DEEPEST_NESTING} deep`, path)
  const result = convert()
  path.pop()
  return result
}
