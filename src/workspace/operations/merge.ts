import { ignoring } from '../../debug.js'
import { ArfError } from '../../protocol/errors.js'
import { findChangedVariables, packVariables, unpackVariables } from '../checkpoints/variables.js'
import { assertName } from './named-data.js'
import type { PublicOperation } from './operation.js'
import { traits } from './traits.js'

export interface MergeResult {
  /** Those of the variables that the main workspace had changed since the branch was made. They are overwritten. */
  conflicts: string[]
  /** Those that hold an external pointer or a connection, which no copy can have. */
  lost: string[]
  /** The branch is left open if any variable has lost a pointer, since it works only there. */
  ended: boolean
}

/** Copies variables from a branch, as one step that also has the branch's changes to files. */
export const merge: PublicOperation<{ from: string; names: string[] }, MergeResult> = {
  ...traits.change,
  name: 'merge',
  reply: 'value',
  schema: (z) => z.object({ from: z.string(), names: z.array(z.string()).min(1) }),
  async perform({ worker, checkpoints: { timeline }, branches }, { from, names: given }) {
    const names = [...new Set(given.map(assertName))]
    const branch = branches.get(from)
    const { workspace, base } = branch
    if (workspace.activity === 'busy')
      throw refusal(
        'R_BUSY',
        `The branch ${JSON.stringify(from)} is still running code. Wait for that, or interrupt it`,
      )
    const packing = workspace.withWorker((its) => packVariables(its.worker, names, 'all'))
    const packed = await packing.catch(({ message }: Error) => {
      throw refusal('INVALID_PARAMS', `The branch ${JSON.stringify(from)} could not give its variables: ${message}`)
    })
    if (packed.missing.length > 0)
      throw refusal('INVALID_PARAMS', `The branch ${JSON.stringify(from)} has no variable ${packed.missing.join(', ')}`)

    // With no base to compare with, any of them may have changed.
    const earlier = base.isAlive && (await timeline.withCopy(base, (copy) => packVariables(copy, names, 'all')))
    const conflicts = earlier ? await findChangedVariables(worker, earlier) : names
    await unpackVariables(worker, packed)
    timeline.noteCopy(names, workspace.lineage)
    if (timeline.role === 'host') timeline.steps.noteHostVariables(names)
    const ended = packed.withPointers.length === 0
    branches.keepFolder(branch)
    if (ended) {
      // The variables are safe by now, so a branch that has just died must not fail the merge.
      const givingUp = workspace.withWorker((its) => its.checkpoints.timeline.giveUpFiles())
      timeline.adoptFiles((await givingUp.catch(ignoring("taking over a branch's changes to files"))) ?? [])
      await branches.end(from, 'The branch has been merged')
    }
    return { conflicts, lost: packed.withPointers, ended }
  },
  describe: ({ from, names }) => `# merge ${JSON.stringify(names)} from the branch ${JSON.stringify(from)}`,
}

/** The main workspace is as it was, whatever has become of the branch. */
function refusal(code: 'R_BUSY' | 'INVALID_PARAMS', message: string): ArfError {
  return new ArfError(code, message, undefined, 'kept')
}
