import { createLog } from '../debug.js'
import { deferred } from '../deferred.js'
import type { Request } from '../workspace/request.js'
import type { LineEditor } from './line-editor.js'

const log = createLog('sharing')

/** The requests that wait for the person to finish their line. The person sees a sign for as long as there are any. */
export class WaitingRoom {
  readonly #editor: LineEditor
  readonly #waiting = new Set<{ mayGoOn(): boolean; leave(): void }>()

  constructor(editor: LineEditor) {
    this.#editor = editor
    editor.onFreshLine = () => this.review()
  }

  /** Resolves once the request may go on, or has been withdrawn. */
  async wait(request: Request<unknown>, mayGoOn: () => boolean): Promise<void> {
    const done = deferred()
    const waiter = { mayGoOn, leave: done.resolve }
    this.#waiting.add(waiter)
    log('%d waiting for a blank line', this.#waiting.size)
    this.#editor.setStatus(this.#editor.paint('r.comment', '# [arf] A client is waiting for a blank line.'))
    await Promise.race([done.promise, request.settled])
    this.#waiting.delete(waiter)
    if (this.#waiting.size === 0) this.#editor.setStatus('')
  }

  /** Call when a request might be free to go on. */
  review(): void {
    for (const waiter of this.#waiting) if (waiter.mayGoOn()) waiter.leave()
  }
}
