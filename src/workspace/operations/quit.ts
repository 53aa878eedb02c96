import type { Operation } from './operation.js'

/** Has R leave as `quit()` does, so that `.Last` and finalizers run. */
export const quit: Operation<null, void> = {
  access: 'own',
  encode: () => ({ operation: 'quit', text: '' }),
  decode() {},
}
