import type { Provider } from '../schema.js'
import { readTextFile } from '../text-file.js'
import { parseToml, valueAt } from '../toml.js'
import { type Installation, listInstallations } from './installations.js'
import { describeInstalled, isRequirement, newestMatching } from './select.js'

const LONGEST_VERSION = 256

export interface Match {
  provider: Exclude<Provider, { type: 'pixi' }>
  requested: string
  installation: Installation
}

/** Tries the providers in order. One whose file is missing is skipped, and any other failure is a warning. */
export async function findOverride(providers: Provider[], warnings: string[]): Promise<Match | 'failed' | 'no_match'> {
  let installations: Installation[] | undefined
  let failed = false
  for (const provider of providers) {
    try {
      if (provider.type === 'pixi') throw new Error('arf does not support it')
      const requested = readRequirement(provider)
      if (requested === undefined) continue
      installations ??= await listInstallations()
      const installation = newestMatching(installations, requested)
      if (installation) return { provider, requested, installation }
      throw new Error(`no installed R matches "${requested}" (${describeInstalled(installations)})`)
    } catch (error) {
      failed = true
      warnings.push(
        `ignoring the R version from ${'file' in provider ? provider.file : provider.type}: ${(error as Error).message}`,
      )
    }
  }
  return failed ? 'failed' : 'no_match'
}

function readRequirement(provider: Match['provider']): string | undefined {
  const text = readTextFile(provider.file)
  if (text === undefined) return undefined
  const value =
    provider.type === 'version-file'
      ? (/\S.*/.exec(text)?.[0] ?? '')
      : stringAt(parseToml(text, provider.file).value, provider.key)
  const requirement = value.trim()
  if (requirement.length > LONGEST_VERSION || !isRequirement(requirement)) {
    throw new Error(`${JSON.stringify(requirement.slice(0, 40))} is not a version or a range`)
  }
  return requirement
}

function stringAt(document: unknown, key: string): string {
  const value = valueAt(document, key.split('.'))
  // A number is refused, since TOML reads an unquoted 4.10 as 4.1.
  if (typeof value !== 'string') throw new Error(`${key} is ${value === undefined ? 'missing' : 'not a quoted string'}`)
  return value
}
