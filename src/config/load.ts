import { join } from 'node:path'

import { userFolder } from '../discovery/folders.js'
import { ArfError } from '../protocol/errors.js'
import type { ParsedConfig } from './parse.js'
import { readTextFile } from './text-file.js'

export interface LoadedConfig extends ParsedConfig {
  path: string
  exists: boolean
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
