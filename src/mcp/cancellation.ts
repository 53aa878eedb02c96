/**
 * Whether a client that cancelled a call wants its code stopped. The protocol has one notification for a person's stop
 * and for the client's own timeout, and only its free-text reason can tell them apart. Code that goes on can still be
 * interrupted, while interrupted work is lost, so a reason that doesn't clearly name a stop is not taken for one.
 *
 *   Client        Stop                               Timeout
 *   The SDK       AbortError: This operation was...  Request timed out
 *   Claude Code   AbortError: user-cancel            Request timed out
 *   VS Code       No reason                          It has none
 *   Codex         MCP request cancelled by caller    The same words
 */
export function isStop(reason: unknown): boolean {
  if (typeof reason !== 'string') return true
  return /abort|interrupt|stop|user/i.test(reason) && !/timed?[ _-]?out|deadline/i.test(reason)
}
