import { randomUUID } from 'node:crypto'

import {
  CLIENT_CAPABILITIES_META_KEY,
  type ClientCapabilities,
  inputRequired,
  type InputRequiredResult,
  type McpServer,
  type ServerContext,
} from '@modelcontextprotocol/server'
import * as z from 'zod'

import { ignoring } from '../debug.js'
import { deferred } from '../deferred.js'
import { limits } from '../protocol/limits.js'
import type { Ask } from '../sandbox/options.js'
import type { Caller } from '../tools/workbench.js'

/** The reason for ending a call that the client will make again. It must not read as a stop, or the code would be stopped. */
const PAUSED = 'The call is waiting for an answer'
const answerSchema = z.object({ action: z.string(), content: z.record(z.string(), z.unknown()).nullish() })

/** Puts the sandbox's questions to the person, through the client. Only the client's own message can answer one. */
export class Elicitation {
  readonly #server: McpServer['server']
  /** The question that went out as a call's result. The client sends `state` back with the answer. */
  #open: { state: string; settle(answer: boolean | undefined): void } | undefined

  constructor({ server }: McpServer) {
    this.#server = server
  }

  /**
   * Does a call's work, which may ask if the client can. From protocol 2026-07-28 a server can't send requests, so the
   * work is then cut off and this resolves with the question. The client makes the call again with the answer.
   */
  async during<Result>(
    { mcpReq }: ServerContext,
    caller: Caller,
    work: (caller: Caller) => Promise<Result>,
  ): Promise<Result | InputRequiredResult> {
    const declared = (mcpReq.envelope as Record<string, ClientCapabilities> | undefined)?.[CLIENT_CAPABILITIES_META_KEY]
    if (!declared)
      return work({ ...caller, ask: hasForms(this.#server.getClientCapabilities()) ? this.#send : undefined })

    const state = mcpReq.requestState()
    if (state !== undefined && state === this.#open?.state) this.#open?.settle(readAnswer(mcpReq.inputResponses?.allow))
    const pause = new AbortController()
    let result: InputRequiredResult | undefined
    const ask: Ask = ({ question }) => {
      const { state: requestState, answer } = this.#expectAnswer()
      result = inputRequired({ inputRequests: { allow: inputRequired.elicit(formFor(question)) }, requestState })
      pause.abort(PAUSED)
      return answer
    }
    const onAbort = () => pause.abort(caller.signal.reason)
    if (caller.signal.aborted) onAbort()
    caller.signal.addEventListener('abort', onAbort)
    try {
      const isRepeat = state !== undefined
      return await work({ ...caller, signal: pause.signal, isRepeat, ask: hasForms(declared) ? ask : undefined })
    } catch (error) {
      if (result && error === PAUSED) return result
      throw error
    }
  }

  readonly #send: Ask = async ({ question }) => {
    const request = { method: 'elicitation/create', params: formFor(question) } as const
    const answering = this.#server.request(request, answerSchema, { timeout: limits.questionMs })
    return readAnswer(await answering.catch(ignoring('asking the person')))
  }

  #expectAnswer(): { state: string; answer: Promise<boolean | undefined> } {
    const { promise, resolve } = deferred<boolean | undefined>()
    const settle = (answer: boolean | undefined) => {
      clearTimeout(timer)
      this.#open = undefined
      resolve(answer)
    }
    const timer = setTimeout(() => settle(undefined), limits.questionMs).unref()
    this.#open = { state: randomUUID(), settle }
    return { state: this.#open.state, answer: promise }
  }
}

/** A capability that names no mode means forms. */
function hasForms(capabilities: ClientCapabilities | undefined): boolean {
  const modes = capabilities?.elicitation
  return modes !== undefined && (modes.form !== undefined || modes.url === undefined)
}

/** With no person present, Codex accepts a form that has no fields, and other clients fill in the defaults. Neither is a yes here. */
function formFor(message: string) {
  const allow = { type: 'boolean', title: 'Allow it for this session', default: false } as const
  return { message, requestedSchema: { type: 'object' as const, properties: { allow }, required: ['allow'] } }
}

/** Returns undefined if the client gave no answer. A form that was dismissed is a no. */
function readAnswer(given: unknown): boolean | undefined {
  const answer = answerSchema.safeParse(given).data
  return answer && answer.action === 'accept' && answer.content?.allow === true
}
