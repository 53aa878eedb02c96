import type { RObject } from '../../data/r-object.js'
import { describeNamed, encodeNamed, returnsObject } from './named-data.js'
import type { PublicOperation } from './operation.js'

export const get: PublicOperation<{ name: string }, RObject> = {
  name: 'get',
  access: 'read',
  schema: (z) => z.object({ name: z.string() }),
  encode: ({ name }, limits) => encodeNamed('get_object', name, null, limits),
  describe: ({ name }) => describeNamed('get', name),
  ...returnsObject,
}
