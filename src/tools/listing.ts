import type { ObjectSummary } from '../api/types.js'
import { showKind, showList, showName } from './changes.js'

export const MOST_OBJECTS = 500
/** The characters for all the values and column names together. */
const DETAIL_CHARACTERS = 4000
const MOST_COLUMNS = 30

/** `frame` is the call that is being debugged. */
export function listObjects(objects: ObjectSummary[], count: number, frame: string | undefined): string {
  const details = objects.map(({ value, columns, shape }) =>
    columns?.length
      ? ` (${showList(columns.map(showName), MOST_COLUMNS, shape[1])})`
      : value === undefined
        ? ''
        : ` = ${value}`,
  )
  // The shortest details are kept first, so that one wide table can't crowd out all the rest.
  let left = DETAIL_CHARACTERS
  const kept = new Set(
    [...details.entries()]
      .sort(([, a], [, b]) => a.length - b.length)
      .filter(([, text]) => (left -= text.length) >= 0)
      .map(([at]) => at),
  )
  const lines = objects.map(({ name, class: [first = ''], shape, value }, at) => {
    const hasValue = value !== undefined && kept.has(at)
    return `${showName(name)}: ${showKind({ class: first, shape: hasValue ? [] : shape })}${kept.has(at) ? details[at] : ''}`
  })
  if (count > objects.length) lines.push(`... and ${count - objects.length} more`)
  if (frame === undefined) return lines.join('\n') || 'The workspace is empty.'
  return [`[R is in the debugger. These are the variables of ${frame}]`, ...lines].join('\n')
}
