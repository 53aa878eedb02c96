import { randomUUID } from 'node:crypto'

import { type Deferred, deferred } from '../deferred.js'
import { ArfError } from '../protocol/errors.js'
import type { RequestParams } from '../protocol/params.js'
import type { Notice } from '../protocol/results.js'
import { toWirePlot } from '../protocol/wire-details.js'
import type { Prompt } from '../worker/listeners.js'
import type { Reply, Request } from '../workspace/request.js'
import type { ForkOptions } from '../workspace/script-forks.js'
import type { Peer } from './dispatch.js'

type Followed<Value> = Pick<Request<Value>, 'result' | 'abandon'> & { cancel(): unknown }

interface OpenStream {
  request?: Followed<unknown>
  answer?: Deferred<string | null>
}

/** What requests tell their clients ahead of the reply, and the tokens by which clients then refer to them. */
export class Streams {
  readonly #open = new Map<string, OpenStream>()

  /** `start` gets the options that send the wanted notifications. */
  follow<Value>(
    wish: RequestParams['stream'],
    peer: Peer,
    start: (options: ForkOptions) => Followed<Value>,
  ): Promise<Reply<Value>> {
    const wanted = wish === true ? ['output'] : wish || []
    if (wanted.includes('prompt') && wanted.includes('input'))
      throw new ArfError('INVALID_PARAMS', 'stream can have prompt or input, but not both')
    const token = wanted.length > 0 ? randomUUID() : ''
    const stream: OpenStream = {}
    const ask = async (question: Notice) => {
      if (peer.isGone) return null
      stream.answer = deferred()
      void peer.notify(question)
      return stream.answer.promise
    }
    const onPrompt = ({ text, isCode }: Prompt) => ask({ method: 'prompt', params: { token, text, is_code: isCode } })
    const readInput = async () => {
      const base64 = await ask({ method: 'input', params: { token } })
      return base64 === null ? null : Buffer.from(base64, 'base64')
    }

    const isStreamed = wanted.includes('output')
    const request = start({
      isStreamed,
      onText: isStreamed ? (type, text) => peer.notify({ method: 'output', params: { type, text } }) : undefined,
      onPlot: wanted.includes('plot') ? (plot) => peer.notify({ method: 'plot', params: toWirePlot(plot) }) : undefined,
      onPrompt: wanted.includes('prompt') ? onPrompt : undefined,
      readInput: wanted.includes('input') ? readInput : undefined,
    })
    peer.onLeft = () => {
      request.abandon()
      stream.answer?.resolve(null)
    }
    if (!token) return request.result

    stream.request = request
    this.#open.set(token, stream)
    if (wanted.includes('accepted')) void peer.notify({ method: 'accepted', params: { token } })
    return request.result.finally(() => {
      this.#open.delete(token)
      // After a timeout R may still be waiting at a prompt.
      stream.answer?.resolve(null)
    })
  }

  /** Returns whether the request was still open. */
  cancel(token: string): boolean {
    const stream = this.#open.get(token)
    stream?.request?.cancel()
    return stream !== undefined
  }

  /** Returns whether the request was waiting at a prompt, or for input. */
  answer(token: string, text: string | null): boolean {
    const stream = this.#open.get(token)
    if (!stream?.answer) return false
    stream.answer.resolve(text)
    stream.answer = undefined
    return true
  }
}
