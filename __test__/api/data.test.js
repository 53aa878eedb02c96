import { DataFrame, Dates, DateTimes, Factor, Matrix, RVector, typed } from 'arf'
import fc from 'fast-check'

import { forBothWays, startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

const text = fc.string({ unit: 'binary' }).filter((value) => !value.includes('\0'))
const withValue = (item) => fc.tuple(item, fc.array(fc.option(item))).map(([first, rest]) => [first, ...rest])
const integer = fc.integer({ min: -(2 ** 31) + 1 })

const { value: anyValue } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constant(null),
    fc.float64Array(),
    fc.int32Array({ min: -(2 ** 31) + 1 }),
    fc.uint8Array(),
    withValue(text),
    withValue(fc.boolean()),
    withValue(fc.double()).map((items) => [...items, null]),
    fc.array(integer).map((items) => typed('integer', [...items, null])),
    fc.constantFrom(
      typed('character', []),
      typed('character', [null]),
      typed('logical', []),
      typed('double', [null]),
      typed('list', [null]),
      [null],
      [],
    ),
    fc.array(tie('value'), { maxLength: 3 }).map((items) => [['first'], ...items]),
    fc.dictionary(text.filter(Boolean), tie('value'), { maxKeys: 3, noNullPrototype: true }),
  ),
}))

/** R code for a random object, and for the cases that other bridges get wrong. */
const R_OBJECTS = `
set.seed(5)
atoms <- list(c(TRUE, FALSE, NA), c(1L, NA, -5L), c(0.1, NA, NaN, Inf, -Inf, -0), c("a", NA, "NA", "", "é語"), as.raw(0:255))
random <- function(depth = 0) {
  n <- sample(0:4, 1)
  x <- if (depth < 3 && runif(1) < 0.3) lapply(seq_len(n), function(i) if (runif(1) < 0.9) random(depth + 1)) else sample(sample(atoms, 1)[[1]], n, TRUE)
  if (runif(1) < 0.4) names(x) <- sample(c("a", "b", "2", "1", "", NA, "__proto__"), n, TRUE)
  if (runif(1) < 0.1) attr(x, "extra") <- random(depth + 1)
  x
}
objects <- c(replicate(300, random(), FALSE), list(
  iris, mtcars, iris[0, ], data.frame(), Titanic, AirPassengers, matrix(letters[1:6], 2, dimnames = list(NULL, c("x", "y", "z"))),
  factor(c("b", NA), c("b", "a"), ordered = TRUE), as.Date(c("2026-12-31", NA)), .POSIXct(1.123456789, "Asia/Tokyo"),
  as.difftime(3, units = "days"), iconv("é", "UTF-8", "latin1"), 1:1e5, t.test(1:10)
))`

forBothWays('what is set comes back as it was', async (t, r) => {
  const property = fc.asyncProperty(anyValue, async (value) => {
    await r.set('x', value)
    t.deepEqual(await r.get('x'), value)
  })
  await fc.assert(property, { seed: 5, numRuns: 300 })
})

forBothWays('what is got goes back identical', async (t, r) => {
  await r.eval(R_OBJECTS)
  await r.set('copies', await r.get('objects'))
  t.is((await r.eval('which(!mapply(identical, objects, copies))')).value, 'integer(0)')
})

forBothWays('each JavaScript value is the R object that the table says', async (t, r) => {
  const when = new Date('2026-12-31T12:00:00.250Z')
  for (const [value, expected] of [
    [1, '1'],
    ['a', '"a"'],
    [true, 'TRUE'],
    [null, 'NULL'],
    [[null], 'NA'],
    [[], 'list()'],
    [[1, null, NaN, Infinity], 'c(1, NA, NaN, Inf)'],
    [Int32Array.of(1), '1L'],
    [Buffer.from([255]), 'as.raw(255)'],
    [[1, 'a', null], 'list(1, "a", NULL)'],
    [typed('list', [1]), 'list(1)'],
    [{ a: [1, 2], b: { c: 'x' }, left: undefined }, 'list(a = c(1, 2), b = list(c = "x"))'],
    [when, 'as.POSIXct("2026-12-31 12:00:00.25", "UTC")'],
    [Dates.from(['2026-12-31', null]), 'as.Date(c("2026-12-31", NA))'],
    [Factor.from(['b', null, 'a']), 'factor(c("b", NA, "a"), c("b", "a"))'],
    [
      Matrix.from([
        [1, 2, 3],
        [4, 5, 6],
      ]),
      'rbind(c(1, 2, 3), c(4, 5, 6))',
    ],
    [DataFrame.from({ n: [1, 2], f: Factor.from(['x', 'x']) }), 'data.frame(n = c(1, 2), f = factor(c("x", "x")))'],
    [new RVector([1], { names: ['a'] }), 'c(a = 1)'],
  ]) {
    await r.set('x', value)
    t.is((await r.eval(`identical(x, ${expected})`)).value, '[1] TRUE', expected)
  }

  await r.eval(
    'd <- data.frame(f = factor("x"), day = as.Date("2026-12-31"), at = .POSIXct(1798718400.25), n = NA_integer_); m <- rbind(1:2, 3:4)',
  )
  const [d, m] = [await r.get('d'), await r.get('m')]
  t.deepEqual(
    [d.rows, m.rows, d.columns.at instanceof DateTimes],
    [
      [{ f: 'x', day: '2026-12-31', at: when, n: null }],
      [
        [1, 2],
        [3, 4],
      ],
      true,
    ],
  )
})

forBothWays('data and names are never code', async (t, r, { scratch }) => {
  const sly = '"); system("touch ran"); ("`'
  await r.set(sly, sly)
  t.deepEqual(
    [await r.get(sly), await r.call('identity', [sly]), await r.call('c', { [sly]: null })],
    [[sly], [sly], null],
  )
  await t.throwsAsync(r.get('file.create("ran")'), { code: 'R_ERROR', message: /not found/ })
  await t.throwsAsync(r.call('file.create("ran"); c'), { code: 'R_ERROR', message: /could not find function/ })
  t.false(scratch.has('work/ran'))
})

forBothWays('call takes positional and named arguments', async (t, r) => {
  t.deepEqual(await r.call('stats::median', [[1, null, 3]], { named: { 'na.rm': true } }), Float64Array.of(2))
  t.is(await r.call('paste', { a: 'x', sep: '-', b: 'y' }, { unbox: true }), 'x-y')
  t.deepEqual(await r.call('list', { n: 1, many: [1, 2], none: [null] }, { unbox: true }), {
    n: 1,
    many: Float64Array.of(1, 2),
    none: null,
  })
  await r.eval('f <- function(x) stop("no ", length(x)); 5')
  const { message, traceback } = await t.throwsAsync(r.call('f', [new Float64Array(1e5)]))
  t.true(message === 'no 100000' && traceback.length === 2 && traceback[0].length <= 300)
  t.is((await r.eval('.Last.value')).value, '[1] 5')
})

forBothWays('what has no mapping is an error that says where', async (t, r) => {
  await r.eval('fit <- lm(dist ~ speed, cars); z <- list(1, 1i); e <- new.env(); bytes <- "\\xff"')
  for (const [name, message] of Object.entries({
    mean: /a function$/,
    fit: /call or formula, found at \$call/,
    z: /complex.*\[\[2]]/,
    e: /environment/,
    bytes: /UTF-8/,
  })) {
    await t.throwsAsync(r.get(name), { code: 'NO_MAPPING', message })
  }
  const cycle = {}
  cycle.self = cycle
  for (const [value, message] of [
    [undefined, /undefined/],
    [{ a: [new Map()] }, /Map, found at \.a\[0\]/],
    [Symbol('x'), /symbol/],
    [cycle, /cycle/],
    ['a\0', /NUL/],
    [Int32Array.of(-(2 ** 31)), /NA/],
    [typed('integer', [1.5]), /not integer/],
    [[1, undefined], /undefined/],
    [new RVector([1], { dim: Int32Array.of(9, 9) }), /@dim/],
  ]) {
    await t.throwsAsync(r.set('x', value), { code: 'NO_MAPPING', message })
  }
  t.is((await r.eval('exists("x")')).value, '[1] FALSE')
})

/** Doubles from their bits: NAs and NaNs that are quiet, signalling, negative or tagged, and zeros. */
const ODD_DOUBLES = `
from_bits <- function(...) vapply(list(...), function(hex) {
  readBin(as.raw(strtoi(substring(hex, seq(1, 15, 2), seq(2, 16, 2)), 16)), "double", endian = "big")
}, 0)
nas <- from_bits("7ff00000000007a2", "7ff80000000007a2", "fff80000000007a2", "7ff80061000007a2")
others <- from_bits("7ff8000000000000", "fff8000000000000", "7ff0000000000001", "ffffffffffffffff", "8000000000000000", "0000000000000001")
x <- c(nas, others)`

const sameBytes = (left, right) =>
  `identical(serialize(${left}, NULL, version = 2), serialize(${right}, NULL, version = 2))`

forBothWays('doubles go back with the same bits', async (t, r) => {
  await r.eval(`${ODD_DOUBLES}
    d <- data.frame(x = x, day = .Date(x), at = .POSIXct(x, "UTC"), span = .difftime(x, "days"))
    objects <- list(x, nas, others, c(NA, NaN, -0), as.list(x), list(a = x), matrix(x, 2), setNames(x, 1:10), structure(1, a = x), d)`)
  await r.set('copies', await r.get('objects'))
  const differing = `which(!mapply(function(a, b) ${sameBytes('a', 'b')}, objects, copies))`
  t.is((await r.eval(differing)).value, 'integer(0)')

  await r.set('rebuilt', DataFrame.from((await r.get('d')).columns))
  t.is((await r.eval(sameBytes('rebuilt$x', 'x'))).value, '[1] TRUE')
})

forBothWays("a new null or NaN has the bits of R's own, and an edit changes only its item", async (t, r) => {
  await r.set('fresh', [null, NaN, -0])
  t.is((await r.eval(sameBytes('fresh', 'c(NA_real_, NaN, -0)'))).value, '[1] TRUE')

  await r.eval(ODD_DOUBLES)
  const x = Object.assign(await r.get('x'), { 1: 5, 2: NaN, 5: null, 8: null, 10: null })
  await r.set('edited', x)
  const expected = 'replace(x, c(2, 3, 6, 9, 11), c(5, NaN, NA, NA, NA))'
  t.is((await r.eval(sameBytes('edited', expected))).value, '[1] TRUE')
})

forBothWays('call refuses arguments that are neither an array nor named', async (t, r) => {
  for (const args of [DataFrame.from({ a: [1] }), new Map([['x', 1]]), new Date(), Float64Array.of(1), 'x', null]) {
    await t.throwsAsync(r.call('list', args), { code: 'INVALID_PARAMS', message: /^args/ })
  }
  for (const named of [[1], new Map([['x', 1]]), 'x']) {
    await t.throwsAsync(r.call('list', [], { named }), { code: 'INVALID_PARAMS', message: /^named/ })
  }
})

forBothWays('get and call run at top level, whatever the workspace masks', async (t, r) => {
  await r.eval('.External <- `{` <- function(...) stop("masked"); depth <- function() sys.nframe()')
  t.is(await r.call('depth', [], { unbox: true }), 1)
  t.like(await t.throwsAsync(r.get('absent')), { message: "object 'absent' not found", call: null })
  t.deepEqual((await t.throwsAsync(r.call('stop', ['no']))).traceback, ['stop("no")'])
})

forBothWays('warnings and messages reach the caller', async (t, r) => {
  const warnings = []
  const onWarning = async (message) => warnings.push(await message)
  t.is(await r.call('as.integer', ['3000000000'], { onWarning, unbox: true }), null)
  t.deepEqual(warnings.splice(0), ['NAs introduced by coercion to integer range'])

  await r.eval(`
    delayedAssign("lazy", { warning("forced"); 1 })
    makeActiveBinding("active", function(value) warning("assigned"), globalenv())
    f <- function() { message("hello"); warning("first"); warning("second"); stop("no") }`)
  await r.get('lazy', { onWarning })
  await r.set('active', 1, { onWarning })
  let stderr = ''
  const onOutput = ({ type, text }) => type === 'stderr' && (stderr += text)
  await t.throwsAsync(r.call('f', [], { onWarning, onOutput }), { code: 'R_ERROR' })
  await r.call('identity', [1], { onWarning })
  t.deepEqual(warnings, ['forced', 'assigned', 'first', 'second'])
  t.regex(stderr, /^hello\n/)

  const refuse = (message) => Promise.reject(new Error(message))
  await t.throwsAsync(r.call('as.integer', ['x'], { onWarning: refuse }), { message: 'NAs introduced by coercion' })
  await t.throwsAsync(r.get('lazy', { onWarning: true }), { code: 'INVALID_PARAMS', message: /onWarning/ })
})

for (const sandbox of [false, true]) {
  test(`long arrays arrive whole, with ${sandbox ? 'a' : 'no'} sandbox`, async (t) => {
    const { r } = await startOwn(t, { sandbox })
    for (const length of [2 ** 16 + 1, 2 ** 17, 3_000_001]) {
      const values = new Float64Array(length).map((_, index) => index + 1)
      await r.set('x', values)
      values.fill(0)
      t.true(await r.value(`identical(x, as.numeric(seq_len(${length})))`, { as: 'plain' }))
    }
  })
}
