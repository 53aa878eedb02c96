import { ArfError } from '../protocol/errors.js'

/** R unserializes by recursion, so deeper nesting could overflow its C stack. This limit also catches a cycle. */
export const DEEPEST_NESTING = 500

/** One level of the path to a nested value: an index, a name, or an attribute. */
export type PathSegment = number | string | { attribute: string }

/** Returns the error for a JavaScript value that can't be sent to R. */
export function noMapping(what: string, path: PathSegment[]): ArfError {
  const describe = (segment: PathSegment) =>
    typeof segment === 'number' ? `[${segment}]` : typeof segment === 'string' ? `.${segment}` : `@${segment.attribute}`
  return noMappingAt(what, path.slice(0, 10).map(describe).join('') + (path.length > 10 ? '...' : ''))
}

export function noMappingAt(what: string, where: string): ArfError {
  return new ArfError('NO_MAPPING', `There is no mapping for ${what}${where && `, found at ${where}`}`)
}

/** Runs `convert` with `segment` added to the path, and throws if that is too deep. */
export function within<T>(path: PathSegment[], segment: PathSegment, convert: () => T): T {
  if (path.push(segment) > DEEPEST_NESTING)
    throw noMapping(`a cycle, or nesting more than ${DEEPEST_NESTING} deep`, path)
  const result = convert()
  path.pop()
  return result
}
