// Makes a tool's command line from its schema, so that a new tool needs no code here.
import * as z from 'zod'

import type { ToolDefinition } from '../tools/table.js'
import type { Field } from './arguments.js'

export function wordOf(toolName: string): string {
  return toolName.replace(/^r_/, '').replaceAll('_', '-')
}

/** The operands are the required fields, the first field and a list. A switch is never one, nor is what follows a list. */
export function signatureOf({ input }: Pick<ToolDefinition, 'input'>): Field[] {
  const { properties = {}, required = [] } = z.toJSONSchema(input, { io: 'input' })
  let isAfterList = false
  return Object.entries(properties as Record<string, z.core.JSONSchema.JSONSchema>).map(([name, schema], at) => {
    const isList = schema.type === 'array'
    const written = (isList ? (schema.items as typeof schema | undefined) : schema)?.type
    const type = written === 'string' || (written === 'boolean' && !isList) ? written : 'json'
    const isRequired = required.includes(name)
    const isOperand = type !== 'boolean' && !isAfterList && (isRequired || at === 0 || isList)
    isAfterList ||= isList
    return { name, type, isList, isRequired, isOperand }
  })
}

/** For arf's own words only. A reply is left as it is, since R's output may have such a name in it. */
export function withCommandNames(text: string): string {
  return text.replace(/\br_[a-z_]+\b/g, (name) => `\`arf agent ${wordOf(name)}\``)
}
