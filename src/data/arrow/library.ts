import { createRequire } from 'node:module'

import type * as Flechette from '@uwdata/flechette'

/** The key in a field's metadata that says `integer64` if the column was one in R. */
export const R_CLASS_KEY = 'arf:class'

/** Loads the library on first use. It can't use `import()`, since `DataFrame.fromArrow` is synchronous. */
export function flechette(): typeof Flechette {
  return createRequire(import.meta.url)('@uwdata/flechette') as typeof Flechette
}
