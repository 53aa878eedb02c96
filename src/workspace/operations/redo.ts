import type { RestoredFiles } from '../../protocol/results.js'
import { redoSteps } from '../checkpoints/undo.js'
import type { PublicOperation } from './operation.js'
import { traits } from './traits.js'

/** Takes the last undo back, with the files if that undo had them. It names the requests, earliest first. */
export const redo: PublicOperation<
  object,
  { redone: string[]; lost: string[]; files?: RestoredFiles | null; started_at: string }
> = {
  ...traits.manage,
  name: 'redo',
  replacesWorker: true,
  schema: (z) => z.object({}),
  async perform({ checkpoints, author }) {
    const { redone = [], lost, files, startedAt } = await redoSteps(checkpoints, author)
    return { redone, lost, files, started_at: startedAt }
  },
  describe: () => '# redo what was last undone',
}
