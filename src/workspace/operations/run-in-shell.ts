import { field, numbers } from '../../data/r-object.js'
import { encodeHelper } from '../../worker/helpers.js'
import type { Operation } from './operation.js'
import { traits } from './traits.js'

/** Its value is the command's exit status. */
export const runInShell: Operation<{ shell: string; command: string }, number> = {
  ...traits.internal,
  name: 'runInShell',
  encode: (params) => encodeHelper('run_in_shell', params),
  decode: (ended) => numbers(field(ended, 'status'))[0] ?? 1,
}
