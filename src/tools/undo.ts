// What a model is told of an undo or a redo.
import { basename } from 'node:path'

import type { RedoResult, RestoredFiles, UndoResult } from '../api/types.js'
import { limits } from '../protocol/limits.js'
import { showList, showName } from './changes.js'
import { nameOf } from './job.js'
import type { ToolReply } from './reply.js'

/** More than for the files that code changed, since the model can't work these out from its code. */
const MOST_LISTED = 20

export function presentUndo(result: UndoResult | RedoResult): ToolReply {
  const { files, lost } = result
  const [verb, codes, moment] =
    'undone' in result ? ['Undone', result.undone, 'before that'] : ['Redone', result.redone, 'before the undo']
  const kept = 'kept' in result && result.kept ? showList(result.kept.map(showName), MOST_LISTED) : ''
  const workspace = `The workspace is back as it was ${moment}${kept && `, apart from what the application has changed since: ${kept}`}.`
  const lines = [
    ...codes.map((code) => `${verb}: \`${nameOf(code)}\``),
    ...(files
      ? [workspace, ...describeFiles(files)]
      : files === null
        ? [`${workspace} Files were not restored, since only the sandbox on Linux keeps them.`]
        : [`${workspace} Files were left as they are.`]),
    ...lost.map((thing) => `Lost: ${thing}`),
  ]
  return { text: lines.join('\n'), data: { status: 'done', ...result } }
}

function describeFiles({ restored, removed, changedSince, notKept, failed, incomplete }: RestoredFiles): string[] {
  const lists = {
    'Files put back': restored,
    'Files removed': removed,
    'Files left alone, since someone else or a background program may have changed them or a file that the undone code replaced':
      changedSince,
    'Files left alone, since there was no room to keep them or a file that the undone code replaced': notKept,
    'Files left alone, since they or a file that the undone code replaced could not be written': failed,
  }
  const lines = Object.entries(lists).flatMap(([heading, paths]) => {
    const uncounted = paths.length >= limits.writtenFiles ? ' at least' : ''
    return paths.length > 0 ? `${heading}: ${showList(paths.map(showName), MOST_LISTED)}${uncounted}` : []
  })
  const hasLeftFiles = changedSince.length + notKept.length + failed.length > 0
  if (hasLeftFiles && restored.some((path) => basename(path).startsWith('undone-')))
    lines.push('undone-NAME is a copy of NAME from before this, in case it holds all that is left of another file.')
  if (incomplete) lines.push('Other changes to files were not recorded, and stay as they are.')
  return lines.length > 0 ? lines : ['No file in the project had to be put back.']
}
