import { ArfError } from '../protocol/errors.js'

/** R unserializes by recursion, so deeper nesting could overflow its C stack. This limit also catches a cycle. */
export const DEEPEST_NESTING = 500

/** Where a value is inside another: an index, a name, or an attribute. */
export type Step = number | string | { attribute: string }

/** For a value that is on its way to R. */
export function noMapping(what: string, path: Step[]): ArfError {
  const describe = (step: Step) =>
    typeof step === 'number' ? `[${step}]` : typeof step === 'string' ? `.${step}` : `@${step.attribute}`
  return noMappingAt(what, path.slice(0, 10).map(describe).join('') + (path.length > 10 ? '...' : ''))
}

export function noMappingAt(what: string, where: string): ArfError {
  return new ArfError('NO_MAPPING', `There is no mapping for ${what}${where && `, found at ${where}`}`)
}

/** Runs `convert` with `step` added to the path, and throws if that is too deep. */
export function within<T>(path: Step[], step: Step, convert: () => T): T {
  if (path.push(step) > DEEPEST_NESTING) throw noMapping(`a cycle, or nesting more than ${DEEPEST_NESTING} deep`, path)
  const result = convert()
  path.pop()
  return result
}
