import { field } from '../../data/r-object.js'
import { normalizeCode } from '../code.js'
import { callHelper, type Operation } from './operation.js'

/** As `check`, for when R is at the browser's prompt. Its value is whether the code is incomplete. */
export const checkAtPrompt: Operation<{ code: string }, boolean> = {
  access: 'own',
  worksAtPrompt: true,
  encode: ({ code }) => callHelper('check_at_prompt', { code: normalizeCode(code) }),
  decode: (checked) => field(checked, 'incomplete') !== null,
}
