// However a table reaches R, its numbers, labels and times must mean there what they meant to the program that made it.
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'

import { DataFrame, DateTimes, typed } from 'arf'

import { startUnrestricted } from '../helpers/headless.js'
import { rpc, rpcWithBytes } from '../helpers/rpc.js'
import { root, Scratch } from '../helpers/scratch.js'
import { forBothWays, startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

const EXACT = 2n ** 53n
const plain = (r, code) => r.value(code, { as: 'plain' })
const classes = (r) => plain(r, 'vapply(d, function(column) class(column)[1], "")')

async function python(t, scratch, ...args) {
  const script = `${root}__test__/fixtures/arrow-programs.py`
  const { code, stdout, stderr } = await scratch.run(`${root}target/python/bin/python`, [script, ...args])
  t.is(code, 0, stderr)
  return stdout
}

/** The bytes of each file that the fixture writes, by name. */
const files = {}
const arrow = (name, options) => DataFrame.fromArrow(files[name], options)

test.before('Polars, DuckDB and pyarrow write their tables', async (t) => {
  // A hook has no `t.teardown`.
  let remove
  const scratch = new Scratch({ teardown: (action) => (remove = action) })
  await python(t, scratch, 'write', scratch.cwd)
  for (const name of readdirSync(scratch.cwd)) files[name] = readFileSync(join(scratch.cwd, name))
  await remove()
})

forBothWays('R computes rightly with ordinary 64-bit integers, however the table is made', async (t, r) => {
  const x = [1n, 2n, 3n, 5n]
  const rows = x.map((item) => ({ x: item, unsigned: item }))
  for (const table of [
    arrow('polars-integers'),
    arrow('duckdb-integers'),
    DataFrame.fromRows(rows),
    DataFrame.fromRows(rows, { types: { x: 'double', unsigned: 'double' } }),
    DataFrame.fromRows([{ x: 1, unsigned: 1n }, ...rows.slice(1, 3), { x: 5n, unsigned: 5 }]),
    DataFrame.from({ x, unsigned: [1, 2n, 3, 5n] }),
    DataFrame.from({ x: BigInt64Array.from(x), unsigned: BigUint64Array.from(x) }),
  ]) {
    await r.set('d', table)
    t.true(await plain(r, 'identical(d, data.frame(x = c(1, 2, 3, 5), unsigned = c(1, 2, 3, 5)))'))
    t.deepEqual(await plain(r, 'round(c(mean(d$x), var(d$x), lm(unsigned ~ x, d)$coef[[2]]), 3)'), [2.75, 2.917, 1])
  }
})

test('a column is integer64 when a double would change one of its values', async (t) => {
  const { r } = await startOwn(t)
  const columns = {
    exact: [EXACT, null, -EXACT],
    large: [EXACT + 1n, null, 1n],
    absent: [null, null, null],
    unsigned: [2n ** 63n - 1n, null, 1n],
    decimal: [-EXACT - 1n, null, 1n],
  }
  const rows = [0, 1, 2].map((at) => Object.fromEntries(Object.keys(columns).map((name) => [name, columns[name][at]])))
  const expected = { ...columns, exact: [2 ** 53, null, -(2 ** 53)] }
  for (const table of [arrow('edges'), DataFrame.from(columns), DataFrame.fromRows(rows)]) {
    const back = await r.call('identity', [table])
    for (const name of Object.keys(columns)) t.deepEqual([...back.columns[name]], expected[name], name)
  }
  for (const table of [DataFrame.from({ id: [1, EXACT + 1n] }), DataFrame.fromRows([{ id: 1 }, { id: EXACT + 1n }])])
    t.deepEqual((await r.call('identity', [table])).columns.id, BigInt64Array.of(1n, EXACT + 1n))

  for (const [name, message] of [
    ['too-large', /"hash" has 18446744073709551615.*int64: "double"/],
    ['too-small', /"hash" has -9223372036854775808/],
  ])
    t.throws(() => arrow(name), { instanceOf: TypeError, message })
  t.throws(() => DataFrame.fromRows([{ n: 0.5 }, { n: EXACT + 1n }]), { message: /has a bigint past ±2\^53, not 0.5/ })
  t.throws(() => DataFrame.fromRows([{ n: EXACT + 1n }], { types: { n: 'double' } }), { message: /is past ±2\^53/ })
  await t.throwsAsync(r.set('d', DataFrame.from({ n: BigUint64Array.of(2n ** 63n) })), { code: 'NO_MAPPING' })
})

test("the bigints in rows' lists and objects follow the rule for columns", async (t) => {
  const { r } = await startOwn(t)
  const rows = [
    { counts: [1n, 2n, 3n, 5n], totals: { n: 7n }, ids: [1n], asked: typed('integer64', [1n]) },
    { counts: null, totals: { n: 8n }, ids: [EXACT + 1n], asked: typed('integer64', [2n]) },
  ]
  await r.set('d', DataFrame.fromRows(rows))
  t.deepEqual(await plain(r, 'c(mean(d$counts[[1]]), d$totals[[1]]$n * 0.5)'), [2.75, 3.5])
  t.deepEqual(await plain(r, 'c(class(d$ids[[1]]), class(d$asked[[1]]))'), ['integer64', 'integer64'])
  t.deepEqual(rows[0].counts, [1n, 2n, 3n, 5n])

  const cycle = [1n]
  cycle.push(cycle, cycle)
  await t.throwsAsync(r.set('d', DataFrame.fromRows([{ cycle }])), { code: 'NO_MAPPING' })
})

test('the caller can choose the type of a column of 64-bit integers', async (t) => {
  const { r } = await startOwn(t)
  for (const [table, expected] of [
    [arrow('polars-integers', { int64: 'integer64' }), { x: 'integer64', unsigned: 'integer64' }],
    [arrow('too-large', { int64: 'double' }), { hash: 'numeric' }],
    [DataFrame.from({ a: typed('integer64', [1n]), b: [1n] }), { a: 'integer64', b: 'numeric' }],
    [
      DataFrame.fromRows([{ a: 1n, b: 1n }], { types: { a: 'integer64', b: 'integer' } }),
      { a: 'integer64', b: 'integer' },
    ],
  ]) {
    await r.set('d', table)
    t.deepEqual(await classes(r), expected)
  }
  t.deepEqual(arrow('too-large', { int64: 'double' }).toJSON(), [{ hash: 1 }, { hash: 2 ** 64 }])
  t.throws(() => arrow('edges', { int64: 'number' }), { message: /one of auto, double, integer64, not number/ })
  t.throws(() => arrow('edges', { bigint: 'double' }), { message: /no option bigint/ })
})

forBothWays('a column that left R as integer64 comes back as one', async (t, r) => {
  await r.set('d', DataFrame.from({ full: typed('integer64', [1n, 2n]), gap: typed('integer64', [1n, null]) }))
  const [table, bytes] = [await r.get('d'), await r.get('d', { as: 'arrow' })]
  for (const copy of [table, DataFrame.from({ ...table.columns }), DataFrame.fromArrow(bytes)])
    t.deepEqual((await r.call('identity', [copy])).rows, [
      { full: 1n, gap: 1n },
      { full: 2n, gap: null },
    ])
  t.deepEqual(DataFrame.fromArrow(bytes, { int64: 'double' }).rows[0], { full: 1, gap: 1 })
})

test('the socket reads numbers by the same rules', async (t) => {
  const server = await startUnrestricted(t)
  const set = (file, int64) => rpcWithBytes(server.socket, 'set', { name: 'd', bytes: 'arrow', int64 }, files[file])
  // The long table is converted on a thread.
  for (const file of ['polars-integers', 'long']) {
    await set(file)
    t.is(await server.value('class(d$x)'), '[1] "numeric"')
    await set(file, 'integer64')
    t.is(await server.value('class(d$x)'), '[1] "integer64"')
    t.like(await set(file, 'number'), { error: { code: -32602 } })
  }
  t.regex((await set('too-large')).error.message, /"hash" has 18446744073709551615/)
  await rpc(server.socket, 'set', { name: 'x', value: { type: 'double', values: [1e20, 0.5, null] } })
  t.is(await server.value('identical(x, c(1e20, 0.5, NA))'), '[1] TRUE')
})

test('decimals and fractions of a second become the nearest double', (t) => {
  for (const [name, column] of Object.entries(arrow('decimals').columns))
    t.deepEqual([...column], [1.14, null, -2.47], name)
  const { ms, us, ns } = arrow('units').columns
  t.deepEqual([us.values, ns.values], [ms.values, ms.values])

  const times = ['2025-01-01T12:00:00.000250Z', '2025-01-01 14:00:00+02', '2025-01-01T06:30-0530']
  const { columns } = DataFrame.fromRows(
    times.map((at) => ({ at })),
    { types: { at: 'datetime' } },
  )
  t.deepEqual([...columns.at.values], [1735732800.00025, 1735732800, 1735732800])
})

test("Polars' Categorical and Enum columns are factors", (t) => {
  for (const name of ['file', 'batches', 'oldest', 'stream', 'sink']) {
    const { n, group, size } = arrow(`groups-${name}`).columns
    t.deepEqual(
      [[...n], group.labels, size.labels, [...size.levels]],
      [
        [0, 1, 2, 3, 4],
        ['b', null, 'a label of more than twelve bytes', 'b', 'c'],
        ['hi', 'lo', null, 'lo', 'hi'],
        ['lo', 'unused', 'hi'],
      ],
      name,
    )
  }
  t.deepEqual(arrow('groups-empty').toJSON(), [])
  t.throws(() => arrow('stray-index'), { instanceOf: TypeError, message: /"group" has an index past the end/ })
  t.throws(() => DataFrame.fromArrow(files['groups-file'].subarray(0, -3)), { message: /end of the file is missing/ })
})

test("other programs read R's time zones, and show the clock that R shows", async (t) => {
  const { r, scratch } = await startOwn(t)
  const zones = {
    'UTC+2': 'Etc/GMT+2',
    'GMT-02:00': 'Etc/GMT-2',
    EST5: 'Etc/GMT+5',
    '<+03>-3': 'Etc/GMT-3',
    'UTC-5:30': '+05:30',
    'UTC+9:30': '-09:30',
    'UTC+13': '-13:00',
    'UTC+0': 'UTC',
    utc: 'UTC',
    'Etc/GMT+2': 'Etc/GMT+2',
    'Asia/Kolkata': 'Asia/Kolkata',
    ':Europe/Paris': 'Europe/Paris',
    // R shows the clock of UTC for a zone that it doesn't know.
    PST: 'UTC',
    'Nowhere/Known': 'UTC',
  }
  await r.set('zones', Object.keys(zones))
  await r.eval(`times <- c(1735732800, 1751371200)
    d <- list2DF(sapply(zones, function(zone) .POSIXct(times, zone), simplify = FALSE))
    d$parts <- as.POSIXlt(d$\`UTC+2\`)`)
  const shown = await plain(r, 'lapply(d, format, "%F %H:%M")')
  t.deepEqual(shown['UTC+2'], ['2025-01-01 10:00', '2025-07-01 10:00'])
  await r.eval('d$rule <- .POSIXct(times, "CET-1CEST,M3.5.0,M10.5.0/3")')
  const bytes = await r.get('d', { as: 'arrow' })
  const expected = Object.entries({ ...zones, parts: 'Etc/GMT+2' }).map(([name, zone]) => [
    name,
    [zone, ...shown[name]],
  ])
  t.deepEqual(JSON.parse(await python(t, scratch, 'clocks', scratch.write('out', bytes))), {
    ...Object.fromEntries(expected),
    rule: ['UTC', ...shown.utc],
  })
  await r.set('back', DataFrame.fromArrow(bytes))
  t.like(await plain(r, 'lapply(back, format, "%F %H:%M")'), shown)
})

test('R shows the clock of an offset from UTC, however it is spelled', async (t) => {
  const { r } = await startOwn(t)
  const clocks = {
    '+02:00': '14:00',
    '-02:00': '10:00',
    '+0200': '14:00',
    '-03': '09:00',
    '+05:30': '17:30',
    '-0930': '02:30',
    '+15:00': '03:00',
    '+00:00': '12:00',
    Z: '12:00',
  }
  const noon = [new Date('2025-01-01T12:00Z')]
  const built = Object.fromEntries(Object.keys(clocks).map((zone) => [zone, DateTimes.from(noon, zone)]))
  for (const table of [arrow('offsets'), DataFrame.from(built)]) {
    await r.set('d', table)
    t.deepEqual(await plain(r, 'lapply(d, format, "%H:%M")'), clocks)
  }
})
