// The policy reads code with tree-sitter, and R runs what its own parser reads. These tests look for any gap.
import fc from 'fast-check'

import { SilentPolicy } from '../../dist/policy/policy.js'
import { normalizeCode } from '../../dist/workspace/code.js'
import { startUnrestricted } from '../helpers/headless.js'
import { test } from '../helpers/test.js'

const ALLOWED = ['f', 'p::g', '+', '-', '$', '[', '%ok%']
const policy = new SilentPolicy(ALLOWED)

const blanks = [
  ' ',
  '\t',
  '\n',
  '\r',
  '\r\n',
  '\f',
  '\v',
  '\0',
  '\u00a0',
  '\u2003',
  '\u2028',
  '\u3000',
  '\u0085',
  '\uFEFF',
  '\u200b',
]
const quotes = [
  '"',
  "'",
  '`',
  '\\',
  '\\"',
  '\\`',
  'r"(',
  ')"',
  "R'[",
  "]'",
  'r"--{',
  '}--"',
  '}-"',
  '#',
  '#\r',
  '%',
  '\\\n',
]
const words = [
  'f',
  'x',
  'r',
  'p::g',
  'p',
  'evil',
  'evil()',
  '`evil`',
  '`f`',
  '"evil"',
  '1',
  '1e',
  '0x',
  '1L',
  '.',
  '...',
  '_',
  'é',
  'NULL',
  'function',
  'if',
]
const marks = [
  '(',
  ')',
  '()',
  '[',
  ']',
  '[[',
  ']]',
  ',',
  ';',
  '+',
  '-',
  '$',
  '@',
  '::',
  ':',
  '<-',
  '<',
  '->',
  '>',
  '=',
  '|>',
  '%ok%',
  '%evil%',
  '{',
  '}',
  '?',
  '~',
]
const token = fc.constantFrom(...blanks, ...quotes, ...words, ...marks)
const soup = (maxLength) => fc.array(token, { maxLength }).map((tokens) => tokens.join(''))

const { expression } = fc.letrec((tie) => {
  const inner = tie('expression')
  const join = (...parts) =>
    fc
      .tuple(...parts.map((part) => (typeof part === 'string' ? fc.constant(part) : part)))
      .map((texts) => texts.join(''))
  const wrappers = [
    ['"', '"'],
    ["'", "'"],
    ['`', '`'],
    ['r"(', ')"'],
    ['r"--{', '}--"'],
    ['x #', '\n'],
  ]
  return {
    expression: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom('x', '1', '"s"'),
      ...wrappers.map(([open, close]) => join(open, soup(4), close)),
      join(fc.constantFrom('f(', 'p::g(', 'f(n = ', '('), inner, ')'),
      join(inner, fc.constantFrom(' + ', '-', ' %ok% ', '\n', ';'), inner),
      join(inner, '[', inner, ']'),
      join(inner, '$x'),
    ),
  }
})

/** Acceptable code with a few tokens dropped into it, which is where two parsers are likeliest to differ. */
const damaged = fc
  .tuple(expression, fc.array(fc.tuple(fc.nat(), token), { maxLength: 3 }))
  .map(([code, edits]) =>
    edits.reduce(
      (text, [at, added]) => text.slice(0, at % (text.length + 1)) + added + text.slice(at % (text.length + 1)),
      code,
    ),
  )

// Prints a line for each sample: the functions that R would call, in hex. Code that R rejects calls none.
const LIST_CALLS = `
callees <- function(e) {
  if (!is.call(e)) return(NULL)
  head <- e[[1]]
  name <- if (is.name(head)) as.character(head) else paste(deparse(head), collapse = "")
  c(name, unlist(lapply(Filter(is.call, as.list(e)[-1]), callees)))
}
for (hex in readLines("samples")) {
  bytes <- as.raw(strtoi(regmatches(hex, gregexpr("..", hex))[[1]], 16))
  parsed <- tryCatch(suppressWarnings(parse(text = rawToChar(bytes), keep.source = FALSE)), error = function(e) NULL)
  cat(vapply(unlist(lapply(parsed, callees)), function(name) paste(charToRaw(name), collapse = ""), ""), "\\n")
}`

for (const [name, arbitrary] of Object.entries({ 'token soup': soup(7), 'damaged code': damaged })) {
  test(`R sees no unlisted call and no assignment in accepted ${name}`, async (t) => {
    const accepted = []
    for (const code of new Set(fc.sample(arbitrary, { seed: 20261231, numRuns: 40_000 }).map(normalizeCode))) {
      if (!policy.check(code)) accepted.push(code)
    }
    const r = await startUnrestricted(t)
    r.scratch.write('work/samples', accepted.map((code) => `${Buffer.from(code).toString('hex')}\n`).join(''))
    const { stdout, error } = await r.evaluate(LIST_CALLS)
    const calls = stdout
      .split('\n')
      .slice(0, -1)
      .map((line) =>
        line
          .split(' ')
          .filter(Boolean)
          .map((hex) => Buffer.from(hex, 'hex').toString()),
      )

    t.deepEqual([error, calls.length], [null, accepted.length])
    t.true(calls.filter((names) => names.length > 0).length > 10, 'the samples reach real calls')
    const isAllowed = (callee) => callee === '(' || ALLOWED.includes(callee)
    t.deepEqual(
      accepted.filter((_, index) => !calls[index].every(isAllowed)),
      [],
    )
  })
}
