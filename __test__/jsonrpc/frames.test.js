import { encodeFrame, FrameDecoder, notification } from 'arf/jsonrpc'
import fc from 'fast-check'

import { cutAt } from '../helpers/chunks.js'
import { test } from '../helpers/test.js'

test('any chunking gives the same frames, up to the same oversized one', (t) => {
  const line = fc
    .tuple(fc.string({ unit: fc.constantFrom('a', '\r', '\xff', '\0') }), fc.constantFrom(1, 1, 5000))
    .map(([text, times]) => text.repeat(times))
  const property = fc.property(fc.array(line, { minLength: 1 }), fc.array(fc.nat()), (lines, cuts) => {
    const decoder = new FrameDecoder({ maxFrameBytes: 40_000 })
    const frames = []
    try {
      for (const chunk of cutAt(Buffer.from(lines.join('\n'), 'latin1'), cuts)) {
        for (const frame of decoder.push(chunk)) frames.push(frame)
        chunk.fill(0)
      }
      frames.push(decoder.end() ?? '')
    } catch (error) {
      frames.push(error.code)
    }
    const oversized = lines.findIndex((text) => text.length > 40_000)
    t.deepEqual(
      frames.map((frame) => frame.toString('latin1')),
      oversized === -1 ? lines : [...lines.slice(0, oversized), 'frame_too_large'],
    )
  })
  fc.assert(property, { seed: 2, numRuns: 300 })
})

test('an encoded message is one line', (t) => {
  t.is(encodeFrame(notification('a\nb')), '{"jsonrpc":"2.0","method":"a\\nb"}\n')
})
