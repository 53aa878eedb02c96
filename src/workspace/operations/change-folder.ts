import { stringField } from '../../data/r-object.js'
import { encodeHelper } from '../../worker/helpers.js'
import type { Operation } from './operation.js'
import { traits } from './traits.js'

/** The value is the new working folder. */
export const changeFolder: Operation<{ path: string }, string> = {
  ...traits.internal,
  name: 'changeFolder',
  encode: ({ path }) => encodeHelper('change_folder', { path }),
  decode: (changed) => stringField(changed, 'cwd'),
}
