import type { RObject } from '../../data/r-object.js'
import { fromWireObject } from '../../data/wire.js'
import { describeNamed, encodeNamed, objectToJson, returnsObject } from './named-data.js'
import type { PublicOperation } from './operation.js'

export const call: PublicOperation<{ name: string; args: RObject }, RObject> = {
  name: 'call',
  access: 'change',
  schema: (z) =>
    z
      .object({ name: z.string(), args: z.unknown().optional() })
      .transform(({ name, args }) => ({ name, args: fromWireObject(args ?? null) }))
      .refine(({ args }) => !args || args.type === 'list', { path: ['args'], message: 'expected an R list' }),
  paramsToJson: ({ name, args }) => ({ name, args: objectToJson(args) }),
  encode: ({ name, args }, limits) => encodeNamed('call_function', name, args, limits),
  describe: ({ name }) => describeNamed('call', name),
  ...returnsObject,
}
