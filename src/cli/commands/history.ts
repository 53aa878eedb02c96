import { homedir } from 'node:os'
import { join, resolve } from 'node:path'

import { Command, Option, UsageError } from 'clipanion'
import { isEnum } from 'typanion'

import { chooseHistoryPlace } from '../../config/history-place.js'
import { loadConfig } from '../../config/load.js'
import type * as Upkeep from '../../history/upkeep.js'
import { ArfError } from '../../protocol/errors.js'
import { print } from '../output.js'

abstract class HistoryFileCommand extends Command {
  config = Option.String('-c,--config', { description: 'The config file to use' })
  historyDir = Option.String('--history-dir', { description: 'The folder of the history database' })

  /** `work` gets the path of `r.db`, and returns the line to print. */
  protected async attempt(what: string, work: (upkeep: typeof Upkeep, rFile: string) => string): Promise<void> {
    const { path, because = 'the config keeps it in memory' } = chooseHistoryPlace(this, await loadConfig(this.config))
    if (path === undefined) throw new ArfError('STARTUP_FAILED', `there is no history file, since ${because}`)
    let line
    try {
      line = work(await import('../../history/upkeep.js'), path)
    } catch (error) {
      throw new ArfError('STARTUP_FAILED', `cannot ${what}: ${(error as Error).message}`)
    }
    await print(`${line}\n`)
  }
}

export class ImportCommand extends HistoryFileCommand {
  static override paths = [['history', 'import']]
  static override usage = Command.Usage({
    description: "Add the commands of R's, radian's or another arf's history",
    details: 'Secrets are masked, and commands that are there already are left out.',
    examples: [
      ['Import ./.Rhistory', '$0 history import --from r'],
      ['Import an export', '$0 history import --from arf --file history.db'],
    ],
  })

  from = Option.String('--from', {
    description: 'The program that wrote the file',
    required: true,
    validator: isEnum(['arf', 'radian', 'r'] as const),
  })
  file = Option.String('--file', { description: 'The file (default ./.Rhistory, or ~/.radian_history)' })

  async execute(): Promise<void> {
    const file = this.file ?? { r: '.Rhistory', radian: join(homedir(), '.radian_history'), arf: undefined }[this.from]
    if (!file) throw new UsageError('Name the file with --file.')
    const { sources } = await import('../../history/sources.js')
    await this.attempt(`import ${file}`, ({ importRows }, rFile) => {
      const { added, known } = importRows(rFile, sources[this.from](resolve(file)))
      return `Added ${count(added)}${known > 0 ? `, and left out ${known} that the history has already` : ''}.`
    })
  }
}

export class ExportCommand extends HistoryFileCommand {
  static override paths = [['history', 'export']]
  static override usage = Command.Usage({
    description: 'Write the history of R code and of shell commands to one new file',
    examples: [['Take it to another machine', '$0 history export --file history.db']],
  })

  file = Option.String('--file', { description: 'The file to write', required: true })

  execute(): Promise<void> {
    const { file } = this
    return this.attempt(
      `export to ${file}`,
      ({ exportTo }, rFile) => `Wrote ${count(exportTo(rFile, resolve(file)))} to ${file}.`,
    )
  }
}

export class DeleteCommand extends HistoryFileCommand {
  static override paths = [['history', 'delete']]
  static override usage = Command.Usage({
    description: 'Delete the commands that contain some text, and leave no copy in the file',
    examples: [['Remove a password', '$0 history delete --grep hunter2']],
  })

  grep = Option.String('--grep', { description: 'Exactly this text', required: true })
  dryRun = Option.Boolean('--dry-run', false, { description: 'Only count them' })

  execute(): Promise<void> {
    const { grep, dryRun } = this
    if (grep === '') throw new UsageError('--grep is empty, which would match every command.')
    return this.attempt(
      'finish deleting',
      ({ deleteMatching }, rFile) =>
        `${dryRun ? 'Would delete' : 'Deleted'} ${count(deleteMatching(rFile, grep, dryRun))}.`,
    )
  }
}

function count(commands: number): string {
  return `${commands} command${commands === 1 ? '' : 's'}`
}
