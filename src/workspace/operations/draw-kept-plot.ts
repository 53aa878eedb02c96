import type { RObject } from '../../data/r-object.js'
import { callHelper, type Operation } from './operation.js'

/** Makes an image of a page that the person drew. Its value is null if R no longer has the page. */
export const drawKeptPlot: Operation<{ key: string }, RObject> = {
  access: 'own',
  worksAtPrompt: true,
  encode: ({ key }) => callHelper('draw_kept_plot', { key }),
  decode: (image) => image,
}
