import { type Checkpoint, makeCheckpoint } from '../checkpoints/checkpoint.js'
import type { Operation, PublicOperation } from './operation.js'
import { traits } from './traits.js'

export const checkpoint: PublicOperation<object, { id: string; kind: 'fork' | 'image'; reason?: string }> = {
  ...traits.look,
  name: 'checkpoint',
  schema: (z) => z.object({}),
  perform: ({ checkpoints }) => checkpoints.named.add(),
}

/** Makes a checkpoint that has no id and is the caller's to release, for `Workspace.branchFrom`. */
export const takeCheckpoint: Operation<null, Checkpoint & { stale?: true }> = {
  ...traits.look,
  name: 'takeCheckpoint',
  perform: ({ worker, checkpoints, copyOf }) =>
    makeCheckpoint({ worker, lineage: (copyOf ?? checkpoints.timeline).lineage }),
}

export const idleCheckpoint: Operation<null, void> = {
  ...traits.internal,
  name: 'idleCheckpoint',
  perform: ({ checkpoints }) => checkpoints.protection.whileIdle(),
}
