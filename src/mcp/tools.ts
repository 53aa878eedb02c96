import type { CallToolResult, McpServer, ServerContext } from '@modelcontextprotocol/server'
import * as z from 'zod'

import { listSessions } from '../discovery/session-files.js'
import { describe, statusOf } from './failure.js'
import { nameOf } from './job.js'
import { present, toResult } from './present.js'
import type { Caller, Workbench } from './workbench.js'

const MOST_OBJECTS = 500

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
      inputSchema: z.object({ code: z.string().describe('R code, of any number of expressions') }),
      annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: true },
    },
    ({ code }, context) => answer(async () => present(await bench.eval(code, callerOf(context)))),
  )

  server.registerTool(
    'r_objects',
    {
      title: 'List R variables',
      description:
        'List the variables in the R workspace, with the class and dimensions of each. It runs none of their code.',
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
        return toResult(lines.join('\n') || 'The workspace is empty.', { objects, count: all.length })
      }),
  )

  server.registerTool(
    'r_undo',
    {
      title: 'Undo R code',
      description:
        'Put the R workspace back as it was before the last r_eval, or the last few: variables, packages, options, seed and plot. Code that failed counts as a step too. Files that R wrote are not restored.',
      inputSchema: z.object({ steps: z.int().min(1).optional().describe('How many calls to undo. Default 1') }),
      annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: false },
    },
    ({ steps }, context) =>
      answer(async () => {
        const { undone, lost } = await bench.undo(steps, callerOf(context))
        const lines = [
          ...undone.map((code) => `Undone: \`${nameOf(code)}\``),
          'The workspace is back as it was before that. Files that R wrote are not.',
          ...lost.map((thing) => `Lost: ${thing}`),
        ]
        return toResult(lines.join('\n'), { status: 'done', undone, lost })
      }),
  )

  server.registerTool(
    'r_interrupt',
    {
      title: 'Interrupt R',
      description:
        'Stop the R code that is running or waiting for input, and drop code queued behind it. The workspace is kept.',
      annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: false },
    },
    (context) => answer(async () => ({ ...present(await bench.interrupt(callerOf(context))), isError: false })),
  )

  server.registerTool(
    'r_restart',
    {
      title: 'Restart R',
      description: `Start a fresh R. Every variable and loaded package is lost. Use it when r_interrupt fails.${isOwn ? '' : " A person's console refuses this."}`,
      annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: true, openWorldHint: false },
    },
    () => answer(async () => present(await bench.restart())),
  )

  server.registerTool(
    'r_sessions',
    {
      title: 'List arf sessions',
      description:
        "List the user's running arf sessions. The user can point this server at one with `arf mcp --pid PID`.",
      annotations: looksOnly,
    },
    () =>
      answer(async () => {
        const sessions = (await listSessions()).map(({ pid, session_type, cwd, r_version, socket_path }) => ({
          pid,
          session_type,
          cwd,
          r_version,
          socket_path,
        }))
        const lines = sessions.map(
          ({ pid, session_type, r_version, cwd }) => `pid ${pid}: ${session_type}, R ${r_version}, in ${cwd}`,
        )
        return toResult(lines.join('\n') || 'No arf session is running.', { sessions })
      }),
  )
}

async function answer(work: () => Promise<CallToolResult>): Promise<CallToolResult> {
  try {
    return await work()
  } catch (thrown) {
    const error = describe(thrown)
    return { ...toResult(`${error.code}: ${error.message}`, { status: statusOf(thrown), error }), isError: true }
  }
}

function callerOf({ mcpReq: { signal, _meta, notify } }: ServerContext): Caller {
  const progressToken = _meta?.progressToken
  if (progressToken === undefined) return { signal }
  let progress = 0
  const onProgress = (line: string) => {
    const params = { progressToken, progress: ++progress, message: line.slice(-200).toWellFormed() || 'R is running' }
    notify({ method: 'notifications/progress', params }).catch(() => {})
  }
  return { signal, onProgress }
}
