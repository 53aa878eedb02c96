import { resolve } from 'node:path'

import { ArfError } from '../../protocol/errors.js'
import type { Config } from '../schema.js'
import { resolveConfigPath } from '../text-file.js'
import { assertEmbeddable, discoverHome, type FoundHome, homeAt, versionAt } from './home.js'
import { listInstallations, listWithoutRig, listWithRig } from './installations.js'

/** How the user chose an R, by flags or by the matching environment variables. */
export interface RChoice {
  rHome?: string
  rVersion?: string
  noOverrides?: boolean
  noAutoDiscovery?: boolean
}

export interface OverrideReport {
  state: 'applied' | 'not_configured' | 'no_match' | 'failed' | 'disabled' | 'shadowed_by_cli'
  provider: string | null
  file: string | null
  key: string | null
  requested_version: string | null
  resolved_version: string | null
}

export interface ResolvedR {
  r_home: string
  /** The version that the installation's files state. R has not been started to confirm it. */
  resolved_version: string | null
  source: 'r_home' | 'r_version' | 'override' | 'config' | 'rig_default' | FoundHome['source']
  reason: string
  r_source_override: OverrideReport
  warnings: string[]
}

type Selected = Pick<ResolvedR, 'r_home' | 'source' | 'reason'>

const discoveryReasons = {
  R_HOME: 'the R_HOME variable names it',
  PATH: 'it is the R on PATH',
  usual_folder: 'it is where R is usually installed',
}

/** Decides which R runs. docs/choosing-r.md gives the order. */
export async function resolveR(choice: RChoice, config: Config): Promise<ResolvedR> {
  const warnings: string[] = []
  const providers = config.experimental?.r_source_overrides ?? []
  const override: OverrideReport = {
    state: 'not_configured',
    provider: null,
    file: null,
    key: null,
    requested_version: null,
    resolved_version: null,
  }

  let selected = await selectExplicit(choice)
  if (choice.noOverrides) override.state = 'disabled'
  else if (selected) override.state = 'shadowed_by_cli'
  else if (providers.length > 0) {
    const found = await (await import('./overrides.js')).findOverride(providers, warnings)
    if (typeof found === 'string') override.state = found
    else {
      const { provider, requested, installation } = found
      override.state = 'applied'
      override.provider = provider.type
      override.file = provider.file
      override.key = 'key' in provider ? provider.key : null
      override.requested_version = requested
      override.resolved_version = installation.version
      selected = {
        r_home: await installation.findHome(),
        source: 'override',
        reason: `${provider.file} asks for R ${requested}`,
      }
    }
  }

  const { r_home, source, reason } = selected ?? (await selectConfigured(config, choice))
  const version = versionAt(r_home)
  assertEmbeddable(r_home, version)
  return { r_home, resolved_version: version ?? null, source, reason, r_source_override: override, warnings }
}

async function selectExplicit({ rHome, rVersion }: RChoice): Promise<Selected | undefined> {
  if (rHome !== undefined && rVersion !== undefined)
    throw new ArfError('INVALID_PARAMS', 'choose R by its home or by its version, not both')
  if (rHome !== undefined)
    return { r_home: await homeAt(resolve(rHome)), source: 'r_home', reason: '--r-home or ARF_R_HOME names it' }
  if (rVersion === undefined) return undefined

  const { describeInstalled, selectInstallation } = await import('./select.js')
  const installations = await listInstallations()
  const installation = selectInstallation(installations, rVersion)
  if (!installation)
    throw new ArfError('STARTUP_FAILED', `no installed R matches "${rVersion}" (${describeInstalled(installations)})`)
  return {
    r_home: await installation.findHome(),
    source: 'r_version',
    reason: `--with-r-version or ARF_R_VERSION asks for ${rVersion}`,
  }
}

async function selectConfigured(config: Config, { noAutoDiscovery }: RChoice): Promise<Selected> {
  const wanted = config.startup?.r_source ?? 'auto'
  if (typeof wanted === 'object') {
    return {
      r_home: await homeAt(resolveConfigPath(wanted.path)),
      source: 'config',
      reason: 'startup.r_source names it',
    }
  }

  const rigDefault = (await listWithRig())?.find(({ isDefault }) => isDefault)
  try {
    if (rigDefault) return { r_home: await rigDefault.findHome(), source: 'rig_default', reason: "it is rig's default" }
  } catch (error) {
    if (wanted === 'rig') throw error
  }
  if (wanted === 'rig')
    throw new ArfError('STARTUP_FAILED', 'startup.r_source is "rig", but rig is missing or has no default R')

  const found = await discoverHome(noAutoDiscovery ? [] : undefined)
  if (found) return { r_home: found.home, source: found.source, reason: discoveryReasons[found.source] }
  // R's installer for Windows doesn't put it on PATH.
  const newest = noAutoDiscovery ? undefined : (await import('./select.js')).newestMatching(await listWithoutRig(), '*')
  if (newest) return { r_home: await newest.findHome(), source: 'usual_folder', reason: discoveryReasons.usual_folder }
  const remedy =
    'Install it from https://cran.r-project.org (on Debian or Ubuntu: sudo apt-get install r-base-core), or name one with --r-home'
  throw new ArfError('STARTUP_FAILED', `R was not found. ${remedy}`)
}
