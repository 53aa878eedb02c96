import { type BaseContext, Cli, type CommandClass, UsageError } from 'clipanion'

import { ignoring } from '../debug.js'
import { UnusableError } from '../native/unusable-error.js'
import { ArfError } from '../protocol/errors.js'
import { version } from '../native/version.js'
import { fixedCommands, loadAllCommands } from './command-table.js'
import { print } from './output.js'

/** Parses any command line and runs it. Returns the status to exit with. */
export async function runCommand(args: string[]): Promise<number> {
  try {
    return await run(args)
  } catch (error) {
    // clipanion would print these to stdout, and exit with 1.
    const isUsageError = error instanceof UsageError || (error instanceof Error && 'clipanion' in error)
    if (!isUsageError && !(error instanceof ArfError || error instanceof UnusableError)) throw error
    await print(`arf: ${causeOf(error)}\n`, process.stderr).catch(ignoring('printing an error'))
    return isUsageError ? 2 : 1
  }
}

/** clipanion adds the usage to its message, and says "Command not found" if it has more than one reason to refuse. */
function causeOf(error: Error & { candidates?: { reason: string | null }[] }): string {
  return error.candidates?.find(({ reason }) => reason)?.reason ?? error.message.replace(/\n\n\$ .*/s, '').trimEnd()
}

async function run(args: string[]): Promise<number> {
  const [first = '', second] = args
  if (args.length === 1 && ['-V', '--version'].includes(first)) return show(`arf ${version}\n`)
  if (args.length === 1 && ['-h', '--help'].includes(first)) return show((await import('./help.js')).OVERVIEW)
  if (args.length === 1 && first === '--help-all') return show(await (await import('./help.js')).writeHelp(''))

  const commandTable = ['agent', 'completions'].includes(first) ? await loadAllCommands() : fixedCommands
  const name =
    Object.keys(commandTable).find((words) => words && words.split(' ').every((word, at) => args[at] === word)) ?? ''
  if (!name && /^[^-]/.test(first)) {
    const { listCommands } = await import('./help.js')
    const listing = await listCommands(first)
    if (listing && (second === '-h' || second === '--help')) return show(listing)
    throw new UsageError(
      `There is no command \`${args.slice(0, listing ? 2 : 1).join(' ')}\`.\n\n${listing || (await listCommands())}`,
    )
  }

  // As in R, the arguments after `--args` are for the R code, so arf doesn't parse them.
  const end = name || !args.includes('--args') ? args.length : args.indexOf('--args')
  // What follows a script's name is the script's, and that includes `--help`.
  const own = args.slice(0, name === 'ipc run' ? 3 : end)
  if (own.some((arg, index) => (arg === '-h' || arg === '--help') && !own.slice(0, index).includes('--')))
    return show(await (await import('./help.js')).writeHelp(name))

  // Only the command that was named is given to clipanion, whose time to start grows with every option it knows.
  const cli = Cli.from((await commandTable[name]?.()) as CommandClass, { binaryName: 'arf', enableColors: false })
  const context: Partial<BaseContext> & { commandTable: unknown; args: string[] } = { commandTable, args }
  const command = cli.process(args.slice(0, end), context)
  if ('trailing' in command) command.trailing = args.slice(end)
  return command.validateAndExecute()
}

async function show(text: string): Promise<number> {
  await print(text)
  return 0
}
