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
    if (this.#length <= 2 * KEPT) {
      const whole = mask(this.#head + this.#tail)
      return this.isCut ? shorten(whole) : whole
    }
    // Masking can shrink a text. The ends then show less, or they would reach the cuts, where a secret may be half gone.
    const shownOf = (part: string) => Math.min(SHOWN, mask(part).length)
    const [head, tail] = [mask(this.#head), mask(this.#tail)]
    const tailStart = Math.max(0, tail.length - shownOf(this.#tail.slice(-SHOWN)))
    return joinEnds(head.slice(0, shownOf(this.#head.slice(0, SHOWN))), tail.slice(tailStart))
  }
}

/** Leaves out the middle of a long text. */
export function shorten(text: string): string {
  return text.length <= 2 * SHOWN ? text : joinEnds(text.slice(0, SHOWN), text.slice(-SHOWN))
}

function joinEnds(head: string, tail: string): string {
  return `${head}\n[...]\n${tail}`.toWellFormed()
}

/** V8 keeps the whole of a string alive for as long as any slice of it is. */
function detached(text: string): string {
  return text.length < SHOWN ? text : structuredClone(text)
}
