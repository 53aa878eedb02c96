import { isatty } from 'node:tty'

import { Cli, UsageError } from 'clipanion'

import { UnusableError } from '../native/unusable-error.js'
import { ArfError } from '../protocol/errors.js'
import { version } from '../native/version.js'
import { ConfigCheckCommand, ConfigInitCommand } from './commands/config.js'
import { ConsoleCommand } from './commands/console.js'
import { HeadlessCommand } from './commands/headless.js'
import { CheckpointCommand, RollbackCommand, SaveCommand } from './commands/ipc-checkpoints.js'
import { EvalCommand, SendCommand } from './commands/ipc-code.js'
import {
  InterruptCommand,
  ListCommand,
  RestartCommand,
  SessionInfoCommand,
  ShutdownCommand,
} from './commands/ipc-control.js'
import { HistoryCommand } from './commands/ipc-history.js'
import { CompleteCommand, HelpCommand, InspectCommand, ObjectsCommand } from './commands/ipc-looking.js'
import { RunCommand } from './commands/ipc-run.js'
import { McpInstallCommand } from './commands/mcp-install.js'
import { McpCommand } from './commands/mcp.js'
import { ResolveCommand } from './commands/resolve.js'
import { print } from './output.js'

const subcommands = [
  HeadlessCommand,
  McpInstallCommand,
  McpCommand,
  ListCommand,
  EvalCommand,
  SendCommand,
  RunCommand,
  SessionInfoCommand,
  HistoryCommand,
  ObjectsCommand,
  InspectCommand,
  HelpCommand,
  CompleteCommand,
  CheckpointCommand,
  RollbackCommand,
  SaveCommand,
  InterruptCommand,
  RestartCommand,
  ShutdownCommand,
  ConfigInitCommand,
  ConfigCheckCommand,
  ResolveCommand,
]

async function main(args: string[]): Promise<number> {
  try {
    return await run(args)
  } catch (error) {
    // clipanion would print these to stdout, and exit with 1.
    const isUsageError = error instanceof UsageError || (error instanceof Error && 'clipanion' in error)
    if (!isUsageError && !(error instanceof ArfError || error instanceof UnusableError)) throw error
    await print(`arf: ${error.message.split('\n\n$ ')[0]?.trimEnd()}\n`, process.stderr).catch(() => {})
    return isUsageError ? 2 : 1
  }
}

async function run(args: string[]): Promise<number> {
  const [first = '', second] = args
  if (args.length === 1 && ['-V', '--version'].includes(first)) return show(`arf ${version}\n`)

  // Only the command that was named is given to clipanion, whose time to start grows with every option it knows.
  const subcommand = subcommands.find(({ paths }) => paths[0]?.every((word, index) => args[index] === word))
  if (!subcommand && /^[^-]/.test(first)) {
    const listing = listCommands(first)
    if (listing && (second === '-h' || second === '--help')) return show(listing)
    throw new UsageError(
      `There is no command \`${args.slice(0, listing ? 2 : 1).join(' ')}\`.\n\n${listing || listCommands()}`,
    )
  }

  const cli = Cli.from(subcommand ?? ConsoleCommand, {
    binaryName: 'arf',
    enableColors: isatty(1) && !process.env.NO_COLOR,
  })
  // As in R, the arguments after `--args` are for the R code, so arf doesn't parse them.
  const end = subcommand || !args.includes('--args') ? args.length : args.indexOf('--args')
  // What follows a script's name is the script's, and that includes `--help`.
  const own = args.slice(0, subcommand === RunCommand ? 3 : end)
  if (own.some((arg, index) => (arg === '-h' || arg === '--help') && !own.slice(0, index).includes('--'))) {
    return show(cli.usage(subcommand ?? ConsoleCommand, { detailed: true }) + (subcommand ? '' : `\n${listCommands()}`))
  }
  const command = cli.process(args.slice(0, end), {})
  if (command instanceof ConsoleCommand) command.trailing = args.slice(end)
  return command.validateAndExecute()
}

/** Returns '' if no command starts with the word. */
function listCommands(group?: string): string {
  const listed = subcommands.filter(({ paths }) => group === undefined || paths[0]?.[0] === group)
  const lines = listed.map(({ paths, usage }) => `  arf ${paths[0]?.join(' ').padEnd(14)} ${usage.description}\n`)
  return lines.length > 0 ? `Commands, each with its own --help:\n${lines.join('')}` : ''
}

async function show(text: string): Promise<number> {
  await print(text)
  return 0
}

void main(process.argv.slice(2)).then((code) => process.exit(code))
