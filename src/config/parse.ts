import type { LoadedConfig } from './load.js'
import { configSchema, historySchema } from './schema.js'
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
    return {
      config: checked.data,
      warnings: outdated.map((key) => describe(['history', key], 'outdated; use history.mode')),
    }
  }

  const history = historySchema.optional().safeParse((file.value as { history?: unknown }).history)
  return {
    config: { history: history.data },
    errors: checked.error.issues.map((issue) => describe(issue.path, issue.message)),
    historyInDoubt: !history.success,
  }
}
