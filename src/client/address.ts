import { setTimeout } from 'node:timers/promises'

import { isRunning } from '../discovery/processes.js'
import { advertisedSocket, isListening, touchSessionFile } from '../discovery/session-files.js'
import { APPEARANCE_MS, findSession, LOOK_AGAIN_MS } from './find-session.js'

/** Where to reach a session that was found by its file. If its socket is deleted it makes another, maybe elsewhere. */
export interface Address {
  /** Where the session's file says that the socket is now. */
  path(): string
  /** The path, once something listens there, the session has ended, or it has had its time to make a new socket. */
  whenListening(): Promise<string>
}

export async function findAddress(wantedPid?: number): Promise<Address> {
  const { pid, socket_path } = await findSession(wantedPid)
  let lastKnown = socket_path
  const path = () => (lastKnown = advertisedSocket(pid) ?? lastKnown)
  return {
    path,
    async whenListening() {
      const deadline = Date.now() + APPEARANCE_MS
      while (!(await isListening(path())) && isRunning(pid) && Date.now() < deadline) {
        // A session gets no event when a mount hides its socket. Touching its file makes it check, and make a new one.
        touchSessionFile(pid)
        await setTimeout(LOOK_AGAIN_MS)
      }
      return lastKnown
    },
  }
}
