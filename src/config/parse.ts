import type { LoadedConfig } from './load.js'
import { configSchema, historySchema, misspelledKeys } from './schema.js'
import { parseToml, TomlError, type TomlFile } from './toml.js'

export function parseConfig(text: string, path: string): Partial<LoadedConfig> {
  let file: TomlFile
  try {
    file = parseToml(text, path)
  } catch (error) {
    if (!(error instanceof TomlError)) throw error
    return { errors: [error.message], historyInDoubt: /history|volatile/i.test(text) }
  }
  const describe = (key: PropertyKey[], message: string) => `${file.locate(key)}: ${key.join('.')}: ${message}`

  const checked = configSchema.safeParse(file.value)
  if (checked.success) {
    const outdated = (['dir', 'disabled'] as const).filter((key) => checked.data.history?.[key] !== undefined)
    const warnings = [
      ...outdated.map((key) => describe(['history', key], 'outdated; use history.mode')),
      ...misspelledKeys(file.value).map((key) => describe(key, 'not a known key, so it is ignored')),
    ]
    return { config: checked.data, warnings }
  }

  const history = historySchema.optional().safeParse((file.value as { history?: unknown }).history)
  return {
    config: { history: history.data },
    errors: checked.error.issues.map((issue) => describe(issue.path, issue.message)),
    historyInDoubt: !history.success,
  }
}
