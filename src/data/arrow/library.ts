import type * as Flechette from '@uwdata/flechette'

import { packageRequire } from '../../native/installation.js'

/** Loads the library on first use. It can't use `import()`, since `DataFrame.fromArrow` is synchronous. */
export function flechette(): typeof Flechette {
  return packageRequire()('@uwdata/flechette') as typeof Flechette
}
