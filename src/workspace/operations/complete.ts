import { field, stringField, strings } from '../../data/r-object.js'
import { ArfError } from '../../protocol/errors.js'
import { encodeHelper } from '../../worker/helpers.js'
import { assertText, type PublicOperation } from './operation.js'
import { traits } from './traits.js'

/** R looks no further back than the call that the cursor is in, and is slow to search a whole file for that. */
const CONTEXT_CHARACTERS = 4000

export interface Completions {
  /** The text just before the cursor, which a candidate replaces. */
  token: string
  candidates: string[]
  /** The candidates that name a function. */
  functions: string[]
}

type Params = { code: string; cursor?: number | null }

/** `cursor` counts UTF-16 units, as JavaScript and the Language Server Protocol do. By default the cursor is at the end. */
export const complete: PublicOperation<Params, Completions> = {
  ...traits.read,
  name: 'complete',
  worksAtPrompt: true,
  schema: (z) => z.object({ code: z.string(), cursor: z.int().nullish() }),
  encode({ code, cursor }) {
    assertText('code', code)
    const end = cursor ?? code.length
    if (!Number.isInteger(end) || end < 0 || end > code.length)
      throw new ArfError('INVALID_PARAMS', `cursor must be an integer from 0 to ${code.length}, not ${end}`)
    // The context starts with a whole line, so that a cut can't turn its strings inside out.
    const start = end > CONTEXT_CHARACTERS ? code.lastIndexOf('\n', end - CONTEXT_CHARACTERS) + 1 : 0
    return encodeHelper('complete_code', { code: code.slice(start, end).toWellFormed() })
  },
  decode: (found) => ({
    token: stringField(found, 'token'),
    candidates: strings(field(found, 'candidates')),
    functions: strings(field(found, 'functions')),
  }),
}
