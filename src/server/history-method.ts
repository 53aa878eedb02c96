import type { History } from '../history/history.js'
import type { CheckedParams } from '../protocol/params.js'
import type { Results } from '../protocol/results.js'

const DEFAULT_LIMIT = 50

export async function queryHistory(history: History, params: CheckedParams<'history'>): Promise<Results['history']> {
  const commands = await history.query({
    limit: params.limit ?? DEFAULT_LIMIT,
    allSessions: params.all_sessions ?? false,
    cwd: params.cwd ?? undefined,
    grep: params.grep ?? undefined,
    since: params.since ?? undefined,
  })
  const entries = commands.map(({ command, startedAt, cwd, exitStatus, sessionId }) => ({
    command,
    // A time that no `Date` can hold gives null.
    timestamp:
      (startedAt === null ? null : (new Date(startedAt).toJSON() as string | null))?.replace('Z', '+00:00') ?? null,
    cwd,
    exit_status: exitStatus,
    session_id: sessionId,
  }))
  return { entries, session_id: history.sessionId }
}
