import { LiteralFinder } from './code.js'
import { mentionsSecretTaker } from './functions.js'
import { Lexer } from './lexer.js'
import { findInText, findKeys, type Found, hasSignOfSecret } from './text.js'

/** A plain word is harmless in a string, a name, a URL and a shell command alike, so masked code still parses. */
export const MASK = 'REDACTED'

/** Replaces the secrets in R code, which need not be valid. It takes linear time. */
export function maskSecrets(code: string): string {
  return mask(code, (found) => findSecrets(code, found))
}

export interface Masked {
  masked: string
  /** The parts that were replaced, apart from the keys that can be told by their look alone. */
  secrets: string[]
}

export function maskAndList(code: string): Masked {
  const secrets = new Set<string>()
  const masked = mask(code, (found) =>
    findSecrets(code, (start, end) => {
      secrets.add(code.slice(start, end))
      found(start, end)
    }),
  )
  return { masked, secrets: [...secrets] }
}

function findSecrets(code: string, found: Found): void {
  if (!mayHoldSecret(code)) return
  const isValid = findInCode(code, found, true)
  // Invalid code may be a shell command, or have a stray quote that makes its strings look like code. So it is also
  // searched as plain text.
  if (!isValid) findInText(code, found)
}

/** The same for text that is known not to be R code, such as a shell command or output. */
export function maskSecretsInText(text: string): string {
  return mask(text, (found) => findInText(text, found))
}

/** A quick test that lets most code skip the lexer. */
function mayHoldSecret(text: string): boolean {
  return hasSignOfSecret(text) || mentionsSecretTaker(text)
}

/** Returns false if the code is certainly not valid R. */
function findInCode(code: string, found: Found, entersText: boolean): boolean {
  const lexer = new Lexer(code)
  const finder = new LiteralFinder(code, found)
  for (;;) {
    const kind = lexer.advance()
    finder.take(kind, lexer)
    if (kind === 'end') return !finder.hasSyntaxError && !lexer.hasUnclosedQuote
    if (entersText && (kind === 'string' || kind === 'comment')) findInStringOrComment(lexer, found)
  }
}

function findInStringOrComment({ text: written, start: offset, hasEscapes }: Lexer, found: Found): void {
  if (!mayHoldSecret(written)) return
  const text = hasEscapes ? withRealWhitespace(written) : written
  const foundInside: Found = (start, end) => {
    // Half of an escape must not stay behind: it could be the quote of `\"`, which would end the string.
    const splitsEscape = (position: number) => hasEscapes && isEscaped(written, position)
    found(offset + start - Number(splitsEscape(start)), offset + end - Number(splitsEscape(end)))
  }
  findInText(text, foundInside)
  // The text may be code in its turn: commented out, or on its way to `parse()` or `Rscript -e`.
  if (/["']/.test(text))
    findInCode(
      text.replace(/^#*'?/, (marks) => ' '.repeat(marks.length)),
      foundInside,
      false,
    )
}

/** Turns `\n`, `\r` and `\t` into whitespace of the same length, so that positions stay as they are. */
function withRealWhitespace(text: string): string {
  if (!text.includes('\\')) return text
  const units = Buffer.from(text, 'utf16le')
  for (let at = text.indexOf('\\'); at >= 0; at = text.indexOf('\\', at + 2)) {
    const letter = text[at + 1]
    if (letter !== 'n' && letter !== 'r' && letter !== 't') continue
    units[2 * at] = units[2 * at + 2] = (letter === 't' ? ' ' : '\n').charCodeAt(0)
  }
  return units.toString('utf16le')
}

function isEscaped(text: string, position: number): boolean {
  let start = position
  while (text[start - 1] === '\\') start--
  return (position - start) % 2 === 1
}

/**
 * Masks what `find` reports. The ranges come in no order and may overlap, so they are merged with a flag per character.
 */
function mask(text: string, find: (found: Found) => void): string {
  let flags: Uint8Array | undefined
  const found: Found = (start, end) => void (flags ??= new Uint8Array(text.length + 1)).fill(1, start, end)
  findKeys(text, found)
  find(found)
  if (!flags) return text

  const kept = []
  let end = 0
  for (let start = flags.indexOf(1); start >= 0; start = flags.indexOf(1, end)) {
    kept.push(text.slice(end, start))
    end = flags.indexOf(0, start)
  }
  return [...kept, text.slice(end)].join(MASK)
}
