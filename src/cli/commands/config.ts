import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'

import { Command, Option } from 'clipanion'

import { defaultConfigPath, loadConfig } from '../../config/load.js'
import { template } from '../../config/template.js'
import { ArfError } from '../../protocol/errors.js'
import { print } from '../output.js'

export class ConfigInitCommand extends Command {
  static override paths = [['config', 'init']]
  static override usage = Command.Usage({
    description: 'Write a config file with the defaults',
    examples: [['Start a config', '$0 config init']],
  })

  config = Option.String('-c,--config', { description: 'Where to write it, instead of the usual place' })
  force = Option.Boolean('-f,--force', false, { description: 'Replace a file that is already there' })

  async execute(): Promise<void> {
    const path = this.config ?? defaultConfigPath()
    try {
      mkdirSync(dirname(path), { recursive: true })
      writeFileSync(path, template, { flag: this.force ? 'w' : 'wx' })
    } catch (error) {
      const { code, syscall, message } = error as NodeJS.ErrnoException
      const exists = code === 'EEXIST' && syscall === 'open'
      throw new ArfError('STARTUP_FAILED', exists ? `${path} already exists; --force replaces it` : message)
    }
    await print(`Wrote ${path}\n`)
  }
}

export class ConfigCheckCommand extends Command {
  static override paths = [['config', 'check']]
  static override usage = Command.Usage({
    description: 'Check the config file',
    details:
      'Each problem is printed with its file, line and key, and so is each key or placeholder that has no effect. The exit code is 1 if there is an error.',
    examples: [["Check a project's config", '$0 config check --config arf.toml']],
  })

  config = Option.String('-c,--config', { description: 'The file to check, instead of the usual one' })

  async execute(): Promise<number> {
    const loaded = await loadConfig(this.config)
    const { path, exists } = loaded
    const errors = [...loaded.errors, ...loaded.skipped].map((text) => `Error: ${text}\n`)
    const warnings = [...loaded.warnings, ...loaded.unused].map((text) => `Warning: ${text}\n`)
    await print([...errors, ...warnings].join(''), process.stderr)
    if (errors.length > 0) return 1
    const summary =
      warnings.length > 0 ? `can be used, with ${warnings.length} warning${warnings.length > 1 ? 's' : ''}` : 'is valid'
    await print(exists ? `${path} ${summary}\n` : `There is no ${path}, so the defaults apply\n`)
    return 0
  }
}
