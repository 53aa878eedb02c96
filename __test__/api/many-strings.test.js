// Long character vectors are packed on the way to R, and their repeats are recognized on the way back.
import { forBothWays } from '../helpers/sessions.js'

const ODD = ['', null, 'NA', 'é', 'Ã©', '語', '😀', 'a😀b', '\uFEFFx', 'abcd', 'abcde', 'x'.repeat(56), 'x'.repeat(57)]

forBothWays('many strings keep their text, repeated or not', async (t, r) => {
  const repeated = Array.from({ length: 10_000 }, (_, at) => ODD[at % ODD.length])
  const distinct = Array.from({ length: 30_000 }, (_, at) => (at % 9000 === 8999 ? null : `id${at}`))
  const long = ['y'.repeat(300_000), '語'.repeat(300_000), 'z'.repeat(257), 'z'.repeat(257)]
  const all = [...repeated, ...long, ...distinct, ...repeated]
  await r.set('x', all)
  t.deepEqual(await r.get('x'), all)
  const bytes = all.map((text) => (text === null ? 2 : Buffer.byteLength(text)))
  t.deepEqual([...(await r.value('nchar(x, "bytes", keepNA = FALSE)'))], bytes)
  t.deepEqual(await r.value('Encoding(x[c(3, 4, 17)])'), ['unknown', 'UTF-8', 'UTF-8'])
})

forBothWays('the same bytes in two encodings stay two strings', async (t, r) => {
  const texts = await r.value('rep(c("\\u00e9", `Encoding<-`("\\xc3\\xa9", "latin1")), 1000)')
  t.deepEqual(texts, Array.from({ length: 1000 }, () => ['é', 'Ã©']).flat())
})

forBothWays('an invalid string among many is refused', async (t, r) => {
  const valid = Array.from({ length: 2000 }, () => 'a')
  await t.throwsAsync(r.set('x', [...valid, '\uD83D', '\uDE00']), { code: 'NO_MAPPING', message: /\[2000\]/ })
  await t.throwsAsync(r.value('c(rep("a", 2000), "\\xff")'), { code: 'NO_MAPPING' })
})

forBothWays('strings that fill many pipes arrive as they were when they were set', async (t, r) => {
  const make = () => Array.from({ length: 60_000 }, (_, at) => (at % 7 ? `${ODD[at % ODD.length]}${at}` : null))
  // Three bytes for each character is the most that a block can take.
  const wide = ['語'.repeat(256 * 1024), ...Array.from({ length: 5000 }, (_, at) => '語'.repeat(at % 300))]
  const given = { first: make(), numbers: new Float64Array(100_000).fill(1), wide, last: make() }
  const sent = r.set('x', given)
  given.last.fill('\0')
  await sent
  const { first, numbers, ...rest } = await r.get('x')
  t.deepEqual(first, make())
  t.deepEqual(numbers, given.numbers)
  t.deepEqual(rest, { wide, last: make() })
})
