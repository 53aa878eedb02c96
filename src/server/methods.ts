import type * as z from 'zod'

import type { History } from '../history/history.js'
import { ArfError } from '../protocol/errors.js'
import { branchParams, checkParams, clientParams, controlParams } from '../protocol/params.js'
import type { IpcPolicy, Results, SessionEntry } from '../protocol/results.js'
import { schemas } from '../protocol/schemas.js'
import { evaluate } from '../workspace/operations/evaluate.js'
import type { PublicOperation } from '../workspace/operations/operation.js'
import * as operations from '../workspace/operations/public.js'
import type { Method, Methods } from './dispatch.js'
import { forkMethod } from './fork-method.js'
import { type MethodContext, operationMethod, workspaceFor } from './operation-method.js'
import { readRequester } from './requester.js'
import { SessionStatus } from './session-status.js'
import { Streams } from './streams.js'
import { transcriptMethod } from './transcript-method.js'

const DEFAULT_HISTORY_ENTRIES = 50

export function describePolicy({ policy, admission }: MethodContext): IpcPolicy {
  return { silent: policy.describe(), visible: { mode: admission.visibleMode } }
}

/** The socket's methods, for headless and the console alike. `entry` gives the session as it is advertised. */
export function createMethods(context: MethodContext, entry: () => SessionEntry, closing: Promise<unknown>): Methods {
  const { workspace, admission } = context
  const streams = new Streams()
  const status = new SessionStatus(workspace)
  const codeParams = evaluate.schema(schemas)
  const control: { [Name in Exclude<keyof Results, 'evaluate'>]: Method<Results[Name]> } = {
    async user_input(json, peer) {
      assertForMain(json)
      const { code } = checkParams(codeParams, json)
      return { accepted: await admission.send(code, peer, readRequester(checkParams(clientParams, json), peer)) }
    },
    interrupt(json) {
      const { token, branch } = checkParams(controlParams.interrupt, json)
      if (token) return { interrupted: streams.cancel(token) }
      return { interrupted: (typeof branch === 'string' ? workspaceFor(context, branch) : admission).interrupt() }
    },
    answer(json) {
      const { token, text } = checkParams(controlParams.answer, json)
      return { accepted: streams.answer(token, text ?? null) }
    },
    async release(json) {
      const { checkpoint, branch } = checkParams(controlParams.release, json)
      return { released: await workspaceFor(context, branch).releaseCheckpoint(checkpoint) }
    },
    async branch(json) {
      const { name, if_started_at } = checkParams(controlParams.branch, json)
      const opening = await workspace.branches.open(name, { ifStartedAt: if_started_at || undefined })
      return { ...opening, started_at: workspaceFor(context, name).generation.startedAt }
    },
    end_branch: async (json) => ({
      ended: await workspace.branches.end(checkParams(controlParams.end_branch, json).name),
    }),
    session: () => status.describe(entry(), describePolicy(context)),
    history: (json) => queryHistory(workspace.history, checkParams(controlParams.history, json)),
    transcript: transcriptMethod(context, closing),
    async restart(json) {
      assertForMain(json)
      await (admission.restart ?? refuse)()
      return { accepted: true, started_at: workspace.generation.startedAt }
    },
    shutdown(json) {
      assertForMain(json)
      const shutdown = admission.shutdown ?? refuse
      shutdown(checkParams(controlParams.shutdown, json).force === true)
      return { accepted: true }
    },
  }
  const methods = new Map<string, Method>(Object.entries(control))
  for (const operation of Object.values(operations) as PublicOperation<unknown, unknown>[])
    methods.set(operation.name, operationMethod(operation, context, streams))
  return methods.set('run_fork', forkMethod(context, streams))
}

/** A request that was meant for a branch must never act on the main workspace. */
function assertForMain(json: unknown): void {
  if (typeof checkParams(branchParams, json).branch === 'string')
    throw new ArfError('INVALID_PARAMS', 'This method is for the main workspace, and takes no branch')
}

function refuse(): never {
  throw new ArfError('METHOD_NOT_FOUND', 'Only the person at the console can restart or end this session')
}

async function queryHistory(
  history: History,
  params: z.output<typeof controlParams.history>,
): Promise<Results['history']> {
  const commands = await history.query({
    limit: params.limit ?? DEFAULT_HISTORY_ENTRIES,
    allSessions: params.all_sessions ?? false,
    cwd: params.cwd ?? undefined,
    grep: params.grep ?? undefined,
    since: params.since ?? undefined,
  })
  const entries = commands.map(({ command, startedAt, cwd, exitStatus, sessionId, author }) => ({
    command,
    // A time that no `Date` can hold gives null.
    timestamp:
      (startedAt === null ? null : (new Date(startedAt).toJSON() as string | null))?.replace('Z', '+00:00') ?? null,
    cwd,
    exit_status: exitStatus,
    session_id: sessionId,
    ...(params.details && { by: author?.by ?? null, client: author?.client ?? null }),
  }))
  return { entries, session_id: history.sessionId }
}
