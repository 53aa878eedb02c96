import { ArfError } from '../../protocol/errors.js'
import type { Script, ScriptWish } from '../script/script.js'
import { assertText, type PublicOperation } from './operation.js'
import { traits } from './traits.js'

type Params = { [Name in keyof ScriptWish]: ScriptWish[Name] | null }

/** Gives the code that made a variable, a file or the whole workspace, once a fresh R has run that code. */
export const script: PublicOperation<Params, Script> = {
  ...traits.manage,
  name: 'script',
  hasSequel: true,
  isUntimed: true,
  schema: (z) => z.object({ name: z.string().nullish(), path: z.string().nullish(), check: z.boolean().nullish() }),
  async perform(context, { name, path, check }) {
    assertText('name', name ?? '')
    assertText('path', path ?? '')
    if (typeof (check ?? true) !== 'boolean')
      throw new ArfError('INVALID_PARAMS', `check must be true or false, not ${JSON.stringify(check)}`)
    const { beginScript } = await import('../script/making.js')
    return beginScript(context, { name: name || undefined, path: path || undefined, check: check ?? undefined })
  },
  describe: ({ name, path }) =>
    `# make a script of ${name ? JSON.stringify(name) : 'the workspace'}${path ? ` in ${JSON.stringify(path)}` : ''}`,
}
