import { createRequire } from 'node:module'

import type * as Flechette from '@uwdata/flechette'

/** It is loaded when it is first needed, and without a promise, since `DataFrame.fromArrow` returns none. */
export function flechette(): typeof Flechette {
  return createRequire(import.meta.url)('@uwdata/flechette') as typeof Flechette
}
