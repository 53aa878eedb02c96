// Serves the table of tools as commands: text, paths and an exit status.
import { writeFileSync } from 'node:fs'

import { nameOutputFolder } from '../sandbox/output-folder.js'
import { quoteForShell } from '../shell-word.js'
import type { ImagePart, ToolResult } from '../tools/reply.js'
import { SpoolFolder } from '../tools/spool.js'
import { callTool, type ToolDefinition } from '../tools/table.js'
import type { Caller, Workbench } from '../tools/workbench.js'
import type { Signature } from './arguments.js'
import { EXIT, type Outcome, type Requests } from './client.js'
import { signatureOf, wordOf } from './signature.js'

export class ShellTools {
  readonly signatures: Record<string, Signature>
  readonly #bench: Workbench
  readonly #tools: Map<string, ToolDefinition>
  /** R could swap one of its own files for a link to a secret, so an agent is given copies that R can't reach. */
  readonly #plots = new SpoolFolder(nameOutputFolder())

  constructor(bench: Workbench, tools: ToolDefinition[]) {
    this.#bench = bench
    this.#tools = new Map(tools.map((tool) => [wordOf(tool.name), tool]))
    this.signatures = Object.fromEntries([...this.#tools].map(([word, tool]) => [word, signatureOf(tool)]))
  }

  async call({ word, input }: Requests['call'], caller: Caller): Promise<Outcome> {
    const tool = this.#tools.get(word)
    // A newer arf may know of more than this session does.
    const unknown = tool ? Object.keys(input).find((name) => !(name in tool.input.shape)) : word
    if (!tool || unknown !== undefined)
      return refusal(`The session that is running has no "${unknown}". \`arf agent stop\` ends it.`)
    const [issue] = tool.input.safeParse(input).error?.issues ?? []
    if (issue) return refusal(`The value of ${issue.path.join('.').replaceAll('_', '-')} is wrong. ${issue.message}.`)

    const result = await callTool(this.#bench, tool, input, caller)
    const [{ text }, ...images] = result.content
    const lines = [
      text.replace(/\n$/, ''),
      ...images.map((image) => this.#save(image)),
      ...this.#explainNames(result, input),
    ]
    return { stdout: `${lines.join('\n')}\n`, stderr: '', status: statusOf(result) }
  }

  #save({ mimeType, data }: ImagePart): string {
    try {
      const path = this.#plots.nextFile('plot', mimeType.replace('image/', ''))
      writeFileSync(path, data, { encoding: 'base64', mode: 0o600 })
      return `[plot: ${path}]`
    } catch (error) {
      return `[A plot could not be saved: ${(error as Error).message}]`
    }
  }

  /** A reply has the same words for every kind of agent, so it calls the tools by their names in the table. */
  #explainNames({ content: [{ text }], data }: ToolResult, { branch }: Requests['call']['input']): string[] {
    const named = [...this.#tools].filter(
      ([, { name }]) => text.includes(name) && new RegExp(`\\b${name}\\b`).test(text),
    )
    const sentences = named.map(([word, { name }]) => `${name} is \`arf agent ${word}\`.`)
    const inBranch = typeof branch === 'string' ? ` --branch ${quoteForShell(branch)}` : ''
    if (data.status === 'running') sentences.push(`To wait, run \`arf agent eval ''${inBranch}\`.`)
    return sentences.length > 0 ? [`[${sentences.join(' ')}]`] : []
  }
}

function statusOf({ isError, data: { status } }: ToolResult): number {
  return isError ? EXIT.failed : status === 'running' || status === 'prompt' ? EXIT.unfinished : EXIT.done
}

function refusal(message: string): Outcome {
  return { stdout: '', stderr: `arf: ${message}\n`, status: EXIT.usage }
}
