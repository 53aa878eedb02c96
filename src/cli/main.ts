import { isatty } from 'node:tty'

import { Builtins, Cli, UsageError } from 'clipanion'

import { ArfError } from '../protocol/errors.js'
import { version } from '../protocol/version.js'
import { ConfigCheckCommand, ConfigInitCommand, ResolveCommand } from './commands/config.js'
import { HeadlessCommand } from './commands/headless.js'
import { EvalCommand, SendCommand } from './commands/ipc-code.js'
import {
  InterruptCommand,
  ListCommand,
  RestartCommand,
  SessionInfoCommand,
  ShutdownCommand,
} from './commands/ipc-control.js'
import { HistoryCommand } from './commands/ipc-history.js'
import { print } from './output.js'

const commands = [
  HeadlessCommand,
  ListCommand,
  EvalCommand,
  SendCommand,
  SessionInfoCommand,
  HistoryCommand,
  InterruptCommand,
  RestartCommand,
  ShutdownCommand,
  ConfigInitCommand,
  ConfigCheckCommand,
  ResolveCommand,
]

async function main(args: string[]): Promise<number> {
  const cli = Cli.from([...commands, Builtins.HelpCommand, Builtins.VersionCommand], {
    binaryName: 'arf',
    binaryLabel: 'arf',
    binaryVersion: version,
    enableColors: isatty(1) && !process.env.NO_COLOR,
  })
  try {
    const command = cli.process(asksForGroupHelp(args) ? ['--help'] : args, {})
    const isOurs = !command.help && commands.some((known) => command instanceof known)
    return await (isOurs ? command.validateAndExecute() : cli.run(command, {}))
  } catch (error) {
    // clipanion would print these to stdout, and exit with 1.
    const isUsageError = error instanceof UsageError || (error instanceof Error && 'clipanion' in error)
    if (!isUsageError && !(error instanceof ArfError)) throw error
    await print(`arf: ${error.message.trimEnd()}\n`, process.stderr).catch(() => {})
    return isUsageError ? 2 : 1
  }
}

/** As in `arf ipc --help`, which names no command. */
function asksForGroupHelp([group, flag, ...rest]: string[]): boolean {
  const isGroup = commands.some(({ paths }) => paths.some((path) => path.length > 1 && path[0] === group))
  return isGroup && (flag === '--help' || flag === '-h') && rest.length === 0
}

void main(process.argv.slice(2)).then((code) => process.exit(code))
