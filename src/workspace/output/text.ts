import { StringDecoder } from 'node:string_decoder'

/** A control sequence, an operating-system command such as a hyperlink, a charset choice, or a stray escape. */
const ESCAPE = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-Z])?/g
const UNFINISHED_ESCAPE = /\x1b(?:\[[0-?]*[ -/]*|\][^\x07\x1b\n]*\x1b?|[()])?$/
const LONGEST_ESCAPE = 4096
/** The escapes with which a line is redrawn: move right (C), left (D) or to a column (G), and erase (K). */
export const REDRAW = /\x1b\[(\d*)([CDGK])/

/** The escapes that set a colour or another style. */
export const STYLE = /\x1b\[[\d;:]*m/

/** Turns a stream of bytes into text without terminal escapes, wherever the stream was cut. */
export class TextCleaner {
  readonly #decoder = new StringDecoder('utf8')
  #unfinished = ''

  /** The escapes that match one of `spared` are left in. Each then comes whole, in one piece of text. */
  write(bytes: Buffer, spared: RegExp[] = []): string {
    const text = this.#unfinished + this.#decoder.write(bytes)
    if (!text.includes('\x1b')) return text
    this.#unfinished = UNFINISHED_ESCAPE.exec(text.slice(-LONGEST_ESCAPE))?.[0] ?? ''
    const finished = text.slice(0, text.length - this.#unfinished.length)
    return finished.replace(ESCAPE, (escape) => (spared.some((kind) => kind.test(escape)) ? escape : ''))
  }

  end(): string {
    const text = this.#unfinished + this.#decoder.end()
    this.#unfinished = ''
    return text && stripEscapes(text)
  }
}

export function stripEscapes(text: string): string {
  return text.replace(ESCAPE, '')
}
