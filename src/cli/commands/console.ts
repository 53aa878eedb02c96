import { Command, Option } from 'clipanion'
import { isEnum } from 'typanion'

import { recoverOption } from '../options.js'
import { StartingCommand } from './start-base.js'

/** R's own flags, which editors pass, and which mean nothing here. */
const IGNORED = '-q,--quiet,--silent,-s,--no-echo,--slave,--verbose,--interactive,--no-restore-history,--sdi,--mdi'
const IGNORED_WITH_VALUE = '--encoding,-d,--debugger,--debugger-args,-g,--gui,--arch'

export class ConsoleCommand extends StartingCommand {
  static override paths = [Command.Default]
  static override usage = Command.Usage({
    description: 'Open an R console, or run a script',
    details: 'With `-e`, `-f` or piped input there is no editor, and an R error ends the run with a failing status.',
    examples: [
      ['Open a console that agents can share', '$0 --with-ipc'],
      ['Run a script', '$0 -f analysis.R --args data.csv'],
    ],
  })

  /** What follows `--args`, for `commandArgs()`. */
  trailing: string[] = []

  withIpc = Option.Boolean('--with-ipc', false, { description: 'Start the IPC server' })
  expressions = Option.Array('-e,--eval', { description: 'Run this code and exit; repeatable' })
  file = Option.String('-f,--file', { description: 'Run this file and exit' })
  noBanner = Option.Boolean('--no-banner', false, { description: 'Print no greeting' })
  noCompletion = Option.Boolean('--no-completion', false, { description: 'Turn Tab completion off' })
  noAutoMatch = Option.Boolean('--no-auto-match', false, { description: "Don't close brackets and quotes, or indent" })
  noReadline = Option.Boolean('--no-readline,--ess', false, {
    description: 'Be plain R, with no editing, as for Emacs',
  })
  reprex = Option.String('--reprex', {
    description: 'Print output as comments: off, on or format',
    validator: isEnum(['off', 'on', 'format'] as const),
  })
  recover = recoverOption()
  save = Option.Boolean('--save', false, { description: 'Save the workspace at exit' })
  restore = Option.Boolean('--restore,--restore-data', false, { description: 'Load a saved workspace at start' })
  ignored = Option.Boolean(IGNORED, { hidden: true })
  ignoredWithValue = Option.Array(IGNORED_WITH_VALUE, { hidden: true })

  async execute(): Promise<number> {
    const { runConsole } = await import('../run-console.js')
    return runConsole(this)
  }
}
