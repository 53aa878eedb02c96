import { readFileSync } from 'node:fs'

import { DataFrame } from 'arf'

import { startUnrestricted } from '../helpers/headless.js'
import { rpcWithBytes } from '../helpers/rpc.js'
import { root } from '../helpers/scratch.js'
import { forBothWays, startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

const pyarrow = (scratch, ...args) =>
  scratch.run(`${root}target/python/bin/python`, [`${root}__test__/fixtures/arrow.py`, ...args])
const read = async (scratch, bytes) => JSON.parse((await pyarrow(scratch, 'read', scratch.write('out', bytes))).stdout)

forBothWays('pyarrow reads the tables that R gives', async (t, r, { scratch }) => {
  await r.set('big', [2n ** 53n + 1n, null, -1n])
  await r.eval(`d <- data.frame(double = c(1.5, NA, NaN), int = c(1L, NA, -1L), flag = c(TRUE, NA, FALSE),
    text = c("é😀", NA, iconv("ü", "UTF-8", "latin1")), level = ordered(c("hi", NA, "lo"), c("lo", "hi")), day = as.Date("1969-12-31") + c(0, NA, 1),
    time = as.POSIXct("2025-01-31 11:00", "Europe/Paris") + c(0.25, NA, 0), wait = as.difftime(c(1.5, NA, 0), units = "mins"), row.names = c("a", "b", "c"))
    d$big <- big`)
  t.deepEqual(await read(scratch, await r.get('d', { as: 'arrow' })), {
    _row: ['string', 'a', 'b', 'c'],
    double: ['double', '1.5', null, 'nan'],
    int: ['int32', '1', null, '-1'],
    flag: ['bool', 'True', null, 'False'],
    text: ['string', 'é😀', null, 'ü'],
    level: ['dictionary<values=string, indices=int32, ordered=1>', 'hi', null, 'lo'],
    day: ['date32[day]', '1969-12-31', null, '1970-01-01'],
    time: ['timestamp[us, tz=Europe/Paris]', '2025-01-31 11:00:00.250000+01:00', null, '2025-01-31 11:00:00+01:00'],
    wait: ['duration[us]', '0:01:30', null, '0:00:00'],
    big: ['int64', '9007199254740993', null, '-1'],
  })
  t.deepEqual((await read(scratch, await r.value('iris[0, ]', { as: 'arrow' }))).Species.length, 1)
  t.deepEqual((await read(scratch, await r.value('data.frame(f = factor(NA))', { as: 'arrow' }))).f[1], null)
  t.deepEqual(
    await read(scratch, await r.value('list2DF(list(a = I(c(NaN, NA)), b = noquote(1:2)))', { as: 'arrow' })),
    {
      a: ['double', 'nan', null],
      b: ['int32', '1', '2'],
    },
  )
  for (const [code, message] of [
    ['list2DF(list(n = structure(1, class = c("cents", "integer64"))))', /class cents/],
    ['1:3', /anything but a data frame/],
    ['list2DF(list(n = as.roman(4)))', /class roman/],
    ['data.frame(d = .Date(Inf))', /infinite/],
  ])
    await t.throwsAsync(r.value(code, { as: 'arrow' }), { code: 'NO_MAPPING', message })
})

forBothWays('R reads the tables that pyarrow gives', async (t, r, { scratch }) => {
  t.like(await pyarrow(scratch, 'write', scratch.folder), { code: 0 })
  for (const name of ['stream', 'file', 'compressed']) {
    await r.set('d', DataFrame.fromArrow(readFileSync(scratch.path(name))))
    const same = `unlist(Map(identical, d[-4], list(c(1.5, NA, NaN), c(-1L, NA, 2L), c(-2^31, NA, 0), c(TRUE, NA, FALSE), c("é😀", NA, ""),
      ordered(c("hi", NA, "lo"), c("lo", "hi", "unused")), as.Date(c("1969-12-31", NA, "2025-01-31")), d$time, d$offset,
      as.difftime(c(1.5, NA, -0.001), units = "secs"), c(1.25, NA, -3))))`
    t.deepEqual(await r.value(`names(which(!${same}))`, { as: 'plain' }), [])
    t.deepEqual(
      await r
        .value('c(format(d$time[1]), format(d$offset[1], "%H:%M"), round(1e6 * as.double(d$time[1]) %% 1))')
        .then((texts) => texts.map((text) => text.replace(/\.\d+$/, ''))),
      ['2025-01-31 11:00:00', '15:30', '250'],
    )
    t.deepEqual(await r.value('d', { as: 'plain' }).then((rows) => rows.map(({ big }) => big)), [
      '9007199254740993',
      null,
      '-1',
    ])
  }
  const whole = readFileSync(scratch.path('stream'))
  for (const bytes of [Buffer.from('a,b\n1,2\n'), whole.subarray(0, -100), Buffer.alloc(0)])
    t.throws(() => DataFrame.fromArrow(bytes), { instanceOf: TypeError, message: /Arrow/ })
})

test('over the socket Arrow travels as bytes, both ways', async (t) => {
  const server = await startUnrestricted(t)
  const post = (...request) => rpcWithBytes(server.socket, ...request)
  await server.evaluate('d <- data.frame(n = 1:1e5, s = paste(1:1e5))')
  const { result, bytes } = await post('get', { name: 'd', as: 'arrow' })
  t.is(result.bytes, bytes.length)
  t.like(await post('set', { name: 'again', bytes: 'arrow' }, bytes), { result: { error: null } })
  t.is(await server.value('identical(d, again)'), '[1] TRUE')
  t.like(await post('set', { name: 'x', bytes: 'arrow' }, Buffer.from('junk')), { error: { code: -32602 } })
  t.regex((await post('set', { name: 'x', bytes: 'serialized' }, Buffer.from('junk'))).result.error, /./)
  t.is(await server.value('1'), '[1] 1')
})

forBothWays("row names, NA levels and the order of rows don't get lost or change a result", async (t, r) => {
  await r.set('back', DataFrame.fromArrow(await r.get('mtcars', { as: 'arrow' })))
  t.true(await r.value('identical(back, mtcars)', { as: 'plain' }))
  t.deepEqual(await r.value('data.frame(v = 1:2, row.names = c(101L, 205L))', { as: 'plain' }), [
    { _row: '101', v: 1 },
    { _row: '205', v: 2 },
  ])
  t.deepEqual(await r.value('data.frame(v = 1:3)[1:2, , drop = FALSE]', { as: 'plain' }), [{ v: 1 }, { v: 2 }])
  const withNa = DataFrame.fromArrow(await r.value('data.frame(f = addNA(c("a", NA)))', { as: 'arrow' }))
  t.deepEqual(withNa.toJSON(), [{ f: 'a' }, { f: null }])
  const groups = DataFrame.fromRows([{ g: 'b' }, { g: 'C' }, { g: 'a' }], { types: { g: 'factor' } })
  t.deepEqual([...groups.columns.g.levels], ['a', 'b', 'C'])
  await t.throwsAsync(r.set('d', DataFrame.from({ big: [2n ** 64n] })), { message: /found at \.big$/ })
})

test('lists and nested tables come back from Arrow as they left, and a list with no one type is refused', async (t) => {
  const { r } = await startOwn(t)
  await r.eval(`d <- list2DF(list(numbers = list(1:2, NULL), texts = list(character(), c("é", NA)), bytes = list(raw(), as.raw(1)),
      deep = list(list(1.5, NULL), list()), tables = list(mtcars[1:2, 1:2], NULL), flowers = list(iris[1:2, ], iris[0, ]),
      times = list(.POSIXct(1, "Asia/Tokyo"), NULL), flags = list(NA, c(TRUE, FALSE))))
    d$inner <- data.frame(day = .Date(1:2 + 0))
    d$answer <- structure(c(1, NA), labels = c("sí\\n" = 1), class = c("haven_labelled", "vctrs_vctr", "double"))`)
  const bytes = await r.get('d', { as: 'arrow' })
  await r.set('back', DataFrame.fromArrow(bytes))
  t.deepEqual(await r.value('I(names(which(!mapply(identical, d, back))))', { as: 'plain' }), [])

  t.deepEqual(DataFrame.fromArrow(bytes, { columns: ['texts', 'numbers'] }).toJSON(), [
    { texts: [], numbers: [1, 2] },
    { texts: ['é', null], numbers: null },
  ])
  t.throws(() => DataFrame.fromArrow(bytes, { columns: ['text'] }), { message: /no column "text", only "numbers", / })
  t.throws(() => DataFrame.fromArrow(bytes, { columns: 'texts' }), { message: /columns must be an array/ })

  for (const [cells, message] of [
    ['1, "a"', /a list that mixes numeric and character in Arrow, found at \$l\[\[i\]\]$/],
    ['data.frame(a = 1), data.frame(a = "x")', /mixes numeric and character in Arrow, found at \$l\[\[i\]\]\$a$/],
    ['iris, 1', /mixes data.frame and numeric/],
    ['.Date(1), 1', /mixes Date and numeric/],
    ['lm(dist ~ speed, cars)', /a list of class lm/],
    ['sum', /a list of class function/],
    ['diag(2)', /a list of class matrix/],
    ['Reduce(function(inner, i) list(inner), 1:100, 1)', /nesting more than 60 deep/],
  ])
    await t.throwsAsync(r.value(`list2DF(list(l = list(${cells})))`, { as: 'arrow' }), { code: 'NO_MAPPING', message })
})
