import { field, numbers, stringField, strings } from '../../data/r-object.js'
import { encodeHelper } from '../../worker/helpers.js'
import { assertName, describeNamed } from './named-data.js'
import type { PublicOperation } from './operation.js'
import { traits } from './traits.js'

export interface Inspection {
  class: string[]
  shape: number[]
  /** For a table, a line on each column and the first rows. For anything else, an outline. */
  text: string
  /** The answer is from before the code that is running. */
  stale?: true
}

export const inspect: PublicOperation<{ name: string }, Inspection> & { arguments: ['name']; worksAtPrompt: true } = {
  ...traits.read,
  name: 'inspect',
  worksAtPrompt: true,
  arguments: ['name'],
  schema: (z) => z.object({ name: z.string() }),
  encode: ({ name }) => encodeHelper('inspect_object', { name: assertName(name) }),
  decode: (found) => ({
    class: strings(field(found, 'class')),
    shape: numbers(field(found, 'shape')),
    text: stringField(found, 'text'),
  }),
  describe: ({ name }) => describeNamed('inspect', name),
}
