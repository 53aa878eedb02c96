import { type Checkpoint, makeCheckpoint } from '../checkpoints/checkpoint.js'
import type { Operation, PublicOperation } from './operation.js'

export const checkpoint: PublicOperation<object, { id: string; kind: 'fork' | 'image' }> = {
  name: 'checkpoint',
  access: 'look',
  schema: (z) => z.object({}),
  perform: (timeline) => timeline.addNamed(),
}

/** Makes a checkpoint that has no id and is the caller's to release, for `Workspace.branchFrom`. */
export const takeCheckpoint: Operation<null, Checkpoint> = {
  access: 'look',
  perform: ({ stage }) => makeCheckpoint(stage, false),
}
