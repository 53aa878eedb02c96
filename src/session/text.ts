import { StringDecoder } from 'node:string_decoder'

/** A control sequence, an operating-system command such as a hyperlink, a charset choice, or a stray escape. */
const ESCAPE = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-Z])?/g
const UNFINISHED_ESCAPE = /\x1b(?:\[[0-?]*[ -/]*|\][^\x07\x1b\n]*\x1b?|[()])?$/
const LONGEST_ESCAPE = 4096

/** Turns a stream of bytes into text without terminal escapes, wherever the stream was cut. */
export class TextCleaner {
  readonly #decoder = new StringDecoder('utf8')
  #unfinished = ''
  #hasWritten = false

  write(bytes: Buffer): string {
    this.#hasWritten = true
    const text = this.#unfinished + this.#decoder.write(bytes)
    if (!text.includes('\x1b')) return text
    this.#unfinished = UNFINISHED_ESCAPE.exec(text.slice(-LONGEST_ESCAPE))?.[0] ?? ''
    return stripEscapes(text.slice(0, text.length - this.#unfinished.length))
  }

  end(): string {
    if (!this.#hasWritten) return ''
    this.#hasWritten = false
    const text = this.#unfinished + this.#decoder.end()
    this.#unfinished = ''
    return text && stripEscapes(text)
  }
}

export function stripEscapes(text: string): string {
  return text.replace(ESCAPE, '')
}
