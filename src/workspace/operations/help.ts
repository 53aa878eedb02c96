import { field, stringField, strings } from '../../data/r-object.js'
import { encodeHelper } from '../../worker/helpers.js'
import { assertText, type PublicOperation } from './operation.js'
import { traits } from './traits.js'

export interface Help {
  kind: 'topic' | 'package' | 'vignette' | 'search' | 'none'
  text: string
  /** A query for each other page that has the same name. */
  others: string[]
  /** The answer is from before the code that is running. */
  stale?: true
}

export const help: PublicOperation<{ query: string }, Help> & { arguments: ['query']; worksAtPrompt: true } = {
  ...traits.look,
  name: 'help',
  worksAtPrompt: true,
  arguments: ['query'],
  schema: (z) => z.object({ query: z.string() }),
  encode({ query }) {
    assertText('query', query)
    return encodeHelper('find_help', { query })
  },
  decode: (found) => ({
    kind: stringField(found, 'kind') as Help['kind'],
    text: stringField(found, 'text'),
    others: strings(field(found, 'others')),
  }),
}
