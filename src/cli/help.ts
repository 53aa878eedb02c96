import { loadAllCommands } from './command-table.js'
import { describeCommand, describeCommands } from './descriptions.js'

export const OVERVIEW = `Drive a live R session from agents, CI jobs and editors

  arf mcp install claude     Give a model an R of its own, with undo and a sandbox
  arf agent eval 'CODE'      Run code in this folder's R, from an agent's shell
  arf headless               Keep an R running, for \`arf ipc\` and your own programs
  arf ipc run-each FILE...   Run many scripts at once, each in a copy of that R
  arf                        Open an R console with undo. --with-ipc lets an agent join

More help:
  arf COMMAND --help         The flags of one command, or the commands of a group:
                             mcp, agent, ipc, history, config or r
  arf --help-all             The console's flags, and every command
`

export async function writeHelp(commandName: string): Promise<string> {
  const { name, summary, details, operands, flags, examples } = await describeCommand(
    await loadAllCommands(),
    commandName,
  )
  const labels = flags.map(({ names, value }) => [names.join(', '), value].filter(Boolean).join(' '))
  const width = Math.max(...labels.map(({ length }) => length))
  const options = flags.map(({ description }, at) => `  ${labels[at]?.padEnd(width)}  ${description}`)
  const sections = [
    summary,
    ['Usage: arf', name, flags.length > 0 && '[options]', operands].filter(Boolean).join(' '),
    details.trim(),
    flags.length > 0 && ['Options:', ...options].join('\n'),
    ['Examples:', ...examples.map(([purpose, command]) => `  ${purpose.trim()}\n    $ ${command}`)].join('\n'),
    !name && (await listCommands()).trimEnd(),
  ]
  return `${sections.filter(Boolean).join('\n\n')}\n`
}

/** Returns '' if no command starts with the word. */
export async function listCommands(group?: string): Promise<string> {
  const listed = (await describeCommands(await loadAllCommands())).filter(
    ({ name }) => name && (!group || name.split(' ')[0] === group),
  )
  const lines = listed.map(({ name, summary }) => `  arf ${name.padEnd(16)}  ${summary}\n`)
  return lines.length > 0 ? `Commands, each with its own --help:\n${lines.join('')}` : ''
}
