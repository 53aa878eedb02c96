// What the guard says of files, as clients are told it.
import { isAbsolute } from 'node:path'

import { limits } from '../../../protocol/limits.js'
import type { FileChanges, RestoredFiles } from '../../../protocol/results.js'
import type { FileReply } from '../../../worker/journal.js'

const MOST_NAMED = 8

export interface RecordedFiles {
  changes: FileChanges
  /** Each says which files can't be undone. */
  warnings: string[]
}

export function toRecordedFiles(reply: FileReply, project: string): RecordedFiles {
  const [notKept, dropped] = [shorten(reply.notKept, project), shorten(reply.dropped, project)]
  const [shared, replaced] = [shorten(reply.shared, project), shorten(reply.replacedInBackground, project)]
  const warnings = [
    shared.length > 0 &&
      `These files changed while another program may have been writing to them too, so an undo will leave them alone: ${listFiles(shared)}`,
    replaced.length > 0 &&
      `A program that an earlier step started has overwritten or deleted these files. An undo keeps what it wrote, and gives the old versions back, as "_NAME.recovered" if the name is in use: ${listFiles(replaced)}`,
    notKept.length > 0 &&
      `There was no room to keep these files, so an undo can't put them back: ${listFiles(notKept)}`,
    dropped.length > 0 &&
      `Earlier versions of these files were dropped to make room, so an undo can't put them back: ${listFiles(dropped)}`,
    reply.isIncomplete &&
      "Not all of this code's changes to files could be recorded, so an undo can't take them all back",
  ]
  const changes = {
    files: shorten([...reply.made, ...reply.overwritten], project).sort(),
    overwritten: shorten(reply.overwritten, project).sort(),
    deleted: shorten(reply.deleted, project).sort(),
  }
  return { changes, warnings: warnings.filter((warning) => warning !== false) }
}

/** `replies` are those of the sets that were reverted, in turn. */
export function toRestoredFiles(replies: FileReply[], project: string, isIncomplete: boolean): RestoredFiles {
  const fates = new Map<string, 'made' | 'changed' | 'removed'>()
  for (const { made, overwritten, touched, deleted } of replies) {
    for (const path of made) fates.set(path, fates.has(path) ? 'changed' : 'made')
    for (const path of [...overwritten, ...touched]) fates.set(path, fates.get(path) ?? 'changed')
    for (const path of deleted) {
      if (fates.get(path) === 'made') fates.delete(path)
      else fates.set(path, 'removed')
    }
  }
  // A reply names only the first few, and the project's files matter more than temp files.
  const isOutside = (path: string) => Number(isAbsolute(path))
  const list = (paths: string[]) =>
    shorten([...new Set(paths)], project)
      .sort()
      .sort((one, other) => isOutside(one) - isOutside(other))
  const notKept = new Set(replies.flatMap((reply) => reply.notKept))
  const failed = replies.flatMap((reply) => reply.failed).filter((path) => !notKept.has(path))
  // To the sets before it, a file that could not be put back looks like someone else's work.
  const explained = new Set([...notKept, ...failed])
  const changedSince = replies.flatMap((reply) => reply.changedSince).filter((path) => !explained.has(path))
  // A file that went only part of the way back is not as it was.
  for (const path of [...explained, ...changedSince]) fates.delete(path)
  return {
    restored: list([...fates].flatMap(([path, fate]) => (fate === 'removed' ? [] : path))),
    removed: list([...fates].flatMap(([path, fate]) => (fate === 'removed' ? path : []))),
    changed_since: list(changedSince),
    not_kept: list([...notKept]),
    failed: list(failed),
    incomplete: isIncomplete || replies.some((reply) => reply.isIncomplete),
  }
}

/** Gives the paths in the project relative to it, up to the limit. */
export function shorten(paths: string[], project: string): string[] {
  const start = `${project}/`
  return paths
    .slice(0, limits.writtenFiles)
    .map((path) => (path.startsWith(start) ? path.slice(start.length) || './' : path))
}

/** Each name is quoted, since it can hold anything. */
export function listFiles(paths: string[]): string {
  const named = paths.slice(0, MOST_NAMED).map((path) => JSON.stringify(path))
  return named.join(', ') + (paths.length > named.length ? ` and ${paths.length - named.length} more` : '')
}
