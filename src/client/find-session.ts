import { setTimeout } from 'node:timers/promises'

import { isRunning } from '../discovery/processes.js'
import { listSessions } from '../discovery/session-files.js'
import { ArfError } from '../protocol/errors.js'
import type { SessionEntry } from '../protocol/results.js'

/** After `arf headless &` the next command can get here first, so a session gets this long to appear. */
const APPEARANCE_MS = 1000
const LOOK_AGAIN_MS = 20

/** Finds the session with this pid or, with none given, the only session there is. */
export async function findSession(pid?: number): Promise<SessionEntry> {
  const deadline = Date.now() + APPEARANCE_MS
  for (;;) {
    const sessions = await listSessions()
    const matches = pid === undefined ? sessions : sessions.filter((session) => session.pid === pid)
    if (matches.length > 1) throw ambiguous(matches)
    if (matches[0]) return matches[0]
    if (Date.now() >= deadline || (pid !== undefined && !isRunning(pid))) {
      const message = pid === undefined ? 'No active arf sessions found' : `No active arf session with PID ${pid}`
      throw new ArfError('SESSION_NOT_FOUND', message)
    }
    await setTimeout(LOOK_AGAIN_MS)
  }
}

export function ambiguous(sessions: SessionEntry[]): ArfError {
  const data = { sessions: sessions.map(({ pid, cwd, session_type }) => ({ pid, cwd, session_type })) }
  return new ArfError('SESSION_AMBIGUOUS', `${sessions.length} arf sessions are running`, data)
}
