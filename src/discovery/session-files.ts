import {
  chmodSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  utimesSync,
  writeFileSync,
} from 'node:fs'
import { connect } from 'node:net'
import { isAbsolute, join } from 'node:path'

import { parseJson, stringifyJson } from '../jsonrpc/json.js'
import type { SessionEntry } from '../protocol/results.js'
import { attempt } from '../attempt.js'
import { sessionsFolder } from './folders.js'
import { isRunning, processIdentity } from './processes.js'
import { removeDefaultSocket, sharedSocketFolder } from './socket-path.js'

type SessionFile = Partial<SessionEntry> & { process_identity?: string }
export type RunningSession = Pick<SessionEntry, 'pid' | 'socket_path' | 'cwd' | 'started_at' | 'session_type'>
type CompleteFile = SessionFile & RunningSession

export function sessionFilePath(pid: number): string {
  return join(sessionsFolder(), `${pid}.json`)
}

/** Writes this process's session file, whole or not at all, and returns its text. */
export function writeSessionFile(entry: SessionEntry): string {
  const folder = sessionsFolder()
  mkdirSync(folder, { recursive: true, mode: 0o700 })
  if (!process.env.ARF_IPC_SESSIONS_DIR) chmodSync(folder, 0o700)

  const path = sessionFilePath(entry.pid)
  const draft = `${path}.draft`
  const file: SessionFile = { ...entry, process_identity: processIdentity(entry.pid) }
  const text = stringifyJson(file, 2)
  rmSync(draft, { force: true })
  try {
    writeFileSync(draft, text, { mode: 0o600, flag: 'wx' })
    renameSync(draft, path)
  } catch (error) {
    rmSync(draft, { force: true })
    throw error
  }
  return text
}

/** Where the session's file says that its socket is. */
export function advertisedSocket(pid: number): string | undefined {
  const path = readSessionFile(sessionFilePath(pid))?.file?.socket_path
  return typeof path === 'string' ? path : undefined
}

/** A session watches its file, so this makes it check that its socket is there. */
export function touchSessionFile(pid: number): void {
  attempt(() => utimesSync(sessionFilePath(pid), new Date(), new Date()))
}

/** Lists the running sessions, oldest first, and removes what dead ones left behind. */
export async function listSessions(): Promise<SessionEntry[]> {
  const sessions = await findRunning()
  await removeUnlisted(sessionsFolder())
  return sessions.map(({ text }) => toEntry(parseJson(text) as CompleteFile))
}

/** The running sessions, oldest first. A dead session's file and socket are removed. */
export async function findRunning(): Promise<{ file: RunningSession; text: string }[]> {
  const folder = sessionsFolder()
  const sessions = []
  for (const name of namesIn(folder).filter((candidate) => /^\d+\.json$/.test(candidate))) {
    const path = join(folder, name)
    const { file, text = '' } = readSessionFile(path) ?? {}
    const pid = Number.parseInt(name)
    // Anything else is not a session file, and not ours to remove.
    if (file?.pid !== pid || pid < 1) continue

    if (await isLive(pid, file)) {
      if (isComplete(file)) sessions.push({ file, text })
    } else {
      attempt(() => rmSync(path))
      if (typeof file.socket_path === 'string' && !(await isListening(file.socket_path)))
        removeDefaultSocket(file.socket_path, pid)
    }
  }
  return sessions.sort((a, b) => Date.parse(a.file.started_at) - Date.parse(b.file.started_at))
}

/** A session that was killed as it began or ended can leave a draft, or a socket that no file names. */
async function removeUnlisted(folder: string): Promise<void> {
  const ofTheDead = (candidates: string[], pattern: RegExp) =>
    candidates.filter((name) => pattern.test(name) && !isRunning(Number.parseInt(name)))
  for (const name of ofTheDead(namesIn(folder), /^[1-9]\d*\.json\.draft$/)) attempt(() => rmSync(join(folder, name)))

  const shared = sharedSocketFolder()
  if (!shared || !attempt(() => lstatSync(shared).isDirectory())) return
  for (const name of ofTheDead(namesIn(shared), /^[1-9]\d*\.sock$/)) {
    if (!(await isListening(join(shared, name)))) removeDefaultSocket(join(shared, name), Number.parseInt(name))
  }
}

function namesIn(folder: string): string[] {
  return attempt(() => readdirSync(folder)) ?? []
}

/** Only `text` has the exact `history_session_id`. Keeping that exact takes longer than all the rest of finding a session. */
function readSessionFile(path: string): { file: SessionFile | null; text: string } | undefined {
  return attempt(() => {
    const text = readFileSync(path, 'utf8')
    return { file: JSON.parse(text) as SessionFile | null, text }
  }, 'reading a session file')
}

async function isLive(pid: number, file: SessionFile): Promise<boolean> {
  if (!isRunning(pid)) return false
  // The pid may have been reused by another process. If the file has no identity to compare, the session counts as dead
  // when nothing listens on its socket.
  if (file.process_identity !== undefined) return file.process_identity === processIdentity(pid)
  return typeof file.socket_path !== 'string' || isListening(file.socket_path)
}

/** The kernel completes the connection without the server's help, so this is quick however busy the server is. */
export async function isListening(path: string): Promise<boolean> {
  if (!isAbsolute(path)) return false
  return new Promise((resolve) => {
    const socket = connect({ path }, () => {
      socket.destroy()
      resolve(true)
    })
    socket.on('error', ({ code }: NodeJS.ErrnoException) => resolve(code !== 'ECONNREFUSED' && code !== 'ENOENT'))
  })
}

function isComplete(file: SessionFile): file is CompleteFile {
  return [file.socket_path, file.cwd, file.started_at, file.session_type].every((value) => typeof value === 'string')
}

function toEntry(file: CompleteFile): SessionEntry {
  return {
    pid: file.pid,
    r_version: file.r_version ?? null,
    r_home: file.r_home ?? null,
    socket_path: file.socket_path,
    cwd: file.cwd,
    started_at: file.started_at,
    session_type: file.session_type,
    log_file: file.log_file ?? null,
    history_session_id: file.history_session_id ?? null,
  }
}
