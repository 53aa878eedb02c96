import { readdir, stat } from 'node:fs/promises'

import { resolveConfigPath } from '../config/text-file.js'
import { ignoring } from '../debug.js'

/** The paths that start with `typed`, which is relative to `base`. Folders end in a slash. */
export async function completePath(typed: string, base: string, wantsFiles: boolean): Promise<string[]> {
  const parent = typed.slice(0, typed.lastIndexOf('/') + 1)
  const start = typed.slice(parent.length)
  const folder = resolveConfigPath(parent, base)
  const entries = (await readdir(folder, { withFileTypes: true }).catch(ignoring('listing a folder'))) ?? []
  const matches = entries.filter(({ name }) => name.startsWith(start) && (start !== '' || !name.startsWith('.')))
  const paths = matches.map(async (entry) => {
    const target = entry.isSymbolicLink()
      ? await stat(`${folder}/${entry.name}`).catch(ignoring('following a link'))
      : entry
    return target?.isDirectory() ? `${parent}${entry.name}/` : wantsFiles ? parent + entry.name : []
  })
  return (await Promise.all(paths)).flat().sort()
}
