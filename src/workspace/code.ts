/** Each comment, raw string and quoted text, and each carriage return that is in none of them. An open one runs to the end. */
const TOKEN =
  /#[^\r\n]*|(?<![\w.])[rR](["'])(-*)(?:\([^]*?(?:\)\2\1|$)|\[[^]*?(?:\]\2\1|$)|\{[^]*?(?:\}\2\1|$))|(["'`])[^]*?(?:(?<!\\)(?:\\\\)*\3|$)|%[^%\r\n]*%|\r/g

/** Code as R's parser should see it: a file's byte order mark and its style of line end are not part of it. */
export function normalizeCode(code: string): string {
  return normalizeLineEnds(code.replace(/^\uFEFF/, '').toWellFormed())
}

/** The same for a file in whatever encoding. Every other byte stays as it is. */
export function normalizeBytes(code: Uint8Array): Buffer {
  // Latin-1 has one character for each byte, so nothing is lost on the way there and back.
  const text = Buffer.from(code).toString('latin1')
  return Buffer.from(normalizeLineEnds(text.replace(/^\xEF\xBB\xBF/, '')), 'latin1')
}

function normalizeLineEnds(code: string): string {
  const text = code.replaceAll('\r\n', '\n')
  return hasBareLineEnds(text) ? text.replaceAll('\r', '\n') : text
}

/** A carriage return inside a string is data, as in a progress bar. Anywhere else it can only be a line end. */
function hasBareLineEnds(code: string): boolean {
  if (!code.includes('\r')) return false
  for (const [token] of code.matchAll(TOKEN)) if (token === '\r') return true
  return false
}
