import {
  assertName,
  type Data,
  describeNamed,
  type Form,
  formSchema,
  returningFields,
  returnsData,
} from './named-data.js'
import { callHelper, type PublicOperation } from './operation.js'

export const get: PublicOperation<{ name: string; as?: Form | null }, Data> = {
  name: 'get',
  access: 'read',
  schema: (z) => z.object({ name: z.string(), as: formSchema(z) }),
  encode: ({ name, as }, limits) =>
    callHelper('get_object', { name: assertName(name), ...returningFields(as, limits) }),
  describe: ({ name }) => describeNamed('get', name),
  ...returnsData,
}
