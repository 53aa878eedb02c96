// What a model is told of an undo or a redo.
import type { RedoResult, RestoredFiles, UndoResult } from '../api/types.js'
import { limits } from '../protocol/limits.js'
import { showList, showName } from './changes.js'
import { nameOf } from './job.js'
import type { ToolReply } from './reply.js'

/** More than for the files that code changed, since the model can't work these out from its code. */
const MOST_LISTED = 20
/** The name that the guard gives to its copy of what undone code wrote. */
const UNDONE_COPY = /(^|\/)_[^/]+\.undone[^/]*$/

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
  const leftCount = changedSince.length + notKept.length + failed.length
  const copies = restored.filter((path) => leftCount > 0 && UNDONE_COPY.test(path))
  const lists = {
    'Files put back': restored.filter((path) => !copies.includes(path)),
    'Files removed': removed,
    'Files left alone, since someone else or a background program may have changed them': changedSince,
    'Files left alone, since there was no room to keep them': notKept,
    'Files left alone, since they could not be written': failed,
    'Copies of what the undone code wrote, in case that is all that remains of another file': copies,
  }
  const lines = Object.entries(lists).flatMap(([heading, paths]) => {
    const uncounted = paths.length >= limits.writtenFiles ? ' at least' : ''
    return paths.length > 0 ? `${heading}: ${showList(paths.map(showName), MOST_LISTED)}${uncounted}` : []
  })
  if (leftCount > 1)
    lines.push("While a deleted or overwritten file can't come back, the code's new files are left alone with it.")
  if (incomplete) lines.push('Other changes to files were not recorded, and stay as they are.')
  return lines.length > 0 ? lines : ['No file in the project had to be put back.']
}
