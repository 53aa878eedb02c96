import { join } from 'node:path'

import { userFolder } from '../discovery/folders.js'
import { ArfError } from '../protocol/errors.js'
import type { Config } from './schema.js'
import { readTextFile } from './text-file.js'

export interface LoadedConfig {
  path: string
  exists: boolean
  /** A file with errors yields the defaults, apart from a history section that is valid. */
  config: Config
  errors: string[]
  warnings: string[]
  /** Wrong values that cost only their own setting. */
  skipped: string[]
  /** What has no effect, and is not worth a warning at every start. */
  unused: string[]
  /** The file may have meant to turn history off, and its errors hide whether it did. */
  historyInDoubt: boolean
}

export function defaultConfigPath(): string {
  return process.env.ARF_CONFIG || join(userFolder('config'), 'arf.toml')
}

/** Throws only if the user named a file that is missing. Any other problem is returned in `errors`. */
export async function loadConfig(named: string | undefined): Promise<LoadedConfig> {
  const path = named ?? defaultConfigPath()
  const defaults: LoadedConfig = {
    path,
    exists: true,
    config: {},
    errors: [],
    warnings: [],
    skipped: [],
    unused: [],
    historyInDoubt: false,
  }
  let text
  try {
    text = readTextFile(path)
  } catch (error) {
    return { ...defaults, errors: [`${path}: ${(error as Error).message}`], historyInDoubt: true }
  }
  if (text === undefined) {
    if (named !== undefined || process.env.ARF_CONFIG)
      throw new ArfError('STARTUP_FAILED', `the config file ${path} does not exist`)
    return { ...defaults, exists: false }
  }
  // Most sessions have no config, and needn't wait for a parser to load.
  const { parseConfig } = await import('./parse.js')
  return { ...defaults, ...parseConfig(text, path) }
}
