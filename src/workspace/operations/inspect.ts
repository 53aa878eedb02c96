import { field, numbers, stringField, strings } from '../../data/r-object.js'
import { assertName, describeNamed } from './named-data.js'
import { callHelper, type PublicOperation } from './operation.js'

export interface Inspection {
  class: string[]
  shape: number[]
  /** For a table, a line on each column and the first rows. For anything else, an outline. */
  text: string
}

export const inspect: PublicOperation<{ name: string }, Inspection> & { arguments: ['name'] } = {
  name: 'inspect',
  access: 'read',
  worksAtPrompt: true,
  arguments: ['name'],
  schema: (z) => z.object({ name: z.string() }),
  encode: ({ name }) => callHelper('inspect_object', { name: assertName(name) }),
  decode: (found) => ({
    class: strings(field(found, 'class')),
    shape: numbers(field(found, 'shape')),
    text: stringField(found, 'text'),
  }),
  describe: ({ name }) => describeNamed('inspect', name),
}
