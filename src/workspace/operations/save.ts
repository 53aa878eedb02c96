import { isAbsolute } from 'node:path'

import { writeImage } from '../checkpoints/image-file.js'
import type { PublicOperation } from './operation.js'
import { traits } from './traits.js'

export const save: PublicOperation<{ path: string }, { lost: string[] }> = {
  ...traits.manage,
  name: 'save',
  schema: (z) => z.object({ path: z.string().refine(isAbsolute, 'expected an absolute path') }),
  perform: async ({ worker, checkpoints }, { path }) =>
    (await checkpoints.outsideSteps(() => writeImage(worker, path, { isQuick: false, isDurable: true }))) ?? {
      lost: [],
    },
  describe: ({ path }) => `# save the workspace to ${JSON.stringify(path)}`,
}
