import { encodeFields } from '../../worker/helpers.js'
import { normalizeCode } from '../code.js'
import { codeSchema } from './evaluate.js'
import { type Data, type Form, formSchema, returningFields, returnsData } from './named-data.js'
import type { PublicOperation } from './operation.js'
import { traits } from './traits.js'

/** Runs code, and returns its last value as data in place of printing it. */
export const value: PublicOperation<{ code: string; as?: Form | null }, Data> = {
  ...traits.code,
  name: 'value',
  schema: (z) => z.object({ code: codeSchema(z), as: formSchema(z) }),
  encode: ({ code, as }, limits) => ({
    operation: 'value',
    text: normalizeCode(code),
    argument: encodeFields(returningFields(as, limits)),
  }),
  describe: ({ code }) => code,
  toAction: ({ code }) => ({ kind: 'code', code }),
  ...returnsData,
}
