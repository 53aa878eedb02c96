// The line that tells a model what its code did to the workspace, so that it needn't ask.
import type { Changes, VariableKind } from '../api/types.js'
import { limits } from '../protocol/limits.js'
import type { ReplyFiles } from './reply.js'

const MOST_LISTED = 8
const LONGEST_NAME = 60

/** Returns no line if nothing changed, and a hint for each diversion that began. */
export function describeChanges(changes: Changes): string[] {
  const { variables, omitted, attached, detached, diverted } = changes
  const files = sortFiles(changes)
  const made = variables.flatMap(({ name, before, after }) =>
    !before && after ? `${showName(name)}: ${showKind(after)}` : [],
  )
  const changed = variables.flatMap(({ name, before, after }) =>
    before && after ? `${showName(name)}: ${showChange(before, after)}` : [],
  )
  const removed = variables.flatMap(({ name, after }) => (after ? [] : showName(name)))
  const lists = {
    made,
    changed,
    removed,
    attached,
    detached,
    'files made:': files.made.map(showName),
    'files overwritten:': files.overwritten.map(showName),
    'files deleted:': files.deleted.map(showName),
  }
  const clauses = Object.entries(lists).flatMap(([verb, list]) => (list.length > 0 ? `${verb} ${showList(list)}` : []))
  if (Math.max(changes.files.length, files.deleted.length) >= limits.writtenFiles)
    clauses.push('further files were not counted')
  if (omitted > 0) clauses.push(`${omitted} more variables changed`)
  return [
    clauses.join('; '),
    diverted.plots === null ? '' : `Plots now go to ${showName(diverted.plots)} and not to you, until dev.off()`,
    diverted.text === null ? '' : `Printed text now goes to ${showName(diverted.text)}, until sink()`,
  ].flatMap((line) => (line ? `[${line}]` : []))
}

/** An attached session may be of an older arf, which has only `files`. */
export function sortFiles({ files, overwritten = [], deleted = [] }: Changes): ReplyFiles {
  return { made: files.filter((path) => !overwritten.includes(path)), overwritten, deleted }
}

export function showKind(kind: VariableKind): string {
  return [showClass(kind), kind.shape.join(' x ')].filter(Boolean).join(' ')
}

/** A name can hold anything, and must not pass for more of the line. */
export function showName(name: string): string {
  const short = name.length > LONGEST_NAME ? `...${name.slice(-LONGEST_NAME)}`.toWellFormed() : name
  return /^[\p{L}\p{N}_./%+-]+$/u.test(short) ? short : JSON.stringify(short)
}

export function showList(list: string[], most = MOST_LISTED, count = list.length): string {
  const shown = list.slice(0, most)
  return shown.join(', ') + (count > shown.length ? ` and ${count - shown.length} more` : '')
}

function showChange(before: VariableKind, after: VariableKind): string {
  if (showKind(before) === showKind(after)) return showKind(after)
  const isAlike = showClass(before) === showClass(after) && after.shape.length > 0
  return `${showKind(before)} → ${isAlike ? after.shape.join(' x ') : showKind(after)}`
}

function showClass(kind: VariableKind): string {
  return kind.class === 'tbl_df' || kind.class === 'spec_tbl_df'
    ? 'tibble'
    : kind.class.split('::').map(showName).join('::')
}
