// Going back over the last steps, and forward again.
import type { Author } from '../../protocol/results.js'
import { pickUpHostChanges, putDownHostChanges } from './carry.js'
import { noCheckpoint } from './checkpoint.js'
import type { Checkpoints } from './checkpoints.js'
import type { Arrival } from './timeline.js'

const NOT_AUTOMATIC = 'This session keeps no automatic checkpoints. Start it with recover'

export async function undoSteps(
  { timeline, protection }: Checkpoints,
  count: number,
  hasFiles: boolean,
  author: Author,
): Promise<Arrival & { kept: string[] }> {
  const { steps } = timeline
  const undoable = steps.listUndoable(hasFiles, timeline.role === 'model')
  if (!timeline.isAutomatic) throw noCheckpoint(NOT_AUTOMATIC)
  const back = undoable[count - 1] ?? undoable.at(-1)
  if (back === undefined) throw noCheckpoint('There is nothing to undo')
  const checkpoint = steps.at(back)
  if (checkpoint.kind === 'missing')
    throw noCheckpoint(`That can't be undone: ${checkpoint.reason}. ${await steps.describeReachable(count, undoable)}`)
  if (count > undoable.length) throw noCheckpoint(`Only the last ${undoable.length} can be undone`)
  await protection.beforeLeaving()
  const carried = await pickUpHostChanges(timeline, back)
  const lost = await timeline.goBack(checkpoint)
  const earlier = steps.undoneFiles
  const { names, files: sets } = steps.undo(back, hasFiles)
  const files = hasFiles ? await timeline.files.takeBack(sets, earlier) : undefined
  lost.push(...(await putDownHostChanges(timeline, carried)))
  const kept = carried.variables.flatMap((packed) => packed.names)
  return { ...(await timeline.arrive(author, 'used undo', { undone: await names, lost, files })), kept }
}

export async function redoSteps({ timeline, protection }: Checkpoints, author: Author): Promise<Arrival> {
  const checkpoint = timeline.steps.beforeLastUndo
  if (!timeline.isAutomatic) throw noCheckpoint(NOT_AUTOMATIC)
  if (!checkpoint) throw noCheckpoint('There is nothing to redo. An undo can be taken back only until other code runs')
  if (checkpoint.kind === 'missing') throw noCheckpoint(`That can't be redone: ${checkpoint.reason}`)
  await protection.beforeLeaving()
  const lost = await timeline.goBack(checkpoint)
  const { names, files: sets, hasFiles } = timeline.steps.redo()
  const files = hasFiles ? await timeline.files.apply(sets) : undefined
  return timeline.arrive(author, 'used redo', { undone: [], redone: await names, lost, files })
}
