import { type Address, findAddress } from '../client/address.js'
import { exchange, exchangeJson, type ExchangeOptions } from '../client/exchange.js'
import { cliClient } from '../client/identity.js'
import { limits } from '../protocol/limits.js'
import type { Params } from '../protocol/params.js'
import type { Results } from '../protocol/results.js'
import { printJson } from './output.js'

export interface SessionFlags {
  socket?: string
  pid?: number
}

/** The session that an `arf ipc` command talks to. */
export class ChosenSession {
  readonly #pid: number | undefined
  #socket: string | Address | undefined

  constructor({ socket, pid }: SessionFlags) {
    this.#socket = socket
    this.#pid = pid
  }

  async findSocket(): Promise<string | Address> {
    return (this.#socket ??= await findAddress(this.#pid))
  }

  async ask<M extends keyof Params>(
    method: M,
    params: Params[M],
    waitMs = limits.quickReplyMs,
    onNotice?: ExchangeOptions['onNotice'],
  ): Promise<Results[M]> {
    return exchange(await this.findSocket(), method, { ...params, ...cliClient() }, { waitMs, onNotice })
  }

  /** Asks for a method that waits its turn behind any running code, and prints the result, or only its `keys`. */
  async printAnswer(method: string, params: object, keys?: string[]): Promise<void> {
    const waitMs = limits.defaultTimeoutMs + limits.quickReplyMs
    const answer = await exchangeJson(await this.findSocket(), method, { ...params, ...cliClient() }, { waitMs })
    const result = answer as Record<string, unknown>
    await printJson(keys ? Object.fromEntries(keys.map((key) => [key, result[key] ?? null])) : result)
  }
}
