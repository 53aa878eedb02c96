import { randomUUID } from 'node:crypto'

import { limits } from '../protocol/limits.js'
import type { CommonParams } from '../protocol/params.js'
import { toWirePlot } from '../protocol/wire-details.js'
import type { Evaluation, EvaluationOptions } from '../session/evaluation.js'
import { type Deferred, deferred } from '../deferred.js'
import type { Peer } from './dispatch.js'

export type Running = Pick<Evaluation, 'result' | 'cancel' | 'abandon'>

interface Conversation {
  evaluation?: Running
  prompt?: Deferred<string | null>
}

/** Requests that say more than their reply: streamed output, prompts, and the tokens by which clients refer to them. */
export class Conversations {
  readonly #open = new Map<string, Conversation>()

  /** `start` gets the options that the parameters ask for. */
  hold(params: CommonParams, peer: Peer, start: (options: EvaluationOptions) => Running): Running['result'] {
    const wanted = params.stream === true ? ['output'] : params.stream || []
    const token = wanted.length > 0 ? randomUUID() : ''
    const conversation: Conversation = {}
    const onPrompt: EvaluationOptions['onPrompt'] = async ({ text, isCode }) => {
      if (peer.isGone) return null
      conversation.prompt = deferred()
      void peer.notify({ method: 'prompt', params: { token, text, is_code: isCode } })
      return conversation.prompt.promise
    }

    const isStreamed = wanted.includes('output')
    const evaluation = start({
      timeoutMs: params.timeout_ms ?? limits.defaultTimeoutMs,
      interruptOnTimeout: params.interrupt_on_timeout ?? false,
      keepRedraws: params.keep_redraws ?? false,
      isStreamed,
      onText: isStreamed ? (type, text) => peer.notify({ method: 'output', params: { type, text } }) : undefined,
      onPlot: wanted.includes('plot') ? (plot) => peer.notify({ method: 'plot', params: toWirePlot(plot) }) : undefined,
      onPrompt: wanted.includes('prompt') ? onPrompt : undefined,
    })
    peer.onLeft = () => {
      evaluation.abandon()
      conversation.prompt?.resolve(null)
    }
    if (!token) return evaluation.result

    conversation.evaluation = evaluation
    this.#open.set(token, conversation)
    if (wanted.includes('accepted')) void peer.notify({ method: 'accepted', params: { token } })
    return evaluation.result.finally(() => {
      this.#open.delete(token)
      // After a timeout R may still be waiting at a prompt.
      conversation.prompt?.resolve(null)
    })
  }

  /** Returns whether the request was still open. */
  cancel(token: string): boolean {
    this.#open.get(token)?.evaluation?.cancel()
    return this.#open.has(token)
  }

  /** Returns whether the request was waiting at a prompt. */
  answer(token: string, text: string | null): boolean {
    const conversation = this.#open.get(token)
    if (!conversation?.prompt) return false
    conversation.prompt.resolve(text)
    conversation.prompt = undefined
    return true
  }
}
