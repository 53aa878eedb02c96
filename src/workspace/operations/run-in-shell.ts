import { field, numbers } from '../../data/r-object.js'
import { callHelper, type Operation } from './operation.js'

/** Its value is the command's exit status. */
export const runInShell: Operation<{ shell: string; command: string }, number> = {
  access: 'own',
  encode: (params) => callHelper('run_in_shell', params),
  decode: (ended) => numbers(field(ended, 'status'))[0] ?? 1,
}
