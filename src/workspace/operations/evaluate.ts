import type { ZodString } from 'zod'

import type { Schemas } from '../../protocol/schemas.js'
import { normalizeCode } from '../code.js'
import type { PublicOperation } from './operation.js'
import { traits } from './traits.js'

export const evaluate: PublicOperation<{ code: string }, object> = {
  ...traits.code,
  name: 'evaluate',
  reply: 'text',
  schema: (z) => z.object({ code: codeSchema(z) }),
  encode: ({ code }) => ({ operation: 'evaluate', text: normalizeCode(code) }),
  decode: () => ({}),
  describe: ({ code }) => code,
  toAction: ({ code }) => ({ kind: 'code', code }),
}

export function codeSchema(z: Schemas): ZodString {
  return z.string().refine((text) => text.isWellFormed(), 'holds half of a surrogate pair')
}
