import { deferred } from '../deferred.js'
import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { Admission } from '../server/admission.js'
import type { Peer } from '../server/dispatch.js'
import { check } from '../workspace/operations/check.js'
import { evaluate } from '../workspace/operations/evaluate.js'
import type { Access } from '../workspace/operations/operation.js'
import type { Request, RequestOptions } from '../workspace/request.js'
import type { Workspace } from '../workspace/workspace.js'
import { agentEcho, approvalRequest } from './display.js'
import type { LineEditor } from './line-editor.js'
import type { Repl } from './repl.js'

/** How many characters of the person's unfinished line a client is shown. */
const SHOWN_CHARACTERS = 1024

/** The rule under which clients share a person's session. Nothing is queued: a request runs now or is refused. */
export class Sharing implements Admission {
  sendPolicy: 'prompt' | 'allow' = 'prompt'
  readonly #workspace: Workspace
  readonly #repl: Repl
  readonly #editor: LineEditor
  /** Whether a visible request is waiting for the terminal, or for the person's answer. */
  #hasPending = false
  /** What a client has R doing, which is all that a client may interrupt. */
  #running: Request<unknown> | undefined

  constructor(workspace: Workspace, repl: Repl, editor: LineEditor) {
    this.#workspace = workspace
    this.#repl = repl
    this.#editor = editor
  }

  get visibleMode(): Admission['visibleMode'] {
    return this.sendPolicy === 'allow' ? 'approval_not_required' : 'approval_required'
  }

  get isAgentRunning(): boolean {
    return this.#running !== undefined
  }

  admit(access: Access, options: RequestOptions): RequestOptions {
    this.#assertFree('R_BUSY')
    if (access !== 'look' && access !== 'own') this.#assertNotTyping()
    // Going back costs the person their open connections, so it is not for a silent request to decide.
    if (options.isAtomic && !options.isVisible)
      throw new ArfError('INPUT_NOT_APPROVED', 'At a console, an atomic request must be visible')
    if (!options.isVisible)
      return { ...options, manner: 'traceless', onPrompt: undefined, gate: (request) => this.#track(request) }

    if (access === 'change' && this.sendPolicy !== 'allow')
      throw new ArfError(
        'INPUT_NOT_APPROVED',
        "Data can't be shown for approval, so this needs ':ipc send-policy allow'",
      )
    return {
      ...options,
      manner: 'typed',
      onText: (stream, text) => {
        void this.#editor.onText(stream, text)
        return options.onText?.(stream, text)
      },
      onPrompt: (prompt) => this.#repl.answer(prompt),
      gate: (request) => this.#waitForTurn(request, access === 'code'),
    }
  }

  /** Resolves on approval, while the code runs as if the person had typed it. */
  async send(code: string, peer: Peer): Promise<boolean> {
    this.#assertFree('R_NOT_AT_PROMPT')
    this.#assertNotTyping()
    const approved = deferred()
    const options: RequestOptions = {
      timeoutMs: limits.defaultTimeoutMs,
      manner: 'direct',
      isVisible: true,
      onPrompt: (prompt) => this.#repl.answer(prompt),
      gate: (waiting) => this.#waitForTurn(waiting, true).then(approved.resolve),
    }
    const request = this.#workspace.run(evaluate, { code }, options)
    // With nothing to approve, code that was sent whole runs even if its sender didn't stay for the reply.
    if (this.sendPolicy === 'prompt') peer.onLeft = () => request.state === 'gated' && request.abandon()
    await Promise.race([request.result, approved.promise])
    return true
  }

  interrupt(): boolean {
    this.#running?.cancel()
    return this.#running !== undefined
  }

  /** Resolves once the request has the terminal and the person's approval. It keeps the terminal until R is done. */
  async #waitForTurn(request: Request<unknown>, isCode: boolean): Promise<void> {
    const description = request.description ?? ''
    const approved = deferred()
    const takeTurn = async () => {
      this.#assertNotTyping()
      await this.#editor.erasePrompt()
      if (request.state !== 'gated') return
      if (this.sendPolicy === 'prompt') await this.#askApproval(request, description)
      this.#editor.say(agentEcho(description))
      if (isCode) this.#editor.remember([description])
      this.#repl.followWidth()
      this.#track(request)
      approved.resolve()
      await this.#repl.finish(request)
    }

    this.#hasPending = true
    try {
      // This throws for incomplete code, which no one should be asked to approve.
      if (isCode)
        await this.#workspace.run(check, { code: description }, { timeoutMs: request.options.timeoutMs }).result
      if (!this.#repl.isAtPrompt) throw new ArfError('R_BUSY', 'R is busy')
      await Promise.race([approved.promise, this.#repl.takeTurn(takeTurn)])
    } finally {
      this.#hasPending = false
    }
  }

  async #askApproval(request: Request<unknown>, description: string): Promise<void> {
    let isAsking = true
    void request.settled.then(() => (isAsking ? this.#editor.stopReading() : undefined))
    const answer = await this.#editor.ask(approvalRequest(description))
    isAsking = false
    const isWanted = request.state === 'gated'
    if (answer === 'yes' && isWanted) return
    this.#editor.say(isWanted ? '# [arf] Declined.' : '# [arf] The request was withdrawn.')
    throw new ArfError('INPUT_NOT_APPROVED', 'The person at the console did not approve the request')
  }

  #track(request: Request<unknown>): void {
    this.#running = request
    void request.settled.then(() => this.#running === request && (this.#running = undefined))
  }

  #assertFree(code: 'R_BUSY' | 'R_NOT_AT_PROMPT'): void {
    if (this.#hasPending) throw new ArfError('INPUT_ALREADY_PENDING', 'Another request is waiting for the console')
    if (this.#running || !this.#repl.isAtPrompt)
      throw new ArfError(code, code === 'R_BUSY' ? 'R is busy' : 'R is not at its prompt')
  }

  #assertNotTyping(): void {
    const characters = [...this.#editor.typed]
    if (characters.join('').trim() === '') return
    throw new ArfError('USER_IS_TYPING', 'The person at the console is typing', {
      buffer: characters.slice(0, SHOWN_CHARACTERS).join(''),
      buffer_truncated: characters.length > SHOWN_CHARACTERS,
      buffer_original_length: characters.length,
    })
  }
}
