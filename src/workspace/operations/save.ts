import { isAbsolute } from 'node:path'

import { writeImage } from '../checkpoints/image-file.js'
import type { PublicOperation } from './operation.js'

export const save: PublicOperation<{ path: string }, { lost: string[] }> = {
  name: 'save',
  access: 'steer',
  schema: (z) => z.object({ path: z.string().refine(isAbsolute, 'expected an absolute path') }),
  perform: async ({ stage }, { path }) =>
    (await writeImage(stage, path, { isQuick: false, isDurable: true })) ?? { lost: [] },
  describe: ({ path }) => `# save the workspace to ${JSON.stringify(path)}`,
}
