import { vectorOf } from '../../data/r-object.js'
import { encodeHelper } from '../../worker/helpers.js'
import { keepData } from '../lineage/entry.js'
import {
  assertName,
  type Data,
  describeNamed,
  type Form,
  formSchema,
  givenData,
  returningFields,
  returnsData,
  sendingFields,
  toBytes,
} from './named-data.js'
import type { PublicOperation } from './operation.js'
import { traits } from './traits.js'

/** `refs` are the places, from 0, of the arguments that name a variable to pass. */
export const call: PublicOperation<{ name: string; args: Data; refs?: number[] | null; as?: Form | null }, Data> = {
  ...traits.change,
  name: 'call',
  schema: (z) =>
    z
      .object({
        name: z.string(),
        args: z.unknown().optional(),
        bytes: z.unknown().optional(),
        refs: z
          .array(
            z
              .int()
              .min(0)
              .max(2 ** 30),
          )
          .nullish(),
        as: formSchema(z),
      })
      .transform(({ args, bytes, ...rest }) => ({ ...rest, args: givenData(args ?? null, bytes) }))
      .refine(({ args }) => !args || !('type' in args) || args.type === 'list', {
        path: ['args'],
        message: 'expected an R list',
      }),
  paramsToWire: ({ args, ...rest }) => [rest, toBytes(args)],
  encode: ({ name, args, refs, as }, limits) =>
    encodeHelper('call_function', {
      name: assertName(name),
      refs:
        vectorOf(
          'integer',
          (refs ?? []).map((place) => place + 1),
        ) ?? null,
      ...sendingFields(args),
      ...returningFields(as, limits),
    }),
  describe: ({ name }) => describeNamed('call', name),
  toAction: ({ name, args, refs }, encoded) => ({
    kind: 'call',
    name,
    refs: refs ?? [],
    data: keepData(args, encoded?.argument),
  }),
  ...returnsData,
}
