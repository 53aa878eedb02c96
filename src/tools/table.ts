// The one table of a model's tools. `arf mcp`, `arf/tools` and `arf agent` each serve whatever is in it.
import * as z from 'zod'

import type { PlotOptions } from '../api/types.js'
import { listSessions } from '../discovery/session-files.js'
import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import { STALE } from '../workspace/failures.js'
import * as operations from '../workspace/operations/public.js'
import { plotStyle } from '../workspace/plot-style.js'
import { describe, statusOf } from './failure.js'
import { describeBoundsBriefly, describeUndoOfFiles, type Facts } from './instructions.js'
import type { ReplyLimits } from './limits.js'
import { listObjects, MOST_OBJECTS } from './listing.js'
import { present } from './present.js'
import type { ToolReply, ToolResult } from './reply.js'
import { withNote } from './report.js'
import type { KeptWork } from './resume.js'
import { presentTranscript, RECENT_ENTRIES } from './transcript.js'
import { presentUndo } from './undo.js'
import type { Caller, Workbench } from './workbench.js'

export type ToolName = `r_${
  | 'eval'
  | 'merge'
  | 'script'
  | 'objects'
  | 'inspect'
  | 'help'
  | 'transcript'
  | 'undo'
  | 'resume'
  | 'interrupt'
  | 'restart'
  | 'sessions'}`

export interface ToolDefinition<Input extends z.ZodObject = z.ZodObject> {
  name: ToolName
  title: string
  /** Many clients drop a server's instructions, so the descriptions together have all that a model must know. */
  description: string
  input: Input
  /** MCP's hints, by which a client decides whether to ask the person first. */
  annotations: { readOnlyHint: boolean; openWorldHint: boolean; destructiveHint?: boolean; idempotentHint?: boolean }
  /** The tool tells of the user's other sessions, so the model of a host program doesn't get it. */
  seesOtherSessions?: true
  run(bench: Workbench, input: z.output<Input>, caller: Caller): Promise<ToolReply>
}

const pixels = z.int().min(100).max(4000).optional()
/** Models that fill in every field give one of these two words for no branch. */
const branch = z
  .string()
  .max(limits.branchNameCharacters)
  .transform((name) => (name === '' || name === 'main' ? undefined : name))
  .optional()
const ofBranch = z.object({ branch: branch.describe('A branch, in place of the main R') })
const noInput = z.object({})
const looksOnly = { readOnlyHint: true, openWorldHint: false }
const changesR = { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: false }

export function listTools(facts: Facts, { waitMs }: ReplyLimits): ToolDefinition[] {
  const { own } = facts
  const whose = own
    ? `in a persistent session${own.isShared ? ', which the application shares and may have put data in' : ''}`
    : 'in a session that a person may be using; they see it, and may have to approve it'
  const tools = [
    define({
      name: 'r_eval',
      title: 'Run R code',
      description: `Run R code ${whose}. Returns what a console would show, plots and saved images, and a line on what changed. Long code keeps running after the call returns: send empty code to wait for it. If R asks for input, the next call's code is the answer. With a branch, the code runs in a fork of the workspace, beside the main R: use one for a long job, or several to try things at once.${describeBoundsBriefly(facts)}`,
      input: z.object({
        code: z.string().describe('R code, of any number of expressions'),
        wait_ms: z
          .int()
          .min(0)
          .max(limits.longestTimeoutMs)
          .optional()
          .describe(`How long to wait for the code. At most ${waitMs}, the default`),
        width: pixels.describe('Of plots, in pixels. Default 840'),
        height: pixels,
        branch: branch.describe('Any name. The first use makes the fork. By default code runs in the main R'),
      }),
      annotations: { ...changesR, openWorldHint: true },
      async run({ main, branches, scripts }, { code, wait_ms, width, height, branch }, caller) {
        const order = { code, plot: plotOf(width, height) }
        if (branch !== undefined) return branches.eval(branch, order, caller, wait_ms)
        const isIdle = code.trim() === '' && main.jobs.length === 0
        const script = isIdle && scripts.wait(caller, wait_ms)
        if (script) return script
        return present(
          withNote(await main.eval(order, caller, wait_ms), isIdle ? branches.describeRunning() : undefined),
        )
      },
    }),
    define({
      name: 'r_objects',
      title: 'List R variables',
      description: "List R's variables, with class, size, column names and single values.",
      input: ofBranch,
      annotations: looksOnly,
      async run(bench, { branch }, caller) {
        const listed = await bench.desk(branch).look(operations.objects, { limit: MOST_OBJECTS }, caller)
        const { objects, count = objects.length, frame, stale } = listed
        return { text: dated(listObjects(objects, count, frame), stale), data: { objects, count, frame, stale } }
      },
    }),
    define({
      name: 'r_inspect',
      title: 'Inspect an R variable',
      description:
        "Summarise one variable briefly, whatever its size. For a table: each column's type, missing count and range or commonest values, and the first rows. For a database, lazy table, model, list or function: an outline.",
      input: z.object({ name: z.string().describe("A variable's name, not code"), ...ofBranch.shape }),
      annotations: looksOnly,
      async run(bench, { name, branch }, caller) {
        const { text, ...data } = await bench.desk(branch).look(operations.inspect, { name }, caller)
        return { text: dated(text, data.stale), data }
      },
    }),
    define({
      name: 'r_help',
      title: 'Read R help',
      description:
        "Read installed documentation. The query is a topic, pkg::topic, a package's name for its index, vignette:NAME, or words to search for.",
      input: z.object({ query: z.string().describe('A topic, or words') }),
      annotations: looksOnly,
      async run(bench, { query }, caller) {
        const { text, ...data } = await bench.main.look(operations.help, { query }, caller)
        return { text: dated(bench.fit(text, caller), data.stale), data }
      },
    }),
    define({
      name: 'r_transcript',
      title: 'Read the R transcript',
      description: `The last ${RECENT_ENTRIES} commands${!own ? ", the person's too" : own.isShared ? ", the application's too" : ''}, with output, errors and plots. It works while R is busy.`,
      input: z.object({ since: z.int().min(0).optional().describe('From an earlier reply, for what is new') }),
      annotations: looksOnly,
      async run(bench, { since }, caller) {
        const transcript = await bench.main.transcript(
          since === undefined ? { limit: RECENT_ENTRIES } : { since },
          caller,
        )
        return presentTranscript(transcript, (text) => bench.fit(text, caller))
      },
    }),
    define({
      name: 'r_undo',
      title: 'Undo R code',
      description:
        own?.recover === false
          ? 'This session keeps no checkpoints, so nothing can be undone.'
          : `Put the R workspace back as it was before the last r_eval, or the last few: variables, loaded packages, options, seed and plot, ${describeUndoOfFiles(facts)}. Installing or removing a package is not undone. Code that failed counts as a step too. The reply says what happened to files.`,
      input: z.object({
        steps: z.int().min(1).optional().describe('How many calls to undo. Default 1'),
        files: z.boolean().optional().describe('False leaves files as they are. Default true'),
        redo: z.boolean().optional().describe('Take the last undo back instead. It works until the next r_eval'),
        ...ofBranch.shape,
      }),
      annotations: changesR,
      run: async (bench, { branch, ...wanted }, caller) => presentUndo(await bench.desk(branch).undo(wanted, caller)),
    }),
    define({
      name: 'r_merge',
      title: 'Merge an R branch',
      description:
        'Copy variables from a branch to the main R, as one step that r_undo can take back, and end the branch. With no names it only ends the branch.',
      input: z.object({
        branch: z.string().describe('The name that r_eval was given'),
        names: z.array(z.string()).optional().describe('The variables to copy'),
      }),
      annotations: changesR,
      run: ({ branches }, { branch, names = [] }, caller) => branches.merge(branch, names, caller),
    }),
    define({
      name: 'r_script',
      title: 'Make a checked R script',
      description:
        'Get the plain R that made a variable, a file or the whole workspace, without what was undone, failed or is not needed. A fresh R runs it, and the reply says whether the result was the same. Use it to hand over an analysis.',
      input: z.object({
        name: z.string().optional().describe('A variable or a file. By default, the whole workspace'),
        path: z.string().optional().describe('A new file to write it to: .R, or .qmd for a Quarto document'),
        check: z.boolean().optional().describe("False skips the check. True runs it even if it can't be confined"),
      }),
      annotations: { ...changesR, destructiveHint: false },
      run: ({ scripts }, wish, caller) => scripts.make(wish, caller),
    }),
    define({
      name: 'r_resume',
      title: 'Resume an earlier R workspace',
      description:
        "Bring back the variables, packages and steps that this project's last session kept, and name what was lost. This session's variables stay. The first reply says if there is one.",
      input: z.object({ id: z.string().optional().describe('From a reply that lists several. Default the latest') }),
      annotations: changesR,
      run: (bench, { id }, { signal }) =>
        bench.main.withSession(async (session) =>
          (bench.target.kept as KeptWork).resume(session, id || undefined, signal),
        ),
    }),
    define({
      name: 'r_interrupt',
      title: 'Interrupt R',
      description:
        'Stop the R code that is running or waiting for input, and drop code queued behind it. The workspace is kept.',
      input: ofBranch,
      annotations: changesR,
      async run(bench, { branch }, caller) {
        if (branch === undefined && bench.main.jobs.length === 0 && (await bench.scripts.interrupt()))
          return {
            text: '[interrupted: The check was stopped, and there is no script.]',
            data: { status: 'interrupted' },
          }
        const elsewhere = branch === undefined ? bench.branches.describeRunning() : undefined
        return { ...(await present(withNote(await bench.desk(branch).interrupt(caller), elsewhere))), isError: false }
      },
    }),
    define({
      name: 'r_restart',
      title: 'Restart R',
      description: `Start a fresh R. Every variable, loaded package and branch is lost${own?.isShared ? ", the application's too" : ''}. Use it when r_interrupt fails.${own ? '' : " A person's console refuses this."}`,
      input: noInput,
      annotations: { ...changesR, idempotentHint: true },
      async run({ main, branches }) {
        const report = await main.restart()
        return present(withNote(report, report.error ? undefined : await branches.closeAll()))
      },
    }),
    define({
      name: 'r_sessions',
      title: 'List arf sessions',
      description: "List the user's running arf sessions. The user can share one with `arf mcp --pid PID`.",
      input: noInput,
      annotations: looksOnly,
      seesOtherSessions: true,
      run: describeSessions,
    }),
  ]
  return tools.filter(({ name }) => (facts.tools?.includes(name) ?? true) && (name !== 'r_resume' || own?.keeps))
}

/** Every failure is a result. It rejects only if the caller's signal is aborted, with that signal's reason. */
export async function callTool(
  bench: Workbench,
  tool: ToolDefinition,
  input: unknown,
  caller: Caller,
): Promise<ToolResult> {
  const run = async () => tool.run(bench, readInput(tool, input), caller)
  const reply = await run().catch((thrown: unknown) => {
    caller.signal.throwIfAborted()
    const error = describe(thrown)
    return { text: `${error.code}: ${error.message}`, data: { status: statusOf(thrown), error }, isError: true }
  })
  return bench.toResult((await bench.target.kept?.keepPages(reply)) ?? reply, caller)
}

/** A model in a strict mode must send every field, and sends null for one that it wants to leave out. */
function readInput({ name, input: schema }: ToolDefinition, input: unknown): Record<string, unknown> {
  const isObject = typeof input === 'object' && input !== null && !Array.isArray(input)
  const given = isObject ? Object.fromEntries(Object.entries(input).filter(([, value]) => value !== null)) : input
  const { data, error } = schema.safeParse(given)
  if (error) throw new ArfError('INVALID_PARAMS', `The input of ${name} is wrong:\n${z.prettifyError(error)}`)
  return data
}

/** Checks `run` against its own schema, and then forgets which schema that was. */
function define<Input extends z.ZodObject>(tool: ToolDefinition<Input>): ToolDefinition {
  return tool
}

function dated(text: string, isStale: boolean | undefined): string {
  return isStale ? `[${STALE}]\n${text}` : text
}

/** Text scales with the page, which stays at least 4 inches each way so that R's margins fit. */
function plotOf(givenWidth: number | undefined, givenHeight: number | undefined): PlotOptions {
  const { width, height } = plotStyle({ width: givenWidth, height: givenHeight })
  return { width, height, resolution: Math.round(Math.min(Math.max(width, height) / 7, Math.min(width, height) / 4)) }
}

async function describeSessions(): Promise<ToolReply> {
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
  return { text: lines.join('\n') || 'No console or headless session is running.', data: { sessions } }
}
