import assert from 'node:assert'
import { inspect } from 'node:util'

import { DataFrame, Dates, DateTimes, Factor, Matrix, RVector, typed } from 'arf'
import fc from 'fast-check'

import { forBothWays, startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

/** Gets a frame whose one column is this R code's value. */
async function frameOf(r, column, height = 2) {
  await r.eval(`d <- structure(list(x = ${column}), class = "data.frame", row.names = c(NA, -${height}L))`)
  return r.get('d')
}

const cellsOf = async (r, column) => (await frameOf(r, column)).rows.map(({ x }) => x)

forBothWays('a cell of a known class is its value', async (t, r) => {
  for (const [column, expected] of [
    ['I(c(1.5, NA))', [1.5, null]],
    ['noquote(c("a", NA))', ['a', null]],
    ['table(c("a", "b", "b"))', [1, 2]],
    ['I(factor(c("b", NA)))', ['b', null]],
    ['structure(2:1, levels = c(x = "a", y = "b"), class = "factor")', ['b', 'a']],
    ['structure(c(1L, NA), class = c("IDate", "Date"))', ['1970-01-02', null]],
    ['.Date(c(-0.5, 0.9999999999))', ['1969-12-31', '1970-01-01']],
    ['structure(c(45296L, NA), class = "ITime")', ['12:34:56', null]],
    ['structure(c(-90000.25, 10), units = "secs", class = c("hms", "difftime"))', ['-25:00:00.25', '00:00:10']],
    ['numeric_version(c("1.10.2", "?"), strict = FALSE)', ['1.10.2', null]],
    ['structure(list(as.raw(1), NULL), class = c("blob", "vctrs_list_of", "vctrs_vctr", "list"))', [Uint8Array.of(1), null]],
    ['list(a = "x", a = "y")', [['x'], ['y']]],
    ['data.frame(a = 1:2, a = c("x", "y"), check.names = FALSE)', [{ a: 1, 'a.1': 'x' }, { a: 2, 'a.1': 'y' }]],
    ['.Date(matrix(0:3, 2))', [['1970-01-01', '1970-01-03'], ['1970-01-02', '1970-01-04']]],
  ]) {
    t.deepEqual(await cellsOf(r, column), expected, column)
  } // prettier-ignore
})

forBothWays('a cell of any other class keeps its class', async (t, r) => {
  for (const [column, second] of [
    ['as.difftime(c(3, 4), units = "weeks")', 'as.difftime(4, units = "weeks")'],
    ['as.roman(c(3L, 4L))', 'as.roman(4L)'],
    ['structure(c(a = 150, b = 250), scale = 100, class = "cents")', 'structure(250, scale = 100, class = "cents")'],
    ['I(structure(c(TRUE, FALSE), class = "negated"))', 'I(structure(FALSE, class = "negated"))'],
    ['structure(as.raw(1:2), class = "flags")', 'structure(as.raw(2), class = "flags")'],
    ['structure(list(1, "b"), class = "shapes")', 'structure(list("b"), class = "shapes")'],
    ['structure(1:2, oclass = "factor", class = "zoo")', 'structure(2L, oclass = "factor", class = "zoo")'],
    ['structure(cbind(time = c(5, 6), status = 0:1), class = "Surv")', 'structure(cbind(time = 6, status = 1), class = "Surv")'],
    ['array(1:8, c(2, 2, 2))', 'array(c(2L, 4L, 6L, 8L), c(1, 2, 2))'],
    ['structure(list(n = 1:2, d = factor(3:4)), class = c("ratio", "vctrs_rcrd"))', 'structure(list(n = 2L, d = factor(4, 3:4)), class = c("ratio", "vctrs_rcrd"))'],
  ]) {
    const [, cell] = await cellsOf(r, column)
    t.true(cell instanceof RVector, column)
    await r.set('cell', cell)
    t.is((await r.eval(`identical(cell, ${second})`)).value, '[1] TRUE', column)
  } // prettier-ignore

  const [, time] = await cellsOf(r, 'as.POSIXlt(c("2026-01-01 00:00", "2026-12-31 12:30"), "Asia/Tokyo")')
  t.is(await r.call('format', [time, '%F %R %Z'], { unbox: true }), '2026-12-31 12:30 JST')
  t.is((await cellsOf(r, 'as.difftime(c(NA, 1), units = "days")'))[0], null)
})

forBothWays('what has no item for each row has no rows, and still has its columns', async (t, r) => {
  for (const [column, name] of [
    ['structure(3L, class = "packed")', 'packed'],
    ['structure(list(from = 1:2, to = 3:4), class = "span")', 'span'],
    ['structure(list(a = matrix(1:4, 2)), class = c("grid", "vctrs_rcrd"))', 'grid'],
  ]) {
    const d = await frameOf(r, column)
    t.throws(() => d.rows, { instanceOf: TypeError, message: new RegExp(`"x", of class ${name},`) })
    t.is(d.columns.x.classes[0], name)
  }
  await t.throwsAsync(cellsOf(r, 'structure(c("1", "2"), class = "Date")'), { message: /must hold numbers/ })
  await t.throwsAsync(frameOf(r, 'setClass("Nanos", contains = "numeric")(1:2)'), { code: 'NO_MAPPING', message: /S4/ })

  await r.eval('gaps <- .difftime(diag(2), "days"); counts <- table(1:2, 1:2); sized <- array(1:2, c(a = 1, b = 2))')
  const [gaps, counts, sized] = [await r.get('gaps'), await r.get('counts'), await r.get('sized')]
  t.throws(() => gaps.rows, { instanceOf: TypeError, message: /difftime/ })
  t.deepEqual([counts.rows[1], sized.dim, sized.rows], [[0, 1], [1, 2], [[1, 2]]]) // prettier-ignore
})

forBothWays('no column is lost for its name, and R gets the names back', async (t, r) => {
  await r.eval(`
    d <- cbind(data.frame(a = 1), data.frame(a = 2), 3, 4, 5, 6, 7, 8)
    names(d)[-(1:2)] <- c("", NA, "__proto__", "__proto__", "a b", "constructor")`)
  const d = await r.get('d')
  const keys = ['a', 'a.1', 'X', 'NA.', '__proto__', '__proto__.1', 'a b', 'constructor']
  t.deepEqual(d.rows.map(Object.entries), [keys.map((key, index) => [key, index + 1])])
  t.deepEqual(
    Object.entries(d.columns),
    keys.map((key, index) => [key, Float64Array.of(index + 1)]),
  )
  await r.set('copy', d)
  t.is((await r.eval('identical(copy, d)')).value, '[1] TRUE')

  await r.eval('nameless <- unname(data.frame(1, 2)); bare <- iris[1:2, 0]; twins <- list(a = 1, a = 2, 3)')
  t.deepEqual([(await r.get('nameless')).rows, (await r.get('bare')).rows], [[{ X: 1, 'X.1': 2 }], [{}, {}]])
  t.like(await r.get('twins', { unbox: true }), { names: ['a', 'a', ''], values: [[1], [2], [3]] })
})

test('names are made unique as make.names() does', async (t) => {
  const { r } = await startOwn(t)
  const name = fc.constantFrom('a', 'a.1', 'a.2', 'a.1.1', 'X', 'X.1', 'NA.', 'NA..1', '', null)
  const property = fc.asyncProperty(fc.array(name, { minLength: 1, maxLength: 12 }), async (given) => {
    const names = typed('character', given)
    const d = new DataFrame(
      given.map(() => [1]),
      { names },
    )
    t.deepEqual(Object.keys(d.columns), await r.call('make.names', [names], { named: { unique: true } }))
  })
  await fc.assert(property, { seed: 5, numRuns: 300 })
})

test('a constructor refuses what it would misread', (t) => {
  const frame = DataFrame.from({ a: [1] })
  for (const columns of [[{ a: 1 }, { a: 2 }], [[1], [2]], [], new Map([['a', [1]]]), frame, Promise.resolve(frame), 'ab', 1, null, undefined]) {
    t.throws(() => DataFrame.from(columns), { instanceOf: TypeError, message: /object of columns/ })
  } // prettier-ignore
  for (const a of [1, 'ab', null, undefined, { x: 1, y: 2 }, new Set([1]), new Map(), new Date()]) {
    t.throws(() => DataFrame.from({ a }), { instanceOf: TypeError, message: /column "a" must be an array/ })
  }
  for (const build of [
    () => Matrix.from(['ab', 'cd']),
    () => Matrix.from([{ a: 1 }]),
    () => Matrix.from([1, 2]),
    () => Factor.from('ab'),
    () => Factor.from(['a'], { levels: 'ab' }),
    () => Dates.from('2026-12-31'),
    () => DateTimes.from(new Date()),
    () => DateTimes.from([0]),
    () => typed('character', 'ab'),
  ]) {
    t.throws(build, { instanceOf: TypeError, message: /must be/ })
  }
  t.throws(() => Factor.from([undefined], { levels: ['a'] }), { instanceOf: RangeError, message: /not one of/ })
  t.throws(() => Factor.from(['a'], { levels: ['a', 'a'] }), { instanceOf: RangeError, message: /distinct/ })
  t.throws(() => DataFrame.from({ a: [1], b: [1, 2] }), { instanceOf: RangeError })
  t.deepEqual(DataFrame.from({ named: { x: ['a'], y: null } }).rows, [{ named: ['a'] }, { named: null }])
})

test('a view that is read in a loop reads each item once', (t) => {
  const size = 400
  for (const [build, read] of [
    [(values) => DataFrame.from({ a: values }), (d, index) => d.rows[index].a],
    [(values) => DataFrame.from({ a: new Factor(values, { class: ['factor'], levels: ['x'] }) }), (d, index) => d.rows.at(index).a],
    [(values) => DataFrame.from({ a: values }), (d, index) => d.rows.length && d.columns.a[index]],
    [(values) => new Factor(values, { levels: ['x'] }), (factor, index) => factor.labels[index]],
    [(values) => new Dates(values, {}), (dates, index) => dates.days[index]],
    [(values) => new DateTimes(values, {}), (times, index) => times.dates.slice(index, index + 1)[0]],
    [(values) => new Matrix(values, { dim: Int32Array.of(20, 20) }), (m, index) => m.rows[index % 20][Math.floor(index / 20)]],
  ]) {
    let reads = 0
    const values = Array.from({ length: size })
    for (const index of values.keys()) Object.defineProperty(values, index, { get: () => (reads++, 1) })
    const vector = build(values)
    reads = 0
    for (let index = 0; index < size; index++) t.truthy(read(vector, index))
    t.is(reads, size, String(read))
  } // prettier-ignore
})

test('a view shows what set would send, and is a copy', (t) => {
  const d = DataFrame.from({ n: Float64Array.of(2, 1), f: Factor.from(['a', 'b']) })
  const rows = d.rows
  rows[0].n = 7
  rows.sort((left, right) => left.n - right.n)
  t.deepEqual([rows.map(({ n }) => n), d.rows.map(({ n }) => n)], [[1, 7], [2, 1]]) // prettier-ignore

  d.columns.n[0] = 3
  d.columns.f.levels[0] = 'z'
  t.deepEqual([d.rows[0], d.columns.f.labels], [{ n: 3, f: 'z' }, ['z', 'b']])
  d.names[0] = 'renamed'
  t.deepEqual(d.rows[0], { renamed: 3, f: 'z' })
  d.values[1] = [true, false]
  t.deepEqual(d.rows[0], { renamed: 3, f: true })
  t.throws(() => (d.columns.added = [1, 2]), { instanceOf: TypeError })
})

test('a view behaves as an array does', (t) => {
  const labels = [null, 'c', 'a', 'b']
  const uses = [
    (array) => [array.length, array[1], array[4], array[-1], array['01'], array[1.5], 2 in array, 4 in array],
    (array) => [Array.isArray(array), Object.keys(array), { ...array }, Object.hasOwn(array, 3)],
    (array) => [[...array], ['x'].concat(array), array.toReversed(), array.filter(Boolean), [array].flat()],
    (array) => [inspect({ array }), JSON.stringify(array), String(array), structuredClone([...array])],
    (array) => assert.deepStrictEqual(array, [...array]),
    (array) => [array.push('d'), array.shift(), array.splice(1, 1)],
    (array) => void array.sort().reverse(),
    (array) => (array.length = 2),
    (array) => Reflect.deleteProperty(array, 0),
  ]
  const attempt = (use, array) => {
    try {
      return use(array)
    } catch (error) {
      return error.name
    }
  }
  const property = fc.property(fc.array(fc.constantFrom(...uses), { maxLength: 4 }), (steps) => {
    const [view, plain] = [Factor.from(labels).labels, [...labels]]
    for (const use of steps) t.deepEqual(attempt(use, view), attempt(use, plain), String(use))
    assert.deepStrictEqual(view, plain)
  })
  fc.assert(property, { seed: 5, numRuns: 200 })
  t.true(Object.isFrozen(Object.freeze(Factor.from(labels).labels)))
})

test("a named list column's keys are listed once, however often rows is read", (t) => {
  let listings = 0
  const column = new Proxy({ a: [1], b: [2] }, { ownKeys: (target) => (listings++, Reflect.ownKeys(target)) })
  const d = new DataFrame([column], { names: ['l'], class: ['data.frame'] })
  t.deepEqual([d.rows[0].l, d.rows[1].l, listings], [[1], [2], 1])
})
