import type { RObject } from '../../data/r-object.js'
import { fromWireObject } from '../../data/wire.js'
import { describeNamed, encodeNamed, objectToJson, returnsObject } from './named-data.js'
import type { PublicOperation } from './operation.js'

export const set: PublicOperation<{ name: string; value: RObject }, RObject> = {
  name: 'set',
  access: 'change',
  schema: (z) =>
    z
      .object({ name: z.string(), value: z.unknown().optional() })
      .transform(({ name, value }) => ({ name, value: fromWireObject(value) })),
  paramsToJson: ({ name, value }) => ({ name, value: objectToJson(value) }),
  encode: ({ name, value }, limits) => encodeNamed('set_object', name, value, limits),
  describe: ({ name }) => describeNamed('set', name),
  ...returnsObject,
}
