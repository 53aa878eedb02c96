import { attempt } from '../attempt.js'
import { type LoadedConfig, loadConfig } from '../config/load.js'
import { type ResolvedR, resolveR } from '../config/r/resolve.js'
import { ArfError } from '../protocol/errors.js'
import type { ChoosingCommand } from './commands/start-base.js'

export interface Settings {
  loaded: LoadedConfig
  /** Its warnings include the config's. */
  r: ResolvedR
}

export async function readSettings(flags: ChoosingCommand): Promise<Settings> {
  const { rChoice } = flags
  if (!attempt(() => process.cwd())) throw new ArfError('STARTUP_FAILED', 'the working folder no longer exists')
  const loaded = await loadConfig(flags.config)
  const r = await resolveR(rChoice, loaded.config)
  const errors = loaded.errors.map((error) => `ignoring the config: ${error}`)
  const skipped = loaded.skipped.map((problem) => `ignoring a setting: ${problem}`)
  return { loaded, r: { ...r, warnings: [...errors, ...skipped, ...loaded.warnings, ...r.warnings] } }
}
