import { loadAllCommands } from './command-table.js'
import { describeCommand, describeCommands } from './descriptions.js'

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
