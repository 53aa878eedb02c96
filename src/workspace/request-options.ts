import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { Author } from '../protocol/results.js'
import type { EvalMode, RequestSettings } from '../worker/messages.js'
import type { OutputOptions } from './output/collector.js'
import { plotStyle } from './plot-style.js'

/** Who is asking, in a workspace that a host program shares with a model. Only the model's requests are steps. */
export type Role = 'host' | 'model'

export interface RequestOptions extends OutputOptions {
  /** The timeout includes the time at the gate and in the queue. */
  timeoutMs?: number
  /** How much of the timeout had passed before the request reached the workspace. */
  waitedMs?: number
  /** By default a request that has begun keeps running after its timeout. */
  interruptOnTimeout?: boolean
  /** The default is `captured`, or `traceless` for arf's own operations. */
  evalMode?: EvalMode
  /** The columns that R prints in, unless it has a terminal or the user has chosen a width. */
  width?: number
  /** Whether the request shows in the session. History keeps a syntax error only for a visible request. */
  isVisible?: boolean
  /** For a script, the name that its lines have in the session's log. */
  scriptPath?: string
  /** By default the author is a client that has given no name. */
  author?: Author
  role?: Role
  /**
   * For an operation that changes nothing. While code is running, the request doesn't wait for it, and is answered by a
   * copy of the checkpoint from before it. The reply's value then has `stale: true`.
   */
  acceptsStale?: boolean
  /** The code runs in the frame of the `browser()` that the person's request is waiting at. */
  inBrowser?: boolean
  /** The workspace goes back if the request fails in any way. */
  isAtomic?: boolean
  /** The request is refused unless the workspace still has this `startedAt` when its turn comes. */
  ifStartedAt?: string
}

/** The part of the options that the worker needs. Throws if an option is out of range. */
export function toSettings(options: RequestOptions, isInternal: boolean): RequestSettings {
  const { evalMode = isInternal ? 'traceless' : 'captured', details, width } = options
  const { leastWidth, mostWidth } = limits
  if (width !== undefined && !(Number.isInteger(width) && width >= leastWidth && width <= mostWidth))
    throw new ArfError('INVALID_PARAMS', `width must be an integer from ${leastWidth} to ${mostWidth}, not ${width}`)
  return {
    evalMode,
    hasAnswerer: options.onPrompt !== undefined,
    details: details && plotStyle(details),
    wantsChanges: options.changes === true,
    width,
    isWatched: options.screen !== undefined,
  }
}
