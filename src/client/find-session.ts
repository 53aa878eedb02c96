import { setTimeout } from 'node:timers/promises'

import { isRunning } from '../discovery/processes.js'
import { findRunning, type RunningSession } from '../discovery/session-files.js'
import { ArfError } from '../protocol/errors.js'

/**
 * How long to wait for a session to appear, since the command after `arf headless &` can run before it is ready. A
 * session whose socket was deleted gets the same time to make it again.
 */
export const APPEARANCE_MS = 1000
export const LOOK_AGAIN_MS = 20

/** Finds the session with this pid or, with none given, the only session there is. */
export async function findSession(pid?: number): Promise<RunningSession> {
  const deadline = Date.now() + APPEARANCE_MS
  for (;;) {
    const sessions = (await findRunning()).map(({ file }) => file)
    const matches = pid === undefined ? sessions : sessions.filter((session) => session.pid === pid)
    if (matches.length > 1) throw ambiguous(matches)
    const [match] = matches
    if (match) return match
    if (Date.now() >= deadline || (pid !== undefined && !isRunning(pid))) {
      const message = pid === undefined ? 'No active arf sessions found' : `No active arf session with PID ${pid}`
      throw new ArfError('SESSION_NOT_FOUND', message)
    }
    await setTimeout(LOOK_AGAIN_MS)
  }
}

export function ambiguous(sessions: RunningSession[]): ArfError {
  const data = { sessions: sessions.map(({ pid, cwd, session_type }) => ({ pid, cwd, session_type })) }
  return new ArfError('SESSION_AMBIGUOUS', `${sessions.length} arf sessions are running`, data)
}
