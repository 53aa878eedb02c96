import { limits } from '../../protocol/limits.js'
import { searchWithoutBlocking } from '../../secrets/background.js'
import { maskAndList, type Masked } from '../../secrets/mask.js'
import { shorten } from './excerpt.js'

/** The secrets of a long command are kept, to mask its output by, up to about this many characters in all. */
const KEPT_SECRETS = 2 * limits.transcriptExcerpt

/**
 * An entry's code. It is masked whole before it is cut, since a piece of code that starts inside a string reads as other
 * code. A short command is masked only if it is read, and a long one at once, so that its middle need not be kept.
 */
export class Command {
  readonly isCut: boolean
  /** While a long command is being masked, this is what `read` has to wait for. */
  masking: Promise<void> | undefined
  #code: string | Masked

  constructor(code: string) {
    this.isCut = code.length > 2 * limits.transcriptExcerpt
    this.#code = this.isCut ? '' : code
    if (!this.isCut) return
    this.masking = searchWithoutBlocking(code).then((whole) => {
      this.#code = keptOf(whole)
      this.masking = undefined
    })
  }

  read(): Masked {
    return typeof this.#code === 'string' ? (this.#code = maskAndList(this.#code)) : this.#code
  }
}

function keptOf({ masked, secrets }: Masked): Masked {
  let room = KEPT_SECRETS
  const shortestFirst = secrets.toSorted((one, other) => one.length - other.length)
  // V8 keeps the whole of a string alive for as long as any slice of it is.
  return structuredClone({
    masked: shorten(masked),
    secrets: shortestFirst.filter(({ length }) => (room -= length) >= 0),
  })
}
