import { advertisedSocket } from '../discovery/session-files.js'
import { findSession, isSocketMissing } from './find-session.js'

/** Gives the path of a session's socket, for a client that stays attached. */
export type Address = () => Promise<string>

/** Returns an address that rereads the session's file at each use, since a socket that is deleted may move. */
export async function findAddress(wantedPid?: number): Promise<Address> {
  const { pid, socket_path } = await findSession(wantedPid)
  let path = socket_path
  return async () => {
    path = advertisedSocket(pid) ?? path
    // If the session has ended, connecting to its last path reports that.
    if (isSocketMissing(path)) path = (await findSession(pid).catch(() => undefined))?.socket_path ?? path
    return path
  }
}
