import { join, resolve } from 'node:path'

import { userFolder } from '../discovery/folders.js'
import type { HistoryPlace } from '../history/history.js'
import type { LoadedConfig } from './load.js'
import { resolveConfigPath } from './text-file.js'

export interface HistoryFlags {
  historyDir?: string
  noHistory?: boolean
}

export function placeIn(folder: string): HistoryPlace {
  return { path: resolve(folder, 'r.db') }
}

/** Flags come first, then the environment, then the config. */
export function chooseHistoryPlace(flags: HistoryFlags, { config, historyInDoubt }: LoadedConfig): HistoryPlace {
  if (flags.noHistory) return {}
  const chosen = flags.historyDir || process.env.ARF_HISTORY_DIR
  if (chosen) return placeIn(chosen)
  if (historyInDoubt) return { because: 'the config file has errors, and may have meant to turn history off' }

  const { disabled, dir, mode = disabled ? 'volatile' : dir ? { dir } : 'persistent' } = config.history ?? {}
  if (mode === 'volatile') return {}
  return placeIn(mode === 'persistent' ? join(userFolder('data'), 'history') : resolveConfigPath(mode.dir))
}
