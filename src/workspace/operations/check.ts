import { normalizeCode } from '../code.js'
import type { Operation } from './operation.js'
import { traits } from './traits.js'

/** Asks R's parser, and runs nothing. A complaint is the reply's error, and incomplete code is `INCOMPLETE_INPUT`. */
export const check: Operation<{ code: string }, void> = {
  ...traits.internal,
  name: 'check',
  encode: ({ code }) => ({ operation: 'check', text: normalizeCode(code) }),
  decode() {},
}
