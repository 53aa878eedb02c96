import { encodeHelper } from '../../worker/helpers.js'
import { keepData } from '../lineage/entry.js'
import { assertName, type Data, describeNamed, givenData, returnsData, sendingFields, toBytes } from './named-data.js'
import type { PublicOperation } from './operation.js'
import { traits } from './traits.js'

export const set: PublicOperation<{ name: string; value: Data }, Data> = {
  ...traits.change,
  name: 'set',
  assigns: ({ name }) => name,
  schema: (z) =>
    z
      .object({ name: z.string(), value: z.unknown().optional(), bytes: z.unknown().optional() })
      .transform(({ name, value, bytes }) => ({ name, value: givenData(value, bytes) })),
  paramsToWire: ({ name, value }) => [{ name }, toBytes(value)],
  encode: ({ name, value }) => encodeHelper('set_object', { name: assertName(name), ...sendingFields(value) }),
  describe: ({ name }) => describeNamed('set', name),
  toAction: ({ name, value }, encoded) => ({ kind: 'set', name, data: keepData(value, encoded?.argument) }),
  ...returnsData,
}
