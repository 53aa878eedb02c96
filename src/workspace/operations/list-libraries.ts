import { strings } from '../../data/r-object.js'
import { encodeHelper } from '../../worker/helpers.js'
import type { Operation } from './operation.js'
import { traits } from './traits.js'

/** The value is R's libraries, and any installed package that was loaded from elsewhere. */
export const listLibraries: Operation<null, string[]> = {
  ...traits.internal,
  name: 'listLibraries',
  encode: () => encodeHelper('list_libraries'),
  decode: strings,
}
