// These hold with or without the bit64 package, so R builds each integer64 from its bytes.
import { DataFrame, Matrix, RVector, typed } from 'arf'
import fc from 'fast-check'

import { startUnrestricted } from '../helpers/headless.js'
import { rpc } from '../helpers/rpc.js'
import { forBothWays, startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

const LARGEST = 2n ** 63n - 1n

/** R code for these integers. */
function integer64(...items) {
  const bytes = new Uint8Array(BigInt64Array.from(items, (item) => item ?? -LARGEST - 1n).buffer)
  return `structure(readBin(as.raw(c(${bytes})), "double", ${items.length}), class = "integer64")`
}

/** `identical()` takes every negative integer64 for the same NaN, and NA for 0. */
async function assertSameBytes(t, r, left, right) {
  const code = `identical(serialize(${left}, NULL, version = 2), serialize(${right}, NULL, version = 2))`
  t.is((await r.eval(code)).value, '[1] TRUE', right)
}

forBothWays('an integer64 is bigints and null, both ways', async (t, r) => {
  // The third has the bits of a double's NA.
  const awkward = [3000000001n, -1n, 0x7ff00000000007a2n, 0n, LARGEST, -LARGEST]
  for (const [value, code] of [
    [BigInt64Array.from(awkward), integer64(...awkward)],
    [[...awkward, null], integer64(...awkward, null)],
    [typed('integer64', [null]), integer64(null)],
    [new BigInt64Array(), integer64()],
    [{ a: [[1n, null], ['b']] }, `list(a = list(${integer64(1n, null)}, "b"))`],
    [
      new RVector([-5n, null], { class: ['integer64'], names: ['a', 'b'] }),
      `setNames(${integer64(-5n, null)}, c("a", "b"))`,
    ],
  ]) {
    await r.eval(`x <- ${code}`)
    t.deepEqual(await r.get('x'), value)
    await r.set('y', value)
    await assertSameBytes(t, r, 'y', code)
  }
  for (const value of [-7n, [-7n], typed('integer64', [-7]), BigInt64Array.of(1n, -7n).subarray(1)]) {
    t.is(await r.call('identity', [value], { unbox: true }), -7n)
  }

  const items = fc.array(fc.option(fc.bigInt(-LARGEST, LARGEST)))
  const property = fc.asyncProperty(items, async (given) => {
    t.deepEqual([...(await r.call('identity', [typed('integer64', given)]))], given)
  })
  await fc.assert(property, { seed: 5, numRuns: 50 })
})

forBothWays('tables and matrices show bigints', async (t, r) => {
  await r.eval(`
    ids <- ${integer64(3000000001n, -1n, null, 0n)}
    d <- structure(list(id = ids, kept = I(ids)), class = "data.frame", row.names = c(NA, -4L))
    m <- ids; dim(m) <- c(2, 2)`)
  const [d, m] = [await r.get('d'), await r.get('m')]
  const ids = [3000000001n, -1n, null, 0n]
  const rows = [
    [3000000001n, null],
    [-1n, 0n],
  ]
  t.deepEqual(
    [d.rows, d.columns.id, d.columns.kept.values, m.rows],
    [ids.map((id) => ({ id, kept: id })), ids, ids, rows],
  )

  await r.set('copies', [d, m])
  await assertSameBytes(t, r, 'copies', 'list(d, m)')
  await r.set('built', DataFrame.from({ id: typed('integer64', ids) }))
  await assertSameBytes(t, r, 'built$id', 'ids')
  t.deepEqual((await r.call('identity', [Matrix.from(rows)])).rows, rows)
})

forBothWays('what an integer64 would change is refused', async (t, r) => {
  for (const [value, message] of [
    [LARGEST + 1n, /within/],
    [[-LARGEST - 1n], /within/],
    [BigInt64Array.of(-LARGEST - 1n), /NA/],
    [BigUint64Array.of(1n), /BigUint64Array/],
    [typed('integer64', [1.5]), /exact integer/],
    [typed('integer64', [2 ** 53]), /exact integer/],
    [typed('double', [1n]), /not double/],
    [new RVector([1], { class: ['integer64'] }), /use bigints/],
    [new RVector([1n], { class: ['Date'] }), /lacks integer64/],
  ]) {
    await t.throwsAsync(r.set('x', value), { code: 'NO_MAPPING', message })
  }
})

test('without bit64, sending a bigint warns that R would misread it', async (t) => {
  const { r } = await startOwn(t)
  await r.eval('assign(".lib.loc", character(), environment(.libPaths))')
  const warnings = []
  const onWarning = (message) => warnings.push(message)
  await r.set('plain', [1], { onWarning })
  await r.set('x', { a: [1n] }, { onWarning })
  t.deepEqual(await r.get('x', { onWarning }), { a: BigInt64Array.of(1n) })
  t.is(warnings.length, 1)
  t.regex(warnings[0], /bit64 package is not installed/)
})

test("the socket takes an integer64's values as the integers that they are", async (t) => {
  const { socket } = await startUnrestricted(t)
  const attributes = { class: { type: 'character', values: ['integer64'] } }
  await rpc(socket, 'set', { name: 'x', value: { type: 'double', values: [3000000001, -1, null], attributes } })
  const base64 = Buffer.from(BigInt64Array.of(3000000001n, -1n, -LARGEST - 1n).buffer).toString('base64')
  t.deepEqual((await rpc(socket, 'get', { name: 'x' })).result.object, { type: 'double', base64, attributes })
  const fraction = await rpc(socket, 'set', { name: 'x', value: { type: 'double', values: [1.5], attributes } })
  t.is(fraction.error.code, -32602)
})
