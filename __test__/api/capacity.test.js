// R keeps a sequence such as `1:2e9` as its two ends, and one string can fill a vector, so most of these values are small.
import { constants } from 'node:buffer'
import { mkdirSync, symlinkSync } from 'node:fs'

import { connect } from 'arf'
import test from 'ava'

import { serialize } from '../../dist/data/serialize.js'
import { Unserializer } from '../../dist/data/unserialize.js'
import { toWireObject } from '../../dist/data/wire.js'
import { assertFitsReply } from '../../dist/data/wire-size.js'
import { startUnrestricted } from '../helpers/headless.js'
import { root, Scratch } from '../helpers/scratch.js'
import { forBothWays, placedIn, startOwn } from '../helpers/sessions.js'

const vector = (type, values) => ({ type, values, attributes: new Map() })

forBothWays('a value that is too large is refused before R expands it, and the session lives on', async (t, r) => {
  await r.eval('kept <- 1; huge <- 1:1e13; nested <- list(1, list(a = huge)); texts <- as.character(1:2e8)')
  const attempts = ['huge', 'nested', 'texts'].map((name) => () => r.get(name))
  for (const attempt of [...attempts, () => r.call('seq_len', [1e13])]) {
    const { message, data } = await t.throwsAsync(attempt, { name: 'ArfError', code: 'OUTPUT_TOO_LARGE' })
    t.true(data.size > data.limit && message.includes(String(data.limit)), message)
  }
  t.is(await r.get('kept', { unbox: true }), 1)
})

test('a logical vector past the limit for arrays names that limit', async (t) => {
  const { r } = await startOwn(t)
  await t.throwsAsync(r.call('logical', [1.3e8]), { code: 'OUTPUT_TOO_LARGE', message: /array is 100000000$/ })
})

test('a string or an attribute that is too long is refused from its length alone', (t) => {
  for (const [object, length, message] of [
    [vector('character', ['']), 6e8, new RegExp(`string is ${constants.MAX_STRING_LENGTH}$`)],
    [vector('character', []), 1.3e8, /array is 100000000$/],
    [vector('list', []), 1.3e8, /array is 100000000$/],
  ]) {
    const bytes = Buffer.concat(serialize(object))
    bytes.writeInt32LE(length, bytes.length - 4)
    const unserializer = new Unserializer()
    unserializer.push(bytes)
    t.throws(() => unserializer.end(), { code: 'OUTPUT_TOO_LARGE', message })
  }
})

test("a value that would overflow Node's heap is refused, and Node lives on", async (t) => {
  const scratch = new Scratch(t)
  mkdirSync(scratch.path('work/node_modules'))
  symlinkSync(root, scratch.path('work/node_modules/arf'))
  const script = `
    import { startSession } from 'arf'
    const r = await startSession(${JSON.stringify(placedIn(scratch))})
    for (const code of ['rep(list(1), 1e6)', 'rep(strrep("x", 1e6), 400)', 'logical(4e7)', 'c(NA, numeric(1.5e7))']) {
      await r.eval('x <- ' + code)
      await r.get('x').catch((error) => console.log(error.code, /max-old-space-size/.test(error.message)))
    }
    console.log(await r.call('sum', [1, 2], { unbox: true }))
    await r.close()`
  const flags = ['--max-old-space-size=128', '--max-semi-space-size=1']
  const result = await scratch.run(process.execPath, [...flags, scratch.write('work/main.mjs', script)])
  t.like(result, { code: 0, stdout: `${'OUTPUT_TOO_LARGE true\n'.repeat(4)}3\n`, stderr: '' })
})

test('a value that no request can hold is refused before it is encoded', async (t) => {
  const r = await connect({ socket: (await startUnrestricted(t)).socket })
  t.teardown(() => r.close())
  const expected = { code: 'INVALID_REQUEST', message: /too large.*268435456/ }
  await t.throwsAsync(r.set('x', new Uint8Array(5e8)), expected)
  await t.throwsAsync(r.call('list', [{ a: new Float64Array(6e7) }]), expected)
  t.is(await r.call('sum', [1, 2], { unbox: true }), 3)
})

test("a reply's size is that of its JSON, escapes included", (t) => {
  const texts = vector('character', ['\u0001'.repeat(1e5), 'é語"\\\n😀', null])
  const item = {
    ...vector('list', [texts, null, vector('double', new Float64Array(4))]),
    attributes: new Map([['a', texts]]),
  }
  const copies = (count) =>
    vector(
      'list',
      Array.from({ length: count }, () => item),
    )
  const itemBytes = Buffer.byteLength(JSON.stringify(toWireObject(item)))

  t.notThrows(() => assertFitsReply(copies(400)))
  const { data } = t.throws(() => assertFitsReply(copies(500)), { code: 'OUTPUT_TOO_LARGE', message: /as JSON/ })
  // A comma is counted after the last item of each array too.
  t.true(data.size / 500 - itemBytes >= 0 && data.size / 500 - itemBytes < 10)
})
