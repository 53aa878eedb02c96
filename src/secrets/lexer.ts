export type TokenKind = 'word' | 'quotedName' | 'string' | 'comment' | 'operator' | 'newline' | 'end'

const WORD = /[\w.\u0080-\uffff]+/y
const OPERATOR = /<<?-|->>?|[=!<>:]=|:::?|\|>|%[^%\n]{0,80}%|[^]/y
const RAW_OPENING = /[rR](["'])(-*)([([{])/y
const LINE = /[^\r\n]*/y
const CLOSERS: Record<string, string> = { '(': ')', '[': ']', '{': '}' }

/**
 * Splits any text into R's tokens, in linear time. A parser won't do for masking: code with a syntax error is recorded
 * too, and so is code that is far larger than tree-sitter is allowed to parse.
 */
export class Lexer {
  /** Where the current token's text starts and ends. That of a string or a comment is without its delimiters. */
  start = 0
  end = 0
  /** Whether backslashes in the current token are escapes. */
  hasEscapes = false
  hasUnclosedQuote = false
  readonly #code: string
  #next = 0

  constructor(code: string) {
    this.#code = code
  }

  get text(): string {
    return this.#code.slice(this.start, this.end)
  }

  advance(): TokenKind {
    const code = this.#code
    while (code[this.#next] === ' ' || code[this.#next] === '\t') this.#next++
    const start = this.#next
    const first = code[start]
    this.hasEscapes = false
    switch (first) {
      case undefined:
        return 'end'
      case '\n':
      case '\r':
        return this.#take('newline', start, start + 1)
      case '#':
        return this.#take('comment', start + 1, this.#endOf(LINE, start))
      case '"':
      case "'":
      case '`':
        return this.#takeQuoted(first, start + 1)
      case '(':
      case ')':
      case ',':
        return this.#take('operator', start, start + 1)
      case 'r':
      case 'R':
        if (this.#takeRaw(start)) return 'string'
    }
    const wordEnd = this.#endOf(WORD, start)
    if (wordEnd > 0) return this.#take('word', start, wordEnd)
    return this.#take('operator', start, this.#endOf(OPERATOR, start))
  }

  #takeQuoted(quote: string, start: number): TokenKind {
    const code = this.#code
    let end = start
    while (end < code.length && code[end] !== quote) end += code[end] === '\\' ? 2 : 1
    this.hasEscapes = true
    this.hasUnclosedQuote ||= end >= code.length
    return this.#take(quote === '`' ? 'quotedName' : 'string', start, Math.min(end, code.length), 1)
  }

  #takeRaw(start: number): boolean {
    const code = this.#code
    RAW_OPENING.lastIndex = start
    const [opening, quote, dashes = '', bracket = ''] = RAW_OPENING.exec(code) ?? []
    if (!opening) return false
    const closer = CLOSERS[bracket] ?? ''
    let end = code.indexOf(closer, start + opening.length)
    // This finds the bracket and then counts the dashes. Searching for the whole delimiter could take quadratic time.
    for (; end >= 0; end = code.indexOf(closer, end + 1)) {
      let after = end + 1
      while (code[after] === '-') after++
      if (after - end - 1 === dashes.length && code[after] === quote) break
    }
    this.hasUnclosedQuote ||= end < 0
    this.#take('string', start + opening.length, end < 0 ? code.length : end, dashes.length + 2)
    return true
  }

  /** Returns 0 if the pattern doesn't match at `start`. */
  #endOf(pattern: RegExp, start: number): number {
    pattern.lastIndex = start
    return pattern.test(this.#code) ? pattern.lastIndex : 0
  }

  #take(kind: TokenKind, start: number, end: number, closingLength = 0): TokenKind {
    this.start = start
    this.end = end
    this.#next = end + closingLength
    return kind
  }
}
