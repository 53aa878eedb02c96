// R keeps a sequence such as `1:2e9` as its two ends, and one string can fill a vector, so most of these values are small.
import { constants } from 'node:buffer'
import { mkdirSync, symlinkSync } from 'node:fs'

import { connect } from 'arf'

import { serialize } from '../../dist/data/serialize.js'
import { Unserializer } from '../../dist/data/unserialize.js'
import { fromWireObject } from '../../dist/data/wire.js'
import { WireWriter } from '../../dist/data/wire-writer.js'
import { startUnrestricted } from '../helpers/headless.js'
import { root, Scratch } from '../helpers/scratch.js'
import { forBothWays, placedIn, startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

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

test('a value of a million parts goes through a server with a small heap', async (t) => {
  const server = await startUnrestricted(t, [], { env: { NODE_OPTIONS: '--max-old-space-size=96' } })
  await server.evaluate('x <- as.list(1:1e6)')
  const { values } = (await server.result('get', { name: 'x' })).object
  t.deepEqual([values.length, values.at(-1)], [1e6, { type: 'integer', base64: 'QEIPAA==' }])
  await server.result('set', { name: 'y', value: { type: 'list', values: values.slice(0, 1e5) } })
  t.is(await server.value('identical(x[1:1e5], y)'), '[1] TRUE')
  t.is((await server.result('get', { name: 'x', as: 'plain' })).object.at(-1), 1e6)
  // A list with a class is converted whole.
  t.like((await server.rpc('value', { code: 'I(x)', as: 'plain' })).error, { code: -32012 })
  t.is(await server.value('1'), '[1] 1')
})

test('the server and the API give the same plain value for a large list', async (t) => {
  const server = await startUnrestricted(t)
  const r = await connect({ socket: server.socket })
  await r.eval(`many <- lapply(1:600, function(i) list(i = i, f = factor("a"), none = NULL))
    x <- list(a = many, a = cars, list(structure(many, class = "k"), setNames(many, c(NA, "", 3:600))), e = cars[0, ])`)
  t.deepEqual((await server.result('get', { name: 'x', as: 'plain' })).object, await r.get('x', { as: 'plain' }))
})

test("the socket's JSON for a value is the same however its bytes were cut", (t) => {
  const texts = vector('character', ['\u0001'.repeat(1e5), 'é語"\\\n😀'.repeat(1e4), null, ''])
  const numbers = vector('double', new Float64Array(1e4).fill(0.1))
  const object = { ...vector('list', [texts, null, numbers]), attributes: new Map([['a', texts]]) }
  const bytes = Buffer.concat(serialize(object))
  for (const size of [7, 65_536, bytes.length]) {
    let json = ''
    const writer = new WireWriter((text) => (json += text))
    for (let start = 0; start < bytes.length; start += size) writer.push(bytes.subarray(start, start + size))
    writer.end()
    t.deepEqual(fromWireObject(JSON.parse(json)), object)
  }
})
