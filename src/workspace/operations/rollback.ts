import type { PublicOperation } from './operation.js'
import { traits } from './traits.js'

/** With no checkpoint named, the workspace goes back to the latest. */
export const rollback: PublicOperation<{ checkpoint?: string | null }, { lost: string[]; started_at: string }> = {
  ...traits.manage,
  name: 'rollback',
  replacesWorker: true,
  schema: (z) => z.object({ checkpoint: z.string().nullish() }),
  async perform({ checkpoints, author }, { checkpoint }) {
    const { lost, startedAt } = await checkpoints.rollBack(checkpoint ?? undefined, author)
    return { lost, started_at: startedAt }
  },
  describe: ({ checkpoint }) =>
    `# rollback to ${checkpoint ? `checkpoint ${JSON.stringify(checkpoint)}` : 'the latest checkpoint'}`,
}
