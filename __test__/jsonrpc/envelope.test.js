import { failure, notification, parseJson, parseMessage, request, stringifyJson, success } from 'arf/jsonrpc'
import fc from 'fast-check'

import { test } from '../helpers/test.js'

test('each builder makes a message of its type, which survives the wire', (t) => {
  const id = fc.oneof(fc.string(), fc.integer(), fc.bigInt({ min: 2n ** 53n }), fc.bigInt({ max: -(2n ** 53n) }))
  const property = fc.property(id, fc.string(), (anId, text) => {
    const built = {
      request: request(anId, text, { text }),
      notification: notification(text, [1]),
      success: success(anId, undefined),
      failure: failure(anId, -1, text, [anId]),
    }
    for (const [type, message] of Object.entries(built))
      t.deepEqual(parseMessage(Buffer.from(stringifyJson(message))), { type, message })
  })
  fc.assert(property, { seed: 3 })
})

test('an invalid message comes with the reply that it deserves', (t) => {
  for (const [text, code, id] of [
    ['{', -32700, null],
    ['7', -32600, null],
    ['[]', -32600, null],
    ['{"jsonrpc":"1.0","id":1,"method":"m"}', -32600, 1],
    ['{"jsonrpc":"2.0","id":{},"method":"m"}', -32600, null],
    ['{"jsonrpc":"2.0","id":1,"method":7}', -32600, 1],
    ['{"jsonrpc":"2.0","id":1,"method":"m","params":"p"}', -32600, 1],
    ['{"jsonrpc":"2.0","id":1,"result":1,"error":{"code":1,"message":""}}', -32600, 1],
    ['{"jsonrpc":"2.0","result":1}', -32600, null],
    ['{"jsonrpc":"2.0","id":1,"error":{"code":1.5,"message":""}}', -32600, 1],
  ]) {
    t.like(parseMessage(text), { type: 'invalid', reply: { id, error: { code } } }, text)
  }
})

test('only integers that a number cannot hold become bigints', (t) => {
  const text = '[9007199254740991,9007199254740993,0.12345678901234567,1e300,"9007199254740993",{"a":1,"a":2}]'
  t.deepEqual(parseJson(text), [
    9007199254740991,
    9007199254740993n,
    0.12345678901234566,
    1e300,
    '9007199254740993',
    { a: 2 },
  ])
})

test('keys that mean something to JavaScript are plain data', (t) => {
  const text = '{"__proto__":{"method":"m"},"isLosslessNumber":true,"big":9007199254740993}'
  const value = parseJson(text)
  t.is(value.method, undefined)
  t.is(stringifyJson(value), text)
})
