import { field } from '../../data/r-object.js'
import { encodeHelper } from '../../worker/helpers.js'
import { normalizeCode } from '../code.js'
import type { Operation } from './operation.js'
import { traits } from './traits.js'

/** As `check`, for when R is at the browser's prompt. The value is whether the code is incomplete. */
export const checkAtPrompt: Operation<{ code: string }, boolean> = {
  ...traits.internal,
  name: 'checkAtPrompt',
  worksAtPrompt: true,
  encode: ({ code }) => encodeHelper('check_at_prompt', { code: normalizeCode(code) }),
  decode: (checked) => field(checked, 'incomplete') !== null,
}
