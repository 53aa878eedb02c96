import { encodeHelper } from '../../worker/helpers.js'
import {
  assertName,
  type Data,
  describeNamed,
  type Form,
  formSchema,
  returningFields,
  returnsData,
} from './named-data.js'
import type { PublicOperation } from './operation.js'
import { traits } from './traits.js'

export const get: PublicOperation<{ name: string; as?: Form | null }, Data> = {
  ...traits.read,
  name: 'get',
  schema: (z) => z.object({ name: z.string(), as: formSchema(z) }),
  encode: ({ name, as }, limits) =>
    encodeHelper('get_object', { name: assertName(name), ...returningFields(as, limits) }),
  describe: ({ name }) => describeNamed('get', name),
  ...returnsData,
}
