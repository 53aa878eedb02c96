import { connect, createPool, DataFrame, ref, startSession } from 'arf'

import { startHeadless } from '../helpers/headless.js'
import { forBothWays, startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

const plain = (r, code) => r.value(code, { as: 'plain' })

forBothWays('rows go in, and a model comes out as JSON', async (t, r) => {
  const rows = [1, 2, 3, 4, 5].map((x) => ({ x, y: 2 * x + (x % 2), group: 'ab'[x % 2], day: `2025-01-0${x}` }))
  await r.set('d', DataFrame.fromRows([...rows, { x: 6, extra: true }], { types: { day: 'date', group: 'factor' } }))
  t.deepEqual((await r.get('d', { as: 'plain' })).slice(4), [
    { ...rows[4], extra: null },
    { x: 6, y: null, group: null, day: null, extra: true },
  ])
  await r.eval('fit <- lm(y ~ x, d)')
  const summary = await plain(r, 'summary(fit)')
  t.like(summary, { call: 'lm(formula = y ~ x, data = d)', terms: 'y ~ x', df: [2, 3, 2], fstatistic: { numdf: 1 } })
  t.deepEqual(
    [summary.coefficients[1]._row, summary.coefficients[1].Estimate.toFixed(6), typeof summary['r.squared']],
    ['x', '2.000000', 'number'],
  )
  const predicted = await r.call('predict', [ref('fit'), DataFrame.fromRows([{ x: 10 }])], { as: 'plain' })
  t.is(predicted[1].toFixed(6), '20.600000')
  t.is(await r.call('nrow', { x: ref('d') }, { unbox: true }), 6)
  await t.throwsAsync(r.call('identity', [ref('stop("code")')]), { code: 'R_ERROR', message: /not found/ })
})

test('plain values follow their class, and toJSON() agrees', async (t) => {
  const { r } = await startOwn(t)
  const mapped = {
    'c(1.5, 2)': [1.5, 2],
    'c(1.5, NA)': [1.5, null],
    'as.raw(1:2)': [1, 2],
    'c(a = 1L, a = 2L, 3L)': { a: 1, 'a.1': 2, X: 3 },
    'factor(c("x", NA))': ['x', null],
    'as.Date("2025-01-31")': '2025-01-31',
    'as.POSIXct("2025-01-31 12:00", "Etc/GMT-2")': '2025-01-31T10:00:00.000Z',
    'as.POSIXlt(c("2025-01-31 12:00:01.5", NA), "UTC")': ['2025-01-31T12:00:01.500', null],
    'as.difftime(c(1, NA), units = "mins")': [60, null],
    'I(1)': [1],
    'table(c("a", "b", "a"))': { a: 2, b: 1 },
    'matrix(1:4, 2)': [
      [1, 3],
      [2, 4],
    ],
    'matrix(1:4, 2, dimnames = list(c("r", "s"), c("a", "b")))': [
      { _row: 'r', a: 1, b: 3 },
      { _row: 's', a: 2, b: 4 },
    ],
    'array(1:4, c(1, 2, 2), list("k", NULL, NULL))': {
      k: [
        [1, 3],
        [2, 4],
      ],
    },
    'mtcars[1, 1:2]': [{ _row: 'Mazda RX4', mpg: 21, cyl: 6 }],
    'cars[0, ]': [],
    'structure(list(n = 1, `__proto__` = "p"), class = "mine")': JSON.parse('{"n":1,"__proto__":"p"}'),
    'within(data.frame(n = 1:2), { l <- list(1, 1:2); m <- diag(2) })': [
      { n: 1, m: [1, 0], l: [1] },
      { n: 2, m: [0, 1], l: [1, 2] },
    ],
    'numeric_version("1.2")': '1.2',
  }
  for (const [code, expected] of Object.entries(mapped)) {
    t.deepEqual(await plain(r, code), expected, code)
    t.is(JSON.stringify(await r.value(code)), JSON.stringify(expected), code)
  }
  await r.call('assign', ['big', [2n ** 62n, null]], { onWarning() {} })
  t.deepEqual(
    [await plain(r, 'big'), JSON.stringify(await r.get('big'))],
    [['4611686018427387904', null], '["4611686018427387904",null]'],
  )

  const unmapped = {
    'list(f = function(x) x, e = globalenv(), s = quote(a), z = 1i)': {
      f: 'function (x) \nx',
      e: '<environment>',
      s: 'a',
      z: '0+1i',
    },
    'alist(a = , b = f(1))': { a: '', b: 'f(1)' },
    'setClass("P", representation(at = "numeric"))(at = 2)': { at: 2 },
    'setNames(as.roman(4), "n")': { n: 'IV' },
    'rawToChar(as.raw(255))': '<ff>',
    'expression(a + 1, 2)': ['a + 1', 2],
    NULL: null,
  }
  for (const [code, expected] of Object.entries(unmapped)) t.deepEqual(await plain(r, code), expected, code)
  t.like(await plain(r, 't.test(1:9)'), { method: 'One Sample t-test', estimate: { 'mean of x': 5 } })
  for (const code of [
    'glm(am ~ wt, binomial, mtcars)',
    'summary(aov(mpg ~ wt, mtcars))',
    'sessionInfo()',
    'ecdf(1:3)',
    'as.dendrogram(hclust(dist(1:4)))',
    'Titanic',
  ])
    t.notThrows(JSON.stringify.bind(null, await plain(r, code)))
  t.deepEqual(await r.value('list(1, "a")', { as: 'plain', unbox: false }), [[1], ['a']])
})

test('fromRows names the row and column of a value that does not fit', (t) => {
  for (const [rows, types, message] of [
    [[{ n: 1 }, { n: '2' }], {}, /rows\[1], the column "n" must be a number, like its first, not "2"/],
    [[{ d: '2025-02-30' }], { d: 'date' }, /rows\[0], the column "d" must be a day/],
    [[{ t: '2025-01-01 10:00' }], { t: 'datetime' }, /with Z or an offset/],
    [[{ n: 1.5 }], { n: 'integer' }, /not 1.5/],
    [[{ s: 'a\0' }], {}, /string that R can hold/],
    [[{}, null], {}, /rows\[1] must be an object, not null/],
    [[], { n: 'number' }, /must be one of double/],
  ])
    t.throws(() => DataFrame.fromRows(rows, { types }), { instanceOf: TypeError, message })
  const frame = DataFrame.fromRows([{ id: '9007199254740993', at: '2025-01-01T02:00+02:00', tags: ['a'] }], {
    types: { id: 'integer64', at: 'datetime' },
  })
  t.deepEqual(frame.toJSON(), [{ id: '9007199254740993', at: '2025-01-01T00:00:00.000Z', tags: ['a'] }])
})

forBothWays('value() runs like eval, and leaves no variable', async (t, r) => {
  const printed = []
  t.is(await r.value('"first"; sys.nframe()', { unbox: true, onOutput: ({ text }) => printed.push(text) }), 0)
  t.deepEqual([printed.join(''), await r.value(''), await r.objects()], ['[1] "first"\n', null, []])
  await t.throwsAsync(r.value('1\nstop("no")'), { code: 'R_ERROR', message: 'no' })
  for (const [code, place] of [
    ['lm(mpg ~ wt, mtcars)', 'a call or formula, found at $call'],
    ['list(1, list(`a b` = sum))', 'a function, found at [[2]]$`a b`'],
    ['list(x = structure(1, f = quote(a)))', 'a symbol, found at attr($x, "f")'],
  ])
    await t.throwsAsync(r.value(code), { code: 'NO_MAPPING', message: `There is no mapping for ${place}` })
})

test('over the socket, value is under the policy of eval', async (t) => {
  const server = await startHeadless(t)
  const r = await connect({ socket: server.socket })
  await t.throwsAsync(r.value('nrow(cars)'), { code: 'R_EVAL_NOT_ALLOWED' })
  t.is(await r.value('nrow(cars)', { visible: true, unbox: true }), 50)
  t.deepEqual((await server.result('value', { code: 'cars', as: 'plain' })).object[0], { speed: 4, dist: 2 })
})

test('an unknown option is an error', async (t) => {
  const { r } = await startOwn(t)
  for (const attempt of [
    () => r.eval('1', { timout: 1 }),
    () => r.eval('1', { plot: { widht: 1 } }),
    () => r.get('pi', { as: 'json' }),
    () => r.set('x', 1, { as: 'plain' }),
    () => r.call('sum', [], { 'na.rm': true }),
    () => r.inspect('pi', { deep: true }),
    () => startSession({ sandboxed: true }),
    () => connect({ pdi: 1 }),
    async () => createPool({ sise: 2 }),
  ])
    await t.throwsAsync(attempt, { code: 'INVALID_PARAMS', message: /no option|must be "plain"/ })
})
