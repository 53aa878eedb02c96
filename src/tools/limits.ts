export interface ReplyLimits {
  /** The longest that a call waits before it reports on running code. This must be less than the client's timeout. */
  waitMs: number
  /** The most characters of one piece of code's output in a reply. The rest is in a file that R can read. */
  outputChars: number
}

/** Clients commonly give up on a call after 60 s. */
export const DEFAULT_LIMITS: ReplyLimits = { waitMs: 45_000, outputChars: 12_000 }

export const LIMIT_RANGES = {
  waitMs: { least: 1, most: 2 ** 31 - 1 },
  outputChars: { least: 200, most: 10_000_000 },
}
