import { createLog } from '../debug.js'
import { deferred } from '../deferred.js'
import { ArfError } from '../protocol/errors.js'
import { limits } from '../protocol/limits.js'
import type { Admission, Requester } from '../server/admission.js'
import type { Peer } from '../server/dispatch.js'
import { checkAtPrompt } from '../workspace/operations/check-at-prompt.js'
import { check } from '../workspace/operations/check.js'
import { evaluate } from '../workspace/operations/evaluate.js'
import type { Traits } from '../workspace/operations/traits.js'
import type { Request } from '../workspace/request.js'
import type { RunOptions, Workspace } from '../workspace/workspace.js'
import { Approval } from './approval.js'
import { echo } from './display.js'
import type { LineEditor } from './line-editor.js'
import type { Repl } from './repl.js'
import { WaitingRoom } from './waiting-room.js'

const log = createLog('sharing')

/** How many characters of the person's unfinished line a client is shown. */
const SHOWN_CHARACTERS = 1024

/**
 * The rule under which clients share a person's session. Nothing is queued: a request runs now or is refused, unless its
 * client has asked to wait while the person types.
 */
export class Sharing implements Admission {
  readonly approval: Approval
  readonly #workspace: Workspace
  readonly #repl: Repl
  readonly #editor: LineEditor
  readonly #waitingRoom: WaitingRoom
  /** Whether a visible request is waiting for the terminal, or for the person's answer. */
  #hasPending = false
  /** Clients' running requests, which are all that a client may interrupt. A second request can run only in the first's browser. */
  readonly #running: Request<unknown>[] = []

  constructor(workspace: Workspace, repl: Repl, editor: LineEditor) {
    this.#workspace = workspace
    this.#repl = repl
    this.#editor = editor
    this.approval = new Approval(editor)
    this.#waitingRoom = new WaitingRoom(editor)
  }

  get visibleMode(): Admission['visibleMode'] {
    return this.approval.policy === 'allow' ? 'approval_not_required' : 'approval_required'
  }

  get isAgentRunning(): boolean {
    return this.#running.length > 0
  }

  admit(operation: Traits, options: RunOptions, requester: Requester): RunOptions {
    const { waitsForBlankLine, isUnreadable, takesCode } = operation
    const isAtPrompt = () => operation.worksAtPrompt === true && this.#workspace.prompt !== undefined
    const inBrowser = operation === evaluate && options.isVisible === true && !options.isAtomic && this.#isBrowserOpen
    if (!isAtPrompt()) this.#assertFree('R_BUSY', inBrowser)
    if (waitsForBlankLine && !requester.waitsWhileTyping) this.#assertNotTyping()
    // Going back costs the person their open connections, so a silent request may not cause a rollback.
    if (options.isAtomic && !options.isVisible)
      throw new ArfError('INPUT_NOT_APPROVED', 'At a console, an atomic request must be visible')

    if (!options.isVisible) {
      const mayGoOn = () => !this.#isTyping && (isAtPrompt() || this.#isFree(false))
      const begin = (request: Request<unknown>) => void (isAtPrompt() || this.#track(request))
      const gate = (request: Request<unknown>) =>
        waitsForBlankLine && this.#isTyping
          ? this.#waitingRoom.wait(request, mayGoOn).then(() => begin(request))
          : begin(request)
      return { ...options, evalMode: 'traceless', onPrompt: undefined, gate }
    }

    if (isUnreadable && this.approval.isNeeded(requester))
      throw new ArfError(
        'INPUT_NOT_APPROVED',
        "Data can't be shown for approval, so this needs ':ipc send-policy allow'",
      )
    return {
      ...options,
      evalMode: 'typed',
      inBrowser,
      // The output of code in the browser goes straight to the terminal, as the enclosing request's output does.
      screen: inBrowser
        ? undefined
        : { onText: (stream, text) => this.#editor.onText(stream, text), spared: this.#editor.allowedEscapes },
      onPrompt: (prompt) => this.#repl.answer(prompt),
      gate: (request) => this.#waitForTurn(request, requester, takesCode),
    }
  }

  /** Resolves on approval, while the code runs as if the person had typed it. */
  async send(code: string, peer: Peer, requester: Requester): Promise<boolean> {
    const inBrowser = this.#isBrowserOpen
    this.#assertFree('R_NOT_AT_PROMPT', inBrowser)
    if (!requester.waitsWhileTyping) this.#assertNotTyping()
    const approved = deferred()
    const options: RunOptions = {
      timeoutMs: limits.defaultTimeoutMs,
      author: requester.author,
      evalMode: 'direct',
      inBrowser,
      isVisible: true,
      keepsOutput: false,
      onPrompt: (prompt) => this.#repl.answer(prompt),
      gate: (waiting) => this.#waitForTurn(waiting, requester, true).then(approved.resolve),
    }
    const request = this.#workspace.run(evaluate, { code }, options)
    // With nothing to approve, code that was sent whole runs even if its sender didn't stay for the reply.
    if (this.approval.isNeeded(requester)) peer.onLeft = () => request.phase === 'gated' && request.abandon()
    await Promise.race([request.result, approved.promise])
    return true
  }

  interrupt(): boolean {
    const request = this.#running.at(-1)
    request?.cancel()
    return request !== undefined
  }

  /** A browser counts only if the code that opened it writes straight to the terminal, as the person's code does. */
  get #isBrowserOpen(): boolean {
    return this.#repl.place === 'browser' && this.#running.every(({ settings }) => settings.evalMode === 'direct')
  }

  get #isTyping(): boolean {
    return this.#editor.typed.trim() !== ''
  }

  async #waitForTurn(request: Request<unknown>, requester: Requester, isCode: boolean): Promise<void> {
    const inBrowser = request.options.inBrowser === true
    // Code that was meant for a frame must not run later in another frame.
    const { browserMoves } = this.#repl
    const isTooLate = () => inBrowser && (this.#repl.place === 'top' || this.#repl.browserMoves !== browserMoves)
    const mayGoOn = () => isTooLate() || (!this.#isTyping && this.#isFree(inBrowser))
    while (request.phase === 'gated') {
      if (isTooLate()) throw new ArfError('R_BUSY', 'The person has moved on in the debugger, so the code was not run')
      try {
        if (!requester.waitsWhileTyping || mayGoOn()) return await this.#takeTurn(request, requester, isCode)
      } catch (error) {
        const wasOvertaken = error instanceof ArfError && ['USER_IS_TYPING', 'R_BUSY'].includes(error.code)
        if (!requester.waitsWhileTyping || !wasOvertaken) throw error
      }
      if (!mayGoOn()) await this.#waitingRoom.wait(request, mayGoOn)
    }
  }

  /** Resolves once the request has the terminal and the person's approval. The request keeps the terminal until R is done. */
  async #takeTurn(request: Request<unknown>, requester: Requester, isCode: boolean): Promise<void> {
    const { description = '', options } = request
    const approved = deferred()
    const useTerminal = async () => {
      this.#assertNotTyping()
      await this.#editor.erasePrompt()
      if (request.phase !== 'gated') return
      if (this.approval.isNeeded(requester)) await this.approval.obtain(request, requester)
      this.#editor.say(echo('agent>', description, this.#editor))
      if (isCode) this.#editor.remember('r', [{ command: description, folder: this.#repl.folder }])
      this.#repl.followWidth()
      this.#track(request)
      approved.resolve()
      // After code in the browser, the browser has already asked for its next line.
      await (options.inBrowser ? request.settled : this.#repl.finish(request))
    }

    this.#hasPending = true
    try {
      if (isCode) await this.#assertComplete(description, options)
      if (this.#repl.place !== (options.inBrowser ? 'browser' : 'top')) throw new ArfError('R_BUSY', 'R is busy')
      await Promise.race([approved.promise, this.#repl.takeTurn(useTerminal)])
    } finally {
      this.#hasPending = false
      this.#waitingRoom.review()
    }
  }

  /** No one should be asked to approve incomplete code. */
  async #assertComplete(code: string, { inBrowser, timeoutMs }: RunOptions): Promise<void> {
    if (!inBrowser) await this.#workspace.run(check, { code }, { timeoutMs }).result
    else if (await this.#workspace.run(checkAtPrompt, { code }, { timeoutMs }).value)
      throw new ArfError('INCOMPLETE_INPUT', 'R code is syntactically incomplete')
  }

  #track(request: Request<unknown>): void {
    log('running %s for a client', request.operation.name)
    this.#running.push(request)
    void request.settled.then(() => {
      log('%s has ended', request.operation.name)
      this.#running.splice(this.#running.indexOf(request), 1)
      this.#waitingRoom.review()
    })
  }

  #isFree(inBrowser: boolean): boolean {
    return !this.#hasPending && (inBrowser ? this.#isBrowserOpen : this.#repl.place === 'top' && !this.isAgentRunning)
  }

  #assertFree(code: 'R_BUSY' | 'R_NOT_AT_PROMPT', inBrowser: boolean): void {
    if (this.#isFree(inBrowser)) return
    log('refusing a request: %j', {
      place: this.#repl.place,
      running: this.#running.length,
      hasPending: this.#hasPending,
    })
    if (this.#hasPending) throw new ArfError('INPUT_ALREADY_PENDING', 'Another request is waiting for the console')
    if (this.#isBrowserOpen)
      throw new ArfError(code, 'The person is in the debugger, where only visible code, objects, inspect and help work')
    throw new ArfError(code, code === 'R_BUSY' ? 'R is busy' : 'R is not at its prompt')
  }

  #assertNotTyping(): void {
    if (!this.#isTyping) return
    log('the person is typing, so a request must wait or be refused')
    const characters = [...this.#editor.typed]
    throw new ArfError('USER_IS_TYPING', 'The person at the console is typing', {
      buffer: characters.slice(0, SHOWN_CHARACTERS).join(''),
      buffer_truncated: characters.length > SHOWN_CHARACTERS,
      buffer_original_length: characters.length,
    })
  }
}
