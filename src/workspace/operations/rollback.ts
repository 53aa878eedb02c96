import type { RestoredFiles } from '../../protocol/results.js'
import type { PublicOperation } from './operation.js'
import { traits } from './traits.js'

/** With no checkpoint named, the workspace goes back to the latest. */
export const rollback: PublicOperation<
  { checkpoint?: string | null; files?: boolean | null },
  { lost: string[]; files?: RestoredFiles | null; started_at: string }
> = {
  ...traits.manage,
  name: 'rollback',
  replacesWorker: true,
  schema: (z) => z.object({ checkpoint: z.string().nullish(), files: z.boolean().nullish() }),
  async perform({ checkpoints, author }, { checkpoint, files: hasFiles }) {
    const { lost, files, startedAt } = await checkpoints.named.rollBack(
      checkpoint ?? undefined,
      hasFiles === true,
      author,
    )
    return { lost, files, started_at: startedAt }
  },
  describe: ({ checkpoint, files }) =>
    `# rollback to ${checkpoint ? `checkpoint ${JSON.stringify(checkpoint)}` : 'the latest checkpoint'}${files ? ', with files' : ''}`,
}
