import { ArfError } from '../../protocol/errors.js'
import type { PublicOperation } from './operation.js'
import { traits } from './traits.js'

/** Goes back to before the last requests, and names them, latest first. */
export const undo: PublicOperation<
  { steps?: number | null },
  { undone: string[]; lost: string[]; started_at: string }
> = {
  ...traits.manage,
  name: 'undo',
  replacesWorker: true,
  schema: (z) => z.object({ steps: z.int().nullish() }),
  async perform({ checkpoints, author }, { steps }) {
    const count = steps ?? 1
    if (!Number.isInteger(count) || count < 1)
      throw new ArfError('INVALID_PARAMS', `steps must be a positive integer, not ${count}`)
    const { undone, lost, startedAt } = await checkpoints.undo(count, author)
    return { undone, lost, started_at: startedAt }
  },
  describe: ({ steps }) => `# undo the last ${(steps ?? 1) === 1 ? 'command' : `${Number(steps)} commands`}`,
}
