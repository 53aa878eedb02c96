import type { PublicOperation } from './operation.js'

/** With no checkpoint named, it goes back to the latest. */
export const rollback: PublicOperation<{ checkpoint?: string | null }, { lost: string[]; started_at: string }> = {
  name: 'rollback',
  access: 'steer',
  replacesR: true,
  schema: (z) => z.object({ checkpoint: z.string().nullish() }),
  async perform(timeline, { checkpoint }) {
    const { lost, startedAt } = await timeline.rollBack(checkpoint ?? undefined)
    return { lost, started_at: startedAt }
  },
  describe: ({ checkpoint }) =>
    `# rollback to ${checkpoint ? `checkpoint ${JSON.stringify(checkpoint)}` : 'the latest checkpoint'}`,
}
