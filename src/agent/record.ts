// How a command finds the session of a folder. The files are among arf's session files, which no confined R may change.
import { readFileSync, realpathSync, statSync } from 'node:fs'
import { hostname } from 'node:os'
import { resolve } from 'node:path'

import { attempt } from '../attempt.js'
import { sessionsFolder } from '../discovery/folders.js'
import { ArfError } from '../protocol/errors.js'
import type { Signature } from './arguments.js'

/** A folder, and the files of its session. */
export interface Place {
  /** Absolute, and free of links. */
  folder: string
  record: string
  /** The session holds this file's lock for as long as it lives. */
  lock: string
  log: string
}

/** What a session is started with. Each flag is one word, such as `--allow-net=example.com`. */
export interface Settings {
  flags: string[]
  variables: Record<string, string>
}

/** Every later version of arf must be able to read this, so that it can reach and stop a session that is running. */
export interface SessionRecord {
  /** Every request has it, since another session may have the socket's path by now. */
  id: string
  folder: string
  pid: number
  socket: string
  version: string
  settings: Settings
  /** By the word of each tool's command. With these, a call needs to load no table of tools. */
  tools: Record<string, Signature>
  /** Why the session ended. One that was killed has none, and `arf agent stop` leaves no record. */
  ending?: string
}

/** `project` is the value of `--project`. */
export function findPlace(project = '.'): Place {
  const folder = attempt(() => realpathSync.native(project))
  const stats = folder === undefined ? undefined : statSync(folder, { bigint: true })
  if (folder === undefined || !stats?.isDirectory())
    throw new ArfError(
      'INVALID_PARAMS',
      project === '.' ? 'The working folder no longer exists.' : `${project} is not a folder.`,
    )
  // A folder that is made again at the same path is another folder, and a running session keeps the old inode in use.
  // Linux machines often share a home folder. On macOS the host's name changes with the network.
  const name = hash([folder, stats.ino, process.platform === 'linux' ? hostname() : ''].join('\0'))
  const stem = resolve(sessionsFolder(), 'agents', name)
  return { folder, record: `${stem}.json`, lock: `${stem}.lock`, log: `${stem}.log` }
}

/** The record of the folder's latest session, which may have ended. */
export function readRecord(place: Place): SessionRecord | undefined {
  const record = attempt(() => JSON.parse(readFileSync(place.record, 'utf8')) as SessionRecord, 'reading a record')
  return record?.folder === place.folder ? record : undefined
}

/** The variables that stand for flags. Paths are made whole, since the session starts in the project's folder. */
export function chosenVariables(): Settings['variables'] {
  const { ARF_R_HOME, ARF_R_VERSION, ARF_CONFIG } = process.env
  return {
    ...(ARF_R_HOME && { ARF_R_HOME: resolve(ARF_R_HOME) }),
    ...(ARF_R_VERSION && { ARF_R_VERSION }),
    ...(ARF_CONFIG && { ARF_CONFIG: resolve(ARF_CONFIG) }),
  }
}

/** A call that gives no flags, or leaves a variable unset, takes what the session has. */
export function isSatisfied(wanted: Settings, actual: Settings): boolean {
  const canonical = (flags: string[]) => [...new Set(flags)].sort().join('\0')
  return (
    (wanted.flags.length === 0 || canonical(wanted.flags) === canonical(actual.flags)) &&
    Object.entries(wanted.variables).every(([name, value]) => actual.variables[name] === value)
  )
}

export function describeSettings({ flags, variables }: Settings): string {
  return [...Object.entries(variables).map((pair) => pair.join('=')), ...flags].join(' ') || 'no flags'
}

/** FNV-1a, since loading `node:crypto` would slow every call. The record names its folder, in case two collide. */
function hash(text: string): string {
  let sum = 0xcbf29ce484222325n
  for (const byte of Buffer.from(text)) sum = BigInt.asUintN(64, (sum ^ BigInt(byte)) * 0x100000001b3n)
  return sum.toString(16)
}
