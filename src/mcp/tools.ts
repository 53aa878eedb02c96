import {
  CLIENT_INFO_META_KEY,
  type InputRequiredResult,
  type McpServer,
  type ServerContext,
} from '@modelcontextprotocol/server'
import * as z from 'zod'

import type { PlotOptions } from '../api/types.js'
import { ignoring } from '../debug.js'
import { listSessions } from '../discovery/session-files.js'
import { limits } from '../protocol/limits.js'
import * as operations from '../workspace/operations/public.js'
import { plotStyle } from '../workspace/plot-style.js'
import { isStop } from './cancellation.js'
import { Elicitation } from './elicitation.js'
import { describe, statusOf } from '../tools/failure.js'
import { listObjects, MOST_OBJECTS } from '../tools/listing.js'
import { present } from '../tools/present.js'
import type { ToolReply } from '../tools/reply.js'
import { Roots } from './roots.js'
import { presentTranscript, RECENT_ENTRIES } from '../tools/transcript.js'
import { presentUndo } from '../tools/undo.js'
import type { Caller, Workbench } from '../tools/workbench.js'

const pixels = z.int().min(100).max(4000).optional()
const looksOnly = { readOnlyHint: true, openWorldHint: false }

export function registerTools(server: McpServer, bench: Workbench): void {
  const { isOwn, project } = bench
  // Each call names its client or, in older versions of the protocol, the first one does.
  const callerOf = (context: ServerContext) => {
    bench.introduce(nameOfClient(server, context))
    return readCaller(context)
  }
  const roots = project && !project.isGiven ? new Roots(server, (folders) => bench.setRoots(folders)) : undefined
  const elicitation = new Elicitation(server)
  const answer = async (context: ServerContext, work: () => Promise<ToolReply | InputRequiredResult>) => {
    const question = await roots?.learn(context)
    if (question) return question
    const reply = await work().catch(replyToFailure)
    if ('resultType' in reply) return reply
    const folder = context.mcpReq.signal.aborted ? undefined : project?.takeMove()
    const news = folder === undefined ? '' : `[R's working folder is now ${folder}.]\n`
    return bench.budget.toResult({ ...reply, text: news + reply.text })
  }
  const whose = isOwn
    ? 'in a persistent session'
    : 'in a session that a person may be using; they see it, and may have to approve it'
  server.registerTool(
    'r_eval',
    {
      title: 'Run R code',
      description: `Run R code ${whose}. Returns what a console would show, plots and saved images, and a line on what changed. Long code keeps running after the call returns: send empty code to wait for it. If R asks for input, the next call's code is the answer.`,
      inputSchema: z.object({
        code: z.string().describe('R code, of any number of expressions'),
        wait_ms: z
          .int()
          .min(0)
          .max(limits.longestTimeoutMs)
          .optional()
          .describe(`How long to wait for the code. At most ${bench.longestWaitMs}, the default`),
        width: pixels.describe('Of plots, in pixels. Default 840'),
        height: pixels,
      }),
      annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: true },
    },
    ({ code, wait_ms, width, height }, context) =>
      answer(context, () =>
        elicitation.during(context, callerOf(context), async (caller) =>
          present(await bench.eval({ code, plot: plotOf(width, height) }, caller, wait_ms)),
        ),
      ),
  )

  server.registerTool(
    'r_objects',
    {
      title: 'List R variables',
      description: "List R's variables, with class, size, column names and single values.",
      annotations: looksOnly,
    },
    (context) =>
      answer(context, async () => {
        const {
          objects,
          count = objects.length,
          frame,
        } = await bench.look(operations.objects, { limit: MOST_OBJECTS }, callerOf(context))
        return { text: listObjects(objects, count, frame), data: { objects, count, frame } }
      }),
  )

  server.registerTool(
    'r_inspect',
    {
      title: 'Inspect an R variable',
      description:
        "Summarise one variable briefly, whatever its size. For a table: each column's type, missing count and range or commonest values, and the first rows. For a list, model or function: an outline.",
      inputSchema: z.object({ name: z.string().describe("A variable's name, not code") }),
      annotations: looksOnly,
    },
    ({ name }, context) =>
      answer(context, async () => {
        const { text, ...data } = await bench.look(operations.inspect, { name }, callerOf(context))
        return { text, data }
      }),
  )

  server.registerTool(
    'r_help',
    {
      title: 'Read R help',
      description:
        "Read installed documentation. The query is a topic, pkg::topic, a package's name for its index, vignette:NAME, or words to search for.",
      inputSchema: z.object({ query: z.string() }),
      annotations: looksOnly,
    },
    ({ query }, context) =>
      answer(context, async () => {
        const { text, ...data } = await bench.look(operations.help, { query }, callerOf(context))
        return { text: bench.fit(text), data }
      }),
  )

  server.registerTool(
    'r_transcript',
    {
      title: 'Read the R transcript',
      description: `The last ${RECENT_ENTRIES} commands${isOwn ? '' : ", the person's too"}, with output, errors and plots. It works while R is busy.`,
      inputSchema: z.object({ since: z.int().min(0).optional().describe('From an earlier reply, for what is new') }),
      annotations: looksOnly,
    },
    ({ since }, context) =>
      answer(context, async () => {
        const query = since === undefined ? { limit: RECENT_ENTRIES } : { since }
        const transcript = await bench.transcript(query, callerOf(context))
        return presentTranscript(transcript, (text) => bench.fit(text))
      }),
  )

  server.registerTool(
    'r_undo',
    {
      title: 'Undo R code',
      description:
        'Put the R workspace back as it was before the last r_eval, or the last few: variables, packages, options, seed and plot. Code that failed counts as a step too. In the sandbox on Linux it also puts back the files that the code overwrote, deleted or renamed, and removes those that it made, unless someone else has changed them since. The reply says what happened to files.',
      inputSchema: z.object({
        steps: z.int().min(1).optional().describe('How many calls to undo. Default 1'),
        files: z.boolean().optional().describe('False leaves files as they are. Default true'),
        redo: z.boolean().optional().describe('Take the last undo back instead. It works until the next r_eval'),
      }),
      annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: false },
    },
    (wanted, context) => answer(context, async () => presentUndo(await bench.undo(wanted, callerOf(context)))),
  )

  server.registerTool(
    'r_interrupt',
    {
      title: 'Interrupt R',
      description:
        'Stop the R code that is running or waiting for input, and drop code queued behind it. The workspace is kept.',
      annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: false },
    },
    (context) =>
      answer(context, async () => ({ ...(await present(await bench.interrupt(callerOf(context)))), isError: false })),
  )

  server.registerTool(
    'r_restart',
    {
      title: 'Restart R',
      description: `Start a fresh R. Every variable and loaded package is lost. Use it when r_interrupt fails.${isOwn ? '' : " A person's console refuses this."}`,
      annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: true, openWorldHint: false },
    },
    (context) => answer(context, async () => present(await bench.restart())),
  )

  server.registerTool(
    'r_sessions',
    {
      title: 'List arf sessions',
      description:
        "List the user's running arf sessions. The user can point this server at one with `arf mcp --pid PID`.",
      annotations: looksOnly,
    },
    (context) =>
      answer(context, async () => {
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
        return { text: lines.join('\n') || 'No arf session is running.', data: { sessions } }
      }),
  )
}

/** Text scales with the page, which stays at least 4 inches each way so that R's margins fit. */
function plotOf(givenWidth: number | undefined, givenHeight: number | undefined): PlotOptions {
  const { width, height } = plotStyle({ width: givenWidth, height: givenHeight })
  return { width, height, resolution: Math.round(Math.min(Math.max(width, height) / 7, Math.min(width, height) / 4)) }
}

function replyToFailure(thrown: unknown): ToolReply {
  const error = describe(thrown)
  return { text: `${error.code}: ${error.message}`, data: { status: statusOf(thrown), error }, isError: true }
}

function nameOfClient({ server }: McpServer, { mcpReq }: ServerContext): string | undefined {
  const envelope = mcpReq.envelope as Record<string, { name?: string } | undefined> | undefined
  return (envelope?.[CLIENT_INFO_META_KEY] ?? server.getClientVersion())?.name
}

function readCaller({ mcpReq: { signal, _meta, notify } }: ServerContext): Caller {
  const progressToken = _meta?.progressToken
  if (progressToken === undefined) return { signal, isStop }
  let progress = 0
  const onProgress = (line: string) => {
    const params = { progressToken, progress: ++progress, message: line.slice(-200).toWellFormed() || 'R is running' }
    notify({ method: 'notifications/progress', params }).catch(ignoring('reporting progress'))
  }
  return { signal, isStop, onProgress }
}
