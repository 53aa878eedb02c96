import { stringField } from '../../data/r-object.js'
import { callHelper, type Operation } from './operation.js'

/** Its value is the new working folder. */
export const changeFolder: Operation<{ path: string }, string> = {
  access: 'own',
  encode: ({ path }) => callHelper('change_folder', { path }),
  decode: (changed) => stringField(changed, 'cwd'),
}
