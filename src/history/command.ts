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
