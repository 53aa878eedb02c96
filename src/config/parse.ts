import { type Config, configSchema, historySchema } from './schema.js'
import { parseToml, TomlError, type TomlFile, valueAt } from './toml.js'
import { isUiSetting } from './ui-settings.js'
import { findUnused } from './unused.js'

export interface ParsedConfig {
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

/** A misspelled key in these tables would matter, so it gets a warning at every start. */
const WATCHED_TABLES: PropertyKey[] = ['history', 'ipc']

export function parseConfig(text: string, path: string): Partial<ParsedConfig> {
  let file: TomlFile
  try {
    file = parseToml(text, path)
  } catch (error) {
    if (!(error instanceof TomlError)) throw error
    return { errors: [error.message], historyInDoubt: /history|volatile/i.test(text) }
  }
  const describe = (key: PropertyKey[], message: string) => `${file.locate(key)}: ${key.join('.')}: ${message}`

  const skipped: string[] = []
  for (const { path: key, message } of configSchema.safeParse(file.value).error?.issues ?? []) {
    if (!isUiSetting(key)) continue
    skipped.push(describe(key, message))
    // A wrong number in a colour costs the whole colour.
    const inside = key.findIndex((name) => name === 'Rgb' || name === 'Fixed')
    const setting = (inside === -1 ? key : key.slice(0, inside)).map(String)
    Reflect.deleteProperty(valueAt(file.value, setting.slice(0, -1)) ?? {}, setting.at(-1) ?? '')
  }

  const checked = configSchema.safeParse(file.value)
  if (checked.success) {
    const outdated = (['dir', 'disabled'] as const).filter((key) => checked.data.history?.[key] !== undefined)
    const warnings = outdated.map((key) => describe(['history', key], 'outdated; use history.mode'))
    const unused: string[] = []
    for (const { key, reason } of findUnused(file.value, checked.data))
      (WATCHED_TABLES.includes(key[0] ?? '') ? warnings : unused).push(describe(key, reason))
    return { config: checked.data, warnings, skipped, unused }
  }

  const history = historySchema.optional().safeParse((file.value as { history?: unknown }).history)
  return {
    config: { history: history.data },
    errors: checked.error.issues.map((issue) => describe(issue.path, issue.message)),
    skipped,
    historyInDoubt: !history.success,
  }
}
