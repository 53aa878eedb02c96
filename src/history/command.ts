import { logIgnored } from '../debug.js'
import type { Author } from '../protocol/results.js'

/** A command that has finished. */
export interface Command {
  command: string
  /** Unix milliseconds. */
  startedAt: number | null
  /** Unix nanoseconds when the session began. */
  sessionId: bigint | null
  cwd: string | null
  durationMs: number | null
  /** 0 for success and 1 for failure. It is null for a console's meta command. */
  exitStatus: number | null
  author?: Author
}

export interface Filter {
  limit: number
  allSessions: boolean
  cwd?: string
  /** A literal, case-sensitive substring. */
  grep?: string
  /** Unix milliseconds, inclusive. */
  since?: number
}

/** Roughly what a command takes in memory or in a reply, besides its text. */
export const COMMAND_OVERHEAD = 200

/** The file has no column for the author, so that goes in the JSON of `more_info`. */
export function writeMoreInfo({ exitStatus, author }: Command): string {
  return JSON.stringify({ meta_command: exitStatus === null || undefined, ...author })
}

/** Other programs write this column too. */
export function readAuthor(moreInfo: string | null): Author | undefined {
  if (!moreInfo) return undefined
  try {
    const { by, client } = JSON.parse(moreInfo) as Record<string, unknown>
    return by === 'person' || by === 'client' ? { by, ...(typeof client === 'string' && { client }) } : undefined
  } catch (error) {
    return logIgnored("reading a command's author", error)
  }
}
