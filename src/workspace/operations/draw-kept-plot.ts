import type { RObject } from '../../data/r-object.js'
import { encodeHelper } from '../../worker/helpers.js'
import type { Operation } from './operation.js'
import { traits } from './traits.js'

/** Makes an image of a page that the person drew. Its value is null if R no longer has the page. */
export const drawKeptPlot: Operation<{ key: string }, RObject> = {
  ...traits.internal,
  name: 'drawKeptPlot',
  worksAtPrompt: true,
  encode: ({ key }) => encodeHelper('draw_kept_plot', { key }),
  decode: (image) => image,
}
