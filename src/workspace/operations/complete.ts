import { field, stringField, strings } from '../../data/r-object.js'
import { callHelper, type Operation } from './operation.js'

/** Finds the token at the end of the code, and what could stand in its place. */
export const complete: Operation<{ code: string }, { token: string; candidates: string[] }> = {
  access: 'own',
  encode: ({ code }) => callHelper('complete_code', { code }),
  decode: (found) => ({ token: stringField(found, 'token'), candidates: strings(field(found, 'candidates')) }),
}
