import { ArfError } from '../../protocol/errors.js'
import type { RestoredFiles } from '../../protocol/results.js'
import { undoSteps } from '../checkpoints/undo.js'
import type { PublicOperation } from './operation.js'
import { traits } from './traits.js'

/** Goes back to before the last requests, and names them, latest first. */
export const undo: PublicOperation<
  { steps?: number | null; files?: boolean | null },
  { undone: string[]; lost: string[]; kept?: string[]; files?: RestoredFiles | null; started_at: string }
> = {
  ...traits.manage,
  name: 'undo',
  replacesWorker: true,
  schema: (z) => z.object({ steps: z.int().nullish(), files: z.boolean().nullish() }),
  async perform({ checkpoints, author }, { steps, files: hasFiles }) {
    const count = steps ?? 1
    if (!Number.isInteger(count) || count < 1)
      throw new ArfError('INVALID_PARAMS', `steps must be a positive integer, not ${count}`)
    const { undone, lost, kept, files, startedAt } = await undoSteps(checkpoints, count, hasFiles === true, author)
    return { undone, lost, ...(kept.length > 0 && { kept }), files, started_at: startedAt }
  },
  describe: ({ steps, files }) =>
    `# undo the last ${(steps ?? 1) === 1 ? 'command' : `${Number(steps)} commands`}${files ? ', with files' : ''}`,
}
