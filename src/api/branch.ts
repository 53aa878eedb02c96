import type { Checkpoint } from '../workspace/checkpoints/checkpoint.js'
import type { Workspace } from '../workspace/workspace.js'

/** Returns a workspace that has begun from the checkpoint and is ready. */
export async function branch(parent: Workspace, checkpoint: Checkpoint, keepSeed: boolean): Promise<Workspace> {
  return whenReady(parent.branchFrom(checkpoint, keepSeed))
}

/** Closes a workspace that fails to start. */
export async function whenReady(workspace: Workspace): Promise<Workspace> {
  try {
    await workspace.ready
    return workspace
  } catch (error) {
    await workspace.close('R failed to start')
    throw error
  }
}
