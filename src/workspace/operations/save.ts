import { isAbsolute } from 'node:path'

import { writeImage } from '../checkpoints/image-file.js'
import type { PublicOperation } from './operation.js'
import { traits } from './traits.js'

export const save: PublicOperation<{ path: string }, { lost: string[] }> = {
  ...traits.manage,
  name: 'save',
  schema: (z) => z.object({ path: z.string().refine(isAbsolute, 'expected an absolute path') }),
  perform: ({ worker, checkpoints }, { path }) =>
    checkpoints.timeline.outsideSteps(() => writeImage(worker, path, { isDurable: true })),
  describe: ({ path }) => `# save the workspace to ${JSON.stringify(path)}`,
}
