import { join, resolve } from 'node:path'

import { userFolder } from '../discovery/folders.js'
import type { HistoryPlace } from '../history/history.js'
import type { LoadedConfig } from './load.js'
import { resolveConfigPath } from './text-file.js'

export interface HistoryFlags {
  historyDir?: string
  noHistory?: boolean
}

/** Flags come first, then the environment, then the config. */
export function chooseHistoryPlace(flags: HistoryFlags, { config, historyInDoubt }: LoadedConfig): HistoryPlace {
  const fileIn = (folder: string) => ({ path: join(folder, 'r.db') })
  if (flags.noHistory) return {}
  const chosen = flags.historyDir || process.env.ARF_HISTORY_DIR
  if (chosen) return fileIn(resolve(chosen))
  if (historyInDoubt) return { because: 'the config file has errors, and may have meant to turn history off' }

  const { disabled, dir, mode = disabled ? 'volatile' : dir ? { dir } : 'persistent' } = config.history ?? {}
  if (mode === 'volatile') return {}
  return fileIn(mode === 'persistent' ? join(userFolder('data'), 'history') : resolveConfigPath(mode.dir))
}
