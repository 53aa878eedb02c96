import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { Request } from './request.js'

/** The requests that are waiting for R, in order, and up to a limit. */
export class Queue {
  /** Each request, with the bytes that it holds. */
  readonly #requests = new Map<Request<unknown>, number>()
  #bytes = 0

  get first(): Request<unknown> | undefined {
    return this.#requests.keys().next().value
  }

  add(request: Request<unknown>): void {
    const { text = '', argument = [] } = request.encoded ?? {}
    const bytes = argument.reduce((size, piece) => size + piece.length, text.length)
    const { size } = this.#requests
    if (size >= limits.queuedRequests || (size > 0 && this.#bytes + bytes > limits.queuedBytes))
      throw new ArfError('QUEUE_FULL', `The queue is full: ${size} requests are waiting for R`)
    this.#requests.set(request, bytes)
    this.#bytes += bytes
  }

  [Symbol.iterator](): Iterator<Request<unknown>> {
    return this.#requests.keys()
  }

  /** Returns whether the request was in the queue. */
  remove(request: Request<unknown>): boolean {
    this.#bytes -= this.#requests.get(request) ?? 0
    return this.#requests.delete(request)
  }

  takeAll(): Request<unknown>[] {
    const requests = [...this.#requests.keys()]
    this.#requests.clear()
    this.#bytes = 0
    return requests
  }
}
