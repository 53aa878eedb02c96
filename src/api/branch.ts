import type { Checkpoint } from '../workspace/checkpoints/checkpoint.js'
import type { Workspace } from '../workspace/workspace.js'

/** Returns a workspace that has begun from the checkpoint and is ready. */
export async function branch(parent: Workspace, checkpoint: Checkpoint, keepSeed: boolean): Promise<Workspace> {
  const workspace = parent.branchFrom(checkpoint, keepSeed)
  try {
    await workspace.ready
    return workspace
  } catch (error) {
    await workspace.close('R failed to start')
    throw error
  }
}
