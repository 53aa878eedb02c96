/** A command that has finished. */
export interface Command {
  command: string
  /** Unix milliseconds. */
  startedAt: number | null
  /** Unix nanoseconds when the session began. */
  sessionId: bigint | null
  cwd: string | null
  durationMs: number | null
  /** 0, or 1 if it failed. A console's meta command has none. */
  exitStatus: number | null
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
