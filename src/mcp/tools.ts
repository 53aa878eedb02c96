import type { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js'
import type { RequestHandlerExtra } from '@modelcontextprotocol/sdk/shared/protocol.js'
import type { CallToolResult, ServerNotification, ServerRequest } from '@modelcontextprotocol/sdk/types.js'
import * as z from 'zod'

import { listSessions } from '../discovery/session-files.js'
import { describe, type Report, statuses } from './report.js'
import type { Caller, Workbench } from './workbench.js'

/** Each image costs the model hundreds of tokens. The rest are given by path. */
const MOST_IMAGES = 8
const MOST_OBJECTS = 500

const reportSchema = {
  status: z.enum(statuses),
  output: z.string(),
  files: z.array(z.string()).describe('Each holds the whole of an output that was cut'),
  plots: z.array(z.string()).describe('The paths of the images'),
  error: z.object({ code: z.string(), message: z.string(), traceback: z.array(z.string()) }).optional(),
  prompt: z.string().optional(),
  note: z.string().optional(),
}

const looksOnly = { readOnlyHint: true, openWorldHint: false }

export function registerTools(server: McpServer, bench: Workbench): void {
  const { isOwn } = bench
  const whose = isOwn
    ? 'in a persistent session'
    : 'in a session that a person may be using; they see it, and may have to approve it'
  server.registerTool(
    'r_eval',
    {
      title: 'Run R code',
      description: `Run R code ${whose}. Variables and packages persist between calls. Returns what a console would show, with plots as images; ?topic gives help. Long code keeps running after the call returns: send empty code to wait for it. If R asks for input, the next call's code is the answer.`,
      inputSchema: { code: z.string().describe('R code, of any number of expressions') },
      outputSchema: reportSchema,
      annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: true },
    },
    ({ code }, extra) => answer(async () => present(await bench.eval(code, callerOf(extra)))),
  )

  server.registerTool(
    'r_objects',
    {
      title: 'List R variables',
      description:
        'List the variables in the R workspace, with the class and dimensions of each. It runs none of their code.',
      outputSchema: {
        objects: z.array(z.object({ name: z.string(), class: z.array(z.string()), shape: z.array(z.number()) })),
        count: z.number(),
      },
      annotations: looksOnly,
    },
    () =>
      answer(async () => {
        const all = await bench.objects()
        const objects = all.slice(0, MOST_OBJECTS)
        const lines = objects.map(
          (object) =>
            `${object.name}: ${object.class.join(', ')}${object.shape.length > 0 ? ` [${object.shape.join(' x ')}]` : ''}`,
        )
        if (all.length > objects.length) lines.push(`... and ${all.length - objects.length} more`)
        return {
          content: [{ type: 'text', text: lines.join('\n') || 'The workspace is empty.' }],
          structuredContent: { objects, count: all.length },
        }
      }),
  )

  server.registerTool(
    'r_interrupt',
    {
      title: 'Interrupt R',
      description: 'Stop the R code that is running or waiting for input. The workspace is kept.',
      outputSchema: reportSchema,
      annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: false },
    },
    (extra) => answer(async () => ({ ...present(await bench.interrupt(callerOf(extra))), isError: false })),
  )

  server.registerTool(
    'r_restart',
    {
      title: 'Restart R',
      description: `Start a fresh R. Every variable and loaded package is lost. Use it when r_interrupt fails.${isOwn ? '' : " A person's console refuses this."}`,
      outputSchema: reportSchema,
      annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: true, openWorldHint: false },
    },
    () => answer(async () => present(await bench.restart())),
  )

  const session = z.object({
    pid: z.number(),
    session_type: z.string(),
    cwd: z.string(),
    r_version: z.string().nullable(),
    socket_path: z.string(),
  })
  server.registerTool(
    'r_sessions',
    {
      title: 'List arf sessions',
      description:
        "List the user's running arf sessions. The user can point this server at one with `arf mcp --pid PID`.",
      outputSchema: { sessions: z.array(session) },
      annotations: looksOnly,
    },
    () =>
      answer(async () => {
        const sessions = (await listSessions()).map((entry) => session.parse(entry))
        const lines = sessions.map(
          ({ pid, session_type, r_version, cwd }) => `pid ${pid}: ${session_type}, R ${r_version}, in ${cwd}`,
        )
        return {
          content: [{ type: 'text', text: lines.join('\n') || 'No arf session is running.' }],
          structuredContent: { sessions },
        }
      }),
  )
}

async function answer(work: () => Promise<CallToolResult>): Promise<CallToolResult> {
  try {
    return await work()
  } catch (error) {
    const { code, message } = describe(error)
    return { content: [{ type: 'text', text: `${code}: ${message}` }], isError: true }
  }
}

function present(report: Report): CallToolResult {
  const { status, output, plots, note } = report
  const unshown = plots.slice(0, -MOST_IMAGES)
  const more =
    unshown.length > 0 ? `${unshown.length} earlier plots are not shown. The first is ${unshown[0]?.path}.` : undefined
  const remarks = [more, note].filter(Boolean).map((remark) => `[${remark}]`)
  const text =
    [output.replace(/\n$/, ''), ...remarks].filter(Boolean).join('\n') || (plots.length > 0 ? '[plot]' : '[no output]')
  const images = plots
    .slice(-MOST_IMAGES)
    .map(({ data }) => ({ type: 'image' as const, mimeType: 'image/png', data: data.toString('base64') }))
  return {
    content: [{ type: 'text', text }, ...images],
    structuredContent: { ...report, plots: plots.map(({ path }) => path) },
    isError: status === 'error' || status === 'exited' || status === 'interrupted',
  }
}

function callerOf({ signal, _meta, sendNotification }: RequestHandlerExtra<ServerRequest, ServerNotification>): Caller {
  const progressToken = _meta?.progressToken
  if (progressToken === undefined) return { signal }
  let progress = 0
  const onProgress = (line: string) => {
    const params = { progressToken, progress: ++progress, message: line.slice(-200).toWellFormed() || 'R is running' }
    sendNotification({ method: 'notifications/progress', params }).catch(() => {})
  }
  return { signal, onProgress }
}
