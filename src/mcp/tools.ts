// Serves the table of tools over MCP.
import {
  type CallToolResult,
  CLIENT_INFO_META_KEY,
  type InputRequiredResult,
  type McpServer,
  type ServerContext,
} from '@modelcontextprotocol/server'

import { ignoring } from '../debug.js'
import type { ReplyLimits } from '../tools/limits.js'
import type { SoughtTarget } from '../tools/sought-target.js'
import { callTool, type ToolDefinition } from '../tools/table.js'
import type { Caller, Workbench } from '../tools/workbench.js'
import { isStop } from './cancellation.js'
import { Elicitation } from './elicitation.js'
import { Roots } from './roots.js'

const META_KEY = 'arf/result'

export function registerTools(
  server: McpServer,
  bench: Workbench<SoughtTarget>,
  tools: ToolDefinition[],
  limits: ReplyLimits,
): void {
  const { target } = bench
  const { project } = target
  const roots = project && !project.isGiven ? new Roots(server, (folders) => target.setRoots(folders)) : undefined
  const elicitation = new Elicitation(server)

  for (const tool of tools) {
    const { name, title, description, input: inputSchema, annotations } = tool
    const answer = async (input: unknown, context: ServerContext): Promise<CallToolResult | InputRequiredResult> => {
      const question = await roots?.learn(context)
      if (question) return question
      // Each call names its client or, in older versions of the protocol, the first one does.
      target.introduce(nameOfClient(server, context))
      const result = await elicitation.during(context, readCaller(context, limits), (caller) =>
        callTool(bench, tool, input, caller),
      )
      if ('resultType' in result) return result
      // The data must not go in `structuredContent`: a client that finds any there gives its model that alone.
      return { content: result.content, _meta: { [META_KEY]: result.data }, isError: result.isError }
    }
    server.registerTool(name, { title, description, inputSchema, annotations }, answer)
  }
}

function nameOfClient({ server }: McpServer, { mcpReq }: ServerContext): string | undefined {
  const envelope = mcpReq.envelope as Record<string, { name?: string } | undefined> | undefined
  return (envelope?.[CLIENT_INFO_META_KEY] ?? server.getClientVersion())?.name
}

function readCaller({ mcpReq: { signal, _meta, notify } }: ServerContext, limits: ReplyLimits): Caller {
  const progressToken = _meta?.progressToken
  if (progressToken === undefined) return { signal, limits, isStop }
  let progress = 0
  const onProgress = (line: string) => {
    const params = { progressToken, progress: ++progress, message: line.slice(-200).toWellFormed() || 'R is running' }
    notify({ method: 'notifications/progress', params }).catch(ignoring('reporting progress'))
  }
  return { signal, limits, isStop, onProgress }
}
