import { execFileSync } from 'node:child_process'
import { existsSync, readdirSync } from 'node:fs'
import { join } from 'node:path'

import { askHome, discoverHome, homeAt, versionAt } from './home.js'

export interface Installation {
  name: string
  version: string
  aliases: string[]
  isDefault: boolean
  /** It may take running the installation's script, so it is asked only of the one that is chosen. */
  findHome(): string
}

interface RigEntry {
  name: string
  version: string | null
  default: boolean
  aliases?: string[]
  path: string
  binary: string
}

/** Folders with one subfolder to a version, and the ways from such a subfolder to its R_HOME. */
const VERSION_FOLDERS = ['/opt/R', '/Library/Frameworks/R.framework/Versions']
const HOMES_WITHIN = ['lib/R', 'lib64/R', 'Resources']

/** Returns undefined if rig is missing or doesn't work. */
export function listWithRig(): Installation[] | undefined {
  try {
    const text = execFileSync('rig', ['list', '--json'], {
      encoding: 'utf8',
      stdio: ['ignore', 'pipe', 'ignore'],
      timeout: 10_000,
    })
    return (JSON.parse(text) as RigEntry[]).map((entry) => ({
      name: entry.name,
      version: entry.version ?? '',
      aliases: entry.aliases ?? [],
      isDefault: entry.default,
      findHome: () => askHome(entry.binary) ?? homeAt(entry.path),
    }))
  } catch {
    return undefined
  }
}

/** What can be found without rig. The R that would run anyway is the default. */
export function listWithoutRig(versionFolders = VERSION_FOLDERS): Installation[] {
  const describe = (name: string, home: string): Installation[] => {
    const version = versionAt(home)
    return version ? [{ name, version, aliases: [], isDefault: name === 'default', findHome: () => home }] : []
  }
  const inFolders = versionFolders
    .filter((folder) => existsSync(folder))
    .flatMap((folder) =>
      readdirSync(folder).flatMap((name) => HOMES_WITHIN.flatMap((home) => describe(name, join(folder, name, home)))),
    )
  const usual = discoverHome()
  return [...(usual ? describe('default', usual.home) : []), ...inFolders]
}

export function listInstallations(): Installation[] {
  return listWithRig() ?? listWithoutRig()
}
