import { existsSync, readdirSync } from 'node:fs'
import { join } from 'node:path'

import { logIgnored } from '../../debug.js'
import { ask, findOnPath } from './ask.js'
import { discoverHome, hasLibrary, homeAt, versionAt } from './home.js'
import { layout } from './layout.js'

export interface Installation {
  name: string
  version: string
  aliases: string[]
  isDefault: boolean
  /** This may have to run the installation's script, so it is called only for the one that is chosen. */
  findHome(): Promise<string>
}

interface RigEntry {
  name: string
  version: string | null
  default: boolean
  aliases?: string[]
  path: string
  binary: string
}

/** Returns undefined if rig is missing or doesn't work. */
export async function listWithRig(): Promise<Installation[] | undefined> {
  const rig = findOnPath('rig')
  const text = rig && (await ask(rig, ['list', '--json']))
  if (!text) return undefined
  try {
    return (JSON.parse(text) as RigEntry[]).map((entry) => ({
      name: entry.name,
      version: entry.version ?? '',
      aliases: entry.aliases ?? [],
      isDefault: entry.default,
      // In macOS's framework, every version's script would answer with the current one.
      findHome: async () =>
        layout.homesWithin.map((home) => join(entry.path, home)).find(hasLibrary) ??
        (await ask(entry.binary, ['RHOME'])) ??
        homeAt(entry.path),
    }))
  } catch (error) {
    return logIgnored("listing rig's installations", error)
  }
}

/** Lists the installations in the usual folders. The default is the R that arf would use if none were chosen. */
export async function listWithoutRig(versionFolders = layout.versionFolders): Promise<Installation[]> {
  const describe = (name: string, home: string): Installation[] => {
    const version = versionAt(home)
    return version ? [{ name, version, aliases: [], isDefault: name === 'default', findHome: async () => home }] : []
  }
  const inFolders = versionFolders
    .filter((folder) => existsSync(folder))
    .flatMap((folder) =>
      readdirSync(folder).flatMap((name) =>
        layout.homesWithin.flatMap((home) => describe(name, join(folder, name, home))),
      ),
    )
  const usual = await discoverHome()
  return [...(usual ? describe('default', usual.home) : []), ...inFolders]
}

export async function listInstallations(): Promise<Installation[]> {
  return (await listWithRig()) ?? listWithoutRig()
}
