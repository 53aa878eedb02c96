import { syntaxRefusal } from '../policy/policy.js'
import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { CommonParams } from '../protocol/params.js'
import { toWireDetails, withWirePlots } from '../protocol/wire-details.js'
import { fromWireObject, toWireObject } from '../session/data/wire.js'
import { assertFitsReply } from '../session/data/wire-size.js'
import type { EvaluationOptions } from '../session/evaluation.js'
import { normalizeCode } from '../session/code.js'
import type { Work } from '../session/work.js'
import { Conversations, type Running } from './conversations.js'
import type { Handlers, Peer } from './dispatch.js'
import type { ServerOptions } from './endpoint.js'

/** What differs between a headless session and a console. */
export interface Venue {
  /** Asks R's parser, and returns its complaint. It throws for incomplete code. */
  findSyntaxError(code: string, timeoutMs: number): Promise<string | undefined>
  /** Puts R to work for a client, showing and recording it as this kind of session does. */
  start(work: Work, options: EvaluationOptions, isVisible: boolean): Running
  /** Returns whether there was a request to interrupt. */
  interrupt(): boolean
}

type WorkMethods = Pick<Handlers, 'evaluate' | 'get' | 'set' | 'call' | 'objects' | 'interrupt' | 'answer'>

/** The methods that put R to work and return what came of it. `startedAt` identifies the R that is there now. */
export function workMethods(
  venue: Venue,
  { policy, outputBytes }: ServerOptions,
  startedAt: () => string | undefined,
): WorkMethods {
  const conversations = new Conversations()
  const run = (
    work: Work,
    params: CommonParams,
    peer: Peer,
    isVisible: boolean,
    details: EvaluationOptions['details'],
  ) => {
    if (params.if_started_at && params.if_started_at !== startedAt()) {
      const message = 'R has been restarted and its workspace is gone, so the request was not run'
      throw new ArfError('R_EXITED', message, { started: false, started_at: startedAt() })
    }
    const limited = { details, outputLimit: outputBytes, objectLimit: outputBytes }
    return conversations
      .hold(params, peer, (options) => venue.start(work, { ...options, ...limited }, isVisible))
      .catch((error: unknown) => Promise.reject(withWirePlots(error)))
  }
  const moveData = async (work: Work, params: CommonParams, peer: Peer) => {
    const { details, object } = await run(work, params, peer, work.type !== 'get', {})
    assertFitsReply(object)
    return { ...toWireDetails(details), object: toWireObject(object) }
  }

  return {
    async evaluate(params, peer) {
      const { code } = params
      const isVisible = params.visible ?? false
      const refusal = isVisible ? undefined : policy.check(normalizeCode(code))
      if (refusal) {
        const complaint = refusal.askR
          ? await venue.findSyntaxError(code, params.timeout_ms ?? limits.defaultTimeoutMs)
          : undefined
        throw complaint === undefined ? refusal.error : syntaxRefusal(complaint)
      }

      const style = params.details ? (params.plot ?? {}) : undefined
      const { outcome, details } = await run({ type: 'evaluate', code }, params, peer, isVisible, style)
      const { stdout, stderr, value, error, truncated } = details
      if (outcome === 'syntaxError' && !isVisible) throw syntaxRefusal(error ?? '')
      return params.details
        ? toWireDetails(details)
        : { stdout, stderr, value, error, ...(params.stream && { truncated }) }
    },
    get: (params, peer) => moveData({ type: 'get', name: params.name }, params, peer),
    set: (params, peer) =>
      moveData({ type: 'set', name: params.name, value: fromWireObject(params.value) }, params, peer),
    call(params, peer) {
      const value = fromWireObject(params.args ?? null)
      if (value && value.type !== 'list')
        throw new ArfError('INVALID_PARAMS', 'Invalid params: args: expected an R list')
      return moveData({ type: 'call', name: params.name, value }, params, peer)
    },
    async objects(params, peer) {
      const { details, objects = [] } = await run({ type: 'objects' }, params, peer, false, undefined)
      if (details.error !== null) throw new ArfError('INTERNAL_ERROR', `R could not list its objects: ${details.error}`)
      return { objects }
    },
    interrupt: ({ token }) => ({ interrupted: token ? conversations.cancel(token) : venue.interrupt() }),
    answer: ({ token, text }) => ({ accepted: conversations.answer(token, text ?? null) }),
  }
}
