import { limits } from '../../protocol/limits.js'

const SHOWN = limits.transcriptExcerpt
/** More is kept than is shown, so that a secret which lies across a cut is still whole when it is masked. */
const KEPT = 2 * SHOWN

/** The start and the end of a text that may grow without limit. */
export class Excerpt {
  #head = ''
  #tail = ''
  #length = 0

  get isCut(): boolean {
    return this.#length > 2 * SHOWN
  }

  add(text: string): this {
    this.#length += text.length
    const room = KEPT - this.#head.length
    this.#head += detached(text.slice(0, room))
    if (text.length > room) this.#tail = detached((this.#tail + text.slice(room).slice(-KEPT)).slice(-KEPT))
    return this
  }

  read(mask: (text: string) => string): string {
    const whole = this.#length > 2 * KEPT ? undefined : mask(this.#head + this.#tail)
    if (whole !== undefined && (!this.isCut || whole.length <= 2 * SHOWN)) return whole
    const [head, tail] = [whole ?? mask(this.#head), whole ?? mask(this.#tail)]
    return `${head.slice(0, SHOWN)}\n[...]\n${tail.slice(-SHOWN)}`.toWellFormed()
  }
}

/** V8 keeps the whole of a string alive for as long as any slice of it is. */
function detached(text: string): string {
  return text.length < SHOWN ? text : structuredClone(text)
}
