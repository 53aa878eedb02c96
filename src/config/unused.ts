import { addon } from '../native/addon.js'
import { isPlaceholder, PLACEHOLDER } from './placeholders.js'
import type { Config } from './schema.js'

export interface Unused {
  key: PropertyKey[]
  reason: string
}

/** Finds all that the file says to no effect. `config` is what the schema made of `document`. */
export function findUnused(document: unknown, config: Config): Unused[] {
  const unused = droppedKeys(document, config, []).map((key) => ({ key, reason: 'not a known key, so it is ignored' }))
  for (const name of ['format', 'continuation', 'shell_format'] as const) {
    for (const [written, placeholder = ''] of config.prompt?.[name]?.matchAll(PLACEHOLDER) ?? [])
      if (!isPlaceholder(placeholder))
        unused.push({ key: ['prompt', name], reason: `${written} is not a placeholder, so it is shown as it is` })
  }
  for (const name of Object.keys(config.editor?.key_map ?? {}))
    if (!addon().isKeyName(name))
      unused.push({ key: ['editor', 'key_map', name], reason: 'not a key that a terminal reports' })
  if (config.history?.mode !== undefined && config.history.disabled !== undefined)
    unused.push({ key: ['history', 'disabled'], reason: 'ignored beside history.mode' })
  for (const [index, { type }] of config.experimental?.r_source_overrides?.entries() ?? [])
    if (type === 'pixi')
      unused.push({ key: ['experimental', 'r_source_overrides', index], reason: 'pixi is not supported' })
  return unused
}

function droppedKeys(given: unknown, kept: unknown, key: PropertyKey[]): PropertyKey[][] {
  const isTable = typeof given === 'object' && given !== null && (kept !== undefined || !Array.isArray(given))
  const entries = isTable ? Object.entries(given) : []
  if (entries.length === 0) return kept === undefined ? [key] : []
  return entries.flatMap(([name, value]) =>
    droppedKeys(value, (kept as Record<string, unknown> | undefined)?.[name], [...key, name]),
  )
}
