// A command of `arf agent` for each tool in the table.
import { Command, Option } from 'clipanion'

import { type Field, flagOf, takesCode } from '../../agent/arguments.js'
import { reachSession } from '../../agent/reach.js'
import { signatureOf, withCommandNames, wordOf } from '../../agent/signature.js'
import { DEFAULT_LIMITS } from '../../tools/limits.js'
import { listTools, type ToolDefinition } from '../../tools/table.js'
import { callTool, readInput, reportingFailure } from '../agent-call.js'
import type { CommandTable, Description, Flag } from '../descriptions.js'
import { type AgentContext, PROJECT_DESCRIPTION, readCommandLine } from './agent.js'

const FILE_FLAG: Flag = { names: ['--file'], value: 'FILE', description: 'Read the code from this file' }
const PROJECT_FLAG: Flag = { names: ['--project'], value: 'PATH', description: PROJECT_DESCRIPTION }

export function makeToolCommands(): CommandTable {
  return Object.fromEntries(usualTools().map((tool) => [`agent ${wordOf(tool.name)}`, async () => makeCommand(tool)]))
}

/** The tools as they are with no flags. */
export function usualTools(): ToolDefinition[] {
  return listTools({ own: { sandbox: {}, maxMemory: undefined, recover: true, keeps: true } }, DEFAULT_LIMITS)
}

function makeCommand(tool: ToolDefinition) {
  const word = wordOf(tool.name)
  return class extends Command<AgentContext> {
    static override paths = [['agent', word]]
    static description = describeTool(tool)

    /** `readArguments` reads them, as it does for a warm call. */
    unread = Option.Proxy()

    async execute(): Promise<number> {
      return reportingFailure(async () => {
        const { place, settings, given } = await readCommandLine(signatureOf(tool), this.context.args.slice(2))
        const input = await readInput(given)
        return reachSession(place, settings, (record) => callTool(record, word, input))
      })
    }
  }
}

export function describeTool(tool: ToolDefinition): Description {
  const name = `agent ${wordOf(tool.name)}`
  const fields = signatureOf(tool)
  const explain = (field: Field) => withCommandNames(tool.input.shape[field.name]?.description ?? '')
  const operands = fields.filter(({ isOperand }) => isOperand)
  const required = operands.filter(({ isRequired }) => isRequired)
  const flags = fields
    .filter((field) => !required.includes(field))
    .map((field): Flag => {
      const flag = flagOf(field)
      const description = [explain(field), field.isList && 'Repeatable'].filter(Boolean).join('. ')
      if (field.type === 'boolean') return { names: [flag, flag.replace('--', '--no-')], value: undefined, description }
      return { names: [flag], value: field.name.replace(/.*_/, '').toUpperCase(), description }
    })
  const details = [
    withCommandNames(tool.description),
    required.map((field) => `<${field.name}>: ${explain(field)}`).join('\n'),
    takesCode(fields) && 'With no <code> and no --file, the code is read from stdin.',
    "It starts this folder's session if none is running, and takes the flags of `arf agent start` too.",
  ]
  const sample = required.map((field) => (field.name === 'code' ? "'summary(cars)'" : field.name.toUpperCase()))
  return {
    name,
    summary: tool.title,
    details: details.filter(Boolean).join('\n\n'),
    operands: operands.map(showOperand).join(' '),
    flags: [...flags, ...(takesCode(fields) ? [FILE_FLAG] : []), PROJECT_FLAG],
    examples: [[tool.title, ['arf', name, ...sample].join(' ')]],
  }
}

function showOperand({ name, isRequired, isList }: Field): string {
  return (isRequired ? `<${name}>` : `[${name}]`) + (isList ? ' ...' : '')
}
