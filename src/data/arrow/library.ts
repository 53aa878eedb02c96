import type * as Flechette from '@uwdata/flechette'

import { packageRequire } from '../../native/installation.js'

/** The key in a field's metadata that says `integer64` if the column was one in R. */
export const R_CLASS_KEY = 'arf:class'

/** Loads the library on first use. It can't use `import()`, since `DataFrame.fromArrow` is synchronous. */
export function flechette(): typeof Flechette {
  return packageRequire()('@uwdata/flechette') as typeof Flechette
}
