import { numbers, vectorOf } from '../../data/r-object.js'
import { encodeFields } from '../../worker/helpers.js'
import { normalizeCode } from '../code.js'
import { codeSchema } from './evaluate.js'
import { assertText, type PublicOperation } from './operation.js'
import { traits } from './traits.js'

interface Script {
  code: string
  /** The name that it goes by in `commandArgs()` and in a traceback. */
  path: string
  args?: string[] | null
  /** The working folder for as long as it runs. */
  cwd?: string | null
}

/** Runs code as Rscript would run a file. `status` is what the script gave to `quit()`. */
export const run: PublicOperation<Script, { status: number }> = {
  ...traits.code,
  name: 'run',
  visibility: 'visible',
  isUntimed: true,
  schema: (z) =>
    z.object({ code: codeSchema(z), path: z.string(), args: z.array(z.string()).nullish(), cwd: z.string().nullish() }),
  encode({ code, path, args, cwd }) {
    for (const text of [path, cwd ?? '', ...(args ?? [])]) assertText('path, cwd and each of args', text)
    const fields = { path, args: vectorOf('character', args ?? []) ?? null, folder: cwd ?? '' }
    return { operation: 'script', text: normalizeCode(code), argument: encodeFields(fields) }
  },
  decode: (status) => ({ status: numbers(status)[0] ?? 0 }),
  describe: ({ code }) => code,
}
