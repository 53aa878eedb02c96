import { NO_ATTRIBUTES, type RObject } from '../../data/r-object.js'
import type { Schemas } from '../../protocol/schemas.js'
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

interface CallParams {
  name: string
  args: Data
  /** The places, from 0, of the arguments that name a variable to pass. */
  refs?: number[] | null
  /** The places of the arguments that are the text of a formula. */
  formulas?: number[] | null
  as?: Form | null
}

export const call: PublicOperation<CallParams, Data> = {
  ...traits.change,
  name: 'call',
  schema: (z) =>
    z
      .object({
        name: z.string(),
        args: z.unknown().optional(),
        bytes: z.unknown().optional(),
        refs: placesSchema(z),
        formulas: placesSchema(z),
        as: formSchema(z),
      })
      .transform(({ args, bytes, ...rest }) => ({ ...rest, args: givenData(args ?? null, bytes) }))
      .refine(({ args }) => !args || !('type' in args) || args.type === 'list', {
        path: ['args'],
        message: 'expected an R list',
      }),
  paramsToWire: ({ args, ...rest }) => [rest, toBytes(args)],
  encode: ({ name, args, refs, formulas, as }, limits) =>
    encodeHelper('call_function', {
      name: assertName(name),
      refs: toPositions(refs),
      formulas: toPositions(formulas),
      ...sendingFields(args),
      ...returningFields(as, limits),
    }),
  describe: ({ name }) => describeNamed('call', name),
  toAction: ({ name, args, refs, formulas }, encoded) => ({
    kind: 'call',
    name,
    refs: refs ?? [],
    ...(formulas?.length ? { formulas } : {}),
    data: keepData(args, encoded?.argument),
  }),
  ...returnsData,
}

function placesSchema(z: Schemas) {
  const place = z.int().min(0)
  return z.array(place.max(2 ** 30)).nullish()
}

/** R counts from 1. */
function toPositions(places: CallParams['refs']): RObject {
  return { type: 'integer', values: Int32Array.from(places ?? [], (place) => place + 1), attributes: NO_ATTRIBUTES }
}
