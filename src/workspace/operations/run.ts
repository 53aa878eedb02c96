import { numbers, type RObject, vectorOf } from '../../data/r-object.js'
import { encodeFields } from '../../worker/helpers.js'
import { normalizeBytes, normalizeCode } from '../code.js'
import { codeSchema } from './evaluate.js'
import { assertText, type PublicOperation } from './operation.js'
import { traits } from './traits.js'

export interface Script {
  code: string
  /** What R is given, for a file that is not UTF-8. `code` is then only how it reads in history and on a screen. */
  bytes?: Uint8Array
  /** The name that the script goes by in `commandArgs()` and in a traceback. */
  path: string
  args?: string[] | null
  /** The working folder while the script runs. */
  cwd?: string | null
}

/** Runs code as Rscript would run a file. `status` is what the script gave to `quit()`. */
export const run: PublicOperation<Script, { status: number }> = {
  ...traits.code,
  name: 'run',
  visibility: 'visible',
  isUntimed: true,
  schema: (z) =>
    z
      .object({
        code: codeSchema(z),
        base64: z.boolean().nullish(),
        path: z.string(),
        args: z.array(z.string()).nullish(),
        cwd: z.string().nullish(),
      })
      .refine(({ code, base64 }) => !base64 || Buffer.from(code, 'base64').toString('base64') === code, {
        path: ['code'],
        message: 'is not base64',
      })
      .transform(({ base64, ...script }) => {
        const bytes = base64 ? Buffer.from(script.code, 'base64') : undefined
        return bytes ? { ...script, bytes, code: bytes.toString() } : script
      }),
  encode({ code, bytes, path, args, cwd }) {
    for (const text of [path, cwd ?? '', ...(args ?? [])]) assertText('path, cwd and each of args', text)
    const raw: RObject = bytes ? { type: 'raw', values: normalizeBytes(bytes), attributes: new Map() } : null
    const fields = { bytes: raw, path, args: vectorOf('character', args ?? []) ?? null, folder: cwd ?? '' }
    return { operation: 'script', text: bytes ? '' : normalizeCode(code), argument: encodeFields(fields) }
  },
  decode: (status) => ({ status: numbers(status)[0] ?? 0 }),
  describe: ({ code }) => code,
  scriptPath: ({ path }) => path,
  toAction: ({ code }) => ({ kind: 'code', code }),
}
