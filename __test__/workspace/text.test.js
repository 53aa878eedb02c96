import fc from 'fast-check'

import { REDRAW, TextCleaner } from '../../dist/workspace/output/text.js'
import { cutAt } from '../helpers/chunks.js'
import { test } from '../helpers/test.js'

test('text comes out the same however its bytes were cut', (t) => {
  const escapes = [
    '\x1b[0m',
    '\x1b[38;5;208m',
    '\x1b[?25l',
    '\x1b]8;;https://example.org\x07',
    '\x1b]8;;\x1b\\',
    '\x1b(B',
  ]
  const pieces = fc.array(fc.constantFrom(...escapes, 'plain', 'é', '語', '😀', '\r', '\n', '[1m'))
  fc.assert(
    fc.property(pieces, fc.array(fc.nat()), (parts, cuts) => {
      const cleaner = new TextCleaner()
      const text =
        cutAt(Buffer.from(parts.join('')), cuts)
          .map((chunk) => cleaner.write(chunk))
          .join('') + cleaner.end()
      t.is(text, parts.filter((part) => !escapes.includes(part)).join(''))
    }),
    { seed: 1, numRuns: 500 },
  )
})

test('the escapes that redraw a line are kept on request, and are never cut', (t) => {
  const redraws = ['\x1b[K', '\x1b[2K', '\x1b[1G', '\x1b[12D', '\x1b[C']
  const others = ['\x1b[0m', '\x1b[?25l', '\x1b[2A']
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...redraws, ...others, 'é', '\r')), fc.array(fc.nat()), (parts, cuts) => {
      const cleaner = new TextCleaner()
      const pieces = cutAt(Buffer.from(parts.join('')), cuts).map((chunk) => cleaner.write(chunk, [REDRAW]))
      t.is(pieces.join(''), parts.filter((part) => !others.includes(part)).join(''))
      for (const piece of pieces)
        t.regex(
          redraws.reduce((text, redraw) => text.replaceAll(redraw, ''), piece),
          /^[é\r]*$/,
        )
    }),
    { seed: 1, numRuns: 300 },
  )
})

test('an escape that never ends loses no text', (t) => {
  const cleaner = new TextCleaner()
  t.is(cleaner.write(Buffer.from('a\x1b]title')) + cleaner.end(), 'a]title')
})
