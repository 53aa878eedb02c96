import { readFileSync } from 'node:fs'

import { DataFrame } from 'arf'

import { startUnrestricted } from '../helpers/headless.js'
import { rpcWithBytes } from '../helpers/rpc.js'
import { root } from '../helpers/scratch.js'
import { startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

const plain = (r, code) => r.value(code, { as: 'plain' })

async function python(scratch, ...args) {
  const { code, stdout, stderr } = await scratch.run(`${root}target/python/bin/python`, [
    `${root}__test__/fixtures/arrow-nested.py`,
    ...args,
  ])
  if (code !== 0) throw new Error(stderr)
  return stdout
}

async function readElsewhere(r, scratch, code) {
  return JSON.parse(await python(scratch, 'read', scratch.write('out', await r.value(code, { as: 'arrow' }))))
}

/** R's arrow package gives tibbles, its own classes of lists, and integers for small int64s. */
const BARE = `bare <- function(x) {
  if (is.data.frame(x)) list(rows = nrow(x), columns = lapply(x, bare))
  else if (inherits(x, "POSIXlt")) as.POSIXct(x)
  else if (is.list(x)) lapply(unclass(x), bare)
  else if (inherits(x, "vctrs_unspecified")) rep(NA, length(x))
  else if (is.integer(x) && !is.object(x)) as.double(x)
  else if (is.factor(x)) list(labels = as.character(x), ordered = is.ordered(x))
  else x
}
differing <- function(ours, theirs) I(names(theirs)[!mapply(identical, lapply(ours, bare)[names(theirs)], lapply(theirs, bare))])`

test("what pyarrow, Polars and DuckDB write has the values that R's arrow package reads", async (t) => {
  const { r, scratch } = await startOwn(t)
  await python(scratch, 'write', scratch.cwd)
  const bytesOf = (name) => readFileSync(scratch.path(`work/${name}`))
  await r.eval(BARE)
  for (const name of 'pyarrow-feather pyarrow-zstd pyarrow-slice pyarrow-empty polars-file polars-lz4 polars-zstd polars-oldest duckdb'.split(
    ' ',
  )) {
    await r.set('d', DataFrame.fromArrow(bytesOf(name)))
    // That package reads neither the views nor the dictionaries that Polars writes.
    const reference = name.startsWith('polars') ? 'polars-reference' : name
    await r.eval(
      `theirs <- arrow::${/slice|empty|duckdb/.test(name) ? 'read_ipc_stream' : 'read_feather'}("${reference}")`,
    )
    // That package turns a dictionary of numbers into a factor.
    await r.eval('if (!is.null(theirs[["coded"]])) theirs$coded <- as.integer(as.character(theirs$coded))')
    t.deepEqual(await plain(r, 'differing(d, theirs)'), [], name)
  }
  t.deepEqual(DataFrame.fromArrow(bytesOf('duckdb-own')).toJSON(), [
    { wait: 129_600, age: { months: 1, days: 2, seconds: 3 }, either: ['a'] },
  ])

  for (const [name, message] of [
    ['vast', /unpack to \d+ bytes or more, and the limit is 2147483648/],
    ['vast-column', /unpack to/],
    ['vast-nulls', /has 1073741824 items/],
    ['vast-dictionary', /has 1073741824 items/],
  ])
    t.throws(() => DataFrame.fromArrow(bytesOf(name)), { instanceOf: RangeError, message })
  t.deepEqual(DataFrame.fromArrow(bytesOf('vast-column'), { columns: ['n'] }).rows.at(-1), { n: 2111 })

  const server = await startUnrestricted(t)
  const set = (name, options) =>
    rpcWithBytes(server.socket, 'set', { name: 'd', bytes: 'arrow', ...options }, bytesOf(name))
  t.like(await set('vast'), { error: { code: -32602 } })
  await set('packed-small')
  t.is(await server.value('nrow(d)'), '[1] 2097152')
  await set('pyarrow-zstd', { columns: ['lookup', 'levels'] })
  t.is(await server.value('paste(c(names(d), d$lookup[[1]]$key), collapse = " ")'), '[1] "lookup levels a b"')
})

test('a damaged file is refused, or read as some table', async (t) => {
  const { r } = await startOwn(t)
  await r.eval(
    `d <- tibble::tibble(l = list(1:30, NULL), s = data.frame(f = factor(c("a", "b")), t = strrep("é", 1:2)), b = list(raw(40), NULL))`,
  )
  for (const compression of ['uncompressed', 'lz4', 'zstd']) {
    const whole = await r.value(
      `file <- tempfile(); arrow::write_feather(d, file, compression = "${compression}"); readBin(file, "raw", 1e5)`,
    )
    let refusals = 0
    for (let at = 0; at < whole.length; at++) {
      try {
        DataFrame.fromArrow(whole.with(at, whole[at] ^ 0x41))
      } catch (error) {
        if (!/Arrow|^The column/.test(error.message)) throw error
        refusals++
      }
    }
    t.true(refusals > 100)
  }
})

test("what R's arrow package writes keeps its labels, units and lists", async (t) => {
  const { r, scratch } = await startOwn(t)
  await r.eval(`${BARE}
    d <- tibble::tibble(answer = haven::labelled(c(1, NA), c("sí \\"yes\\"" = 1, no = 2), label = "Q\\n1"), code = haven::labelled(c("a", "b"), c(A = "a")),
      speed = units::set_units(c(1.5, NA), "m/s"), local = as.POSIXlt(.POSIXct(1:2, "UTC")), blob = blob::blob(as.raw(1), NULL),
      tables = list(iris[1:2, ], NULL), inner = data.frame(x = 1:2))
    arrow::write_feather(d, "d")`)
  await r.set('ours', DataFrame.fromArrow(readFileSync(scratch.path('work/d'))))
  t.deepEqual(await plain(r, 'differing(ours, arrow::read_feather("d"))'), [])

  await r.set('bytes', await r.get('d', { as: 'arrow' }))
  t.deepEqual(await plain(r, 'differing(arrow::read_ipc_stream(bytes), d)'), [])
  await r.set('back', DataFrame.fromArrow(await r.get('bytes')))
  t.deepEqual(await plain(r, 'differing(back, d)'), [])
  t.deepEqual(await readElsewhere(r, scratch, 'd[c("answer", "speed")]'), {
    answer: [
      'double',
      [1, null],
      { label: 'Q\n1', labels: '[{"value":1,"label":"sí \\"yes\\""},{"value":2,"label":"no"}]' },
    ],
    speed: ['double', [1.5, null], { units: 'm/s' }],
  })
})

test("pyarrow, Polars and DuckDB read R's lists and nested tables", async (t) => {
  const { r, scratch } = await startOwn(t)
  const table = `tibble::tibble(numbers = list(1:2, NULL, 0.5), texts = list(c("é", NA), list(), NA), deep = list(list(1L, NULL), list(), NULL),
    levels = list(factor("b"), factor(c("a", "b")), NULL), days = list(.Date(0), NA, NULL), bytes = blob::blob(as.raw(255), NULL, raw()),
    inner = data.frame(x = 1:3), tables = list(data.frame(a = 1L), NULL, data.frame(b = "x", a = 2L)), none = list(NULL, NULL, list()),
    records = list(list(a = 1, b = 1:2), NULL, list(a = NULL, c = "x")), named = list(c(p = 1), NULL, c(q = 2, r = 3)),
    ids = list(bit64::as.integer64(1), NA, NULL))`
  t.deepEqual(await readElsewhere(r, scratch, table), {
    numbers: ['list<item: double>', [[1, 2], null, [0.5]]],
    texts: ['list<item: string>', [['é', null], [], [null]]],
    deep: ['list<item: list<item: int32>>', [[[1], null], [], null]],
    levels: ['list<item: dictionary<values=string, indices=int32, ordered=0>>', [['b'], ['a', 'b'], null]],
    days: ['list<item: date32[day]>', [['1970-01-01'], [null], null]],
    bytes: ['binary', ['ff', null, '']],
    inner: ['struct<x: int32>', [{ x: 1 }, { x: 2 }, { x: 3 }]],
    tables: ['list<item: struct<a: int32, b: string>>', [[{ a: 1, b: null }], null, [{ a: 2, b: 'x' }]]],
    none: ['list<item: null>', [null, null, []]],
    records: [
      'struct<a: double, b: list<item: int32>, c: string>',
      [{ a: 1, b: [1, 2], c: null }, null, { a: null, b: null, c: 'x' }],
    ],
    named: ['map<string, double>', [{ p: 1 }, null, { q: 2, r: 3 }]],
    ids: ['list<item: int64>', [[1], [null], null]],
  })
})

test("sf's geometry travels as GeoArrow's WKB, with its coordinate system", async (t) => {
  const { r, scratch } = await startOwn(t)
  await r.eval(`Sys.setenv(PROJ_DATA = file.path(R.home(), "../../share/proj"))
    nc <- sf::st_read(system.file("shape/nc.shp", package = "sf"), quiet = TRUE)["NAME"]
    nc$geometry[2] <- sf::st_multipolygon()`)
  const table = DataFrame.fromArrow(await r.get('nc', { as: 'arrow' }))
  await r.set('d', table)
  await r.eval('d$geometry <- sf::st_as_sfc(d$geometry, crs = attr(d$geometry, "crs")); d <- sf::st_as_sf(d)')
  t.deepEqual(
    await plain(
      r,
      'c(identical(sf::st_as_binary(d$geometry), sf::st_as_binary(nc$geometry)), sf::st_crs(d) == sf::st_crs(nc))',
    ),
    [true, true],
  )

  const { geometry } = await readElsewhere(
    r,
    scratch,
    'sf::st_sf(geometry = sf::st_sfc(sf::st_point(1:2 + 0), crs = 4326))',
  )
  t.like(geometry, [
    'binary',
    ['0101000000000000000000f03f0000000000000040'],
    { 'ARROW:extension:name': 'geoarrow.wkb' },
  ])
  t.regex(JSON.parse(geometry[2]['ARROW:extension:metadata']).crs, /^GEOGCRS\["WGS 84"/)
})

test('a data.table that went through get and set can be changed by reference', async (t) => {
  const { r } = await startOwn(t)
  await r.eval('library(data.table); d <- data.table(x = 1:2); add <- function(table) table[, y := x * 2L]')
  await r.set('e', await r.get('d'))
  await r.set('held', { table: await r.get('d') })
  t.like(await r.eval('add(e); add(held$table)'), { warnings: [] })
  t.deepEqual(await plain(r, 'c(e$y, held$table$y)'), [2, 4, 2, 4])
})

test('labels that Arrow has no place for are refused', async (t) => {
  const { r } = await startOwn(t)
  await r.eval(`library(haven)
    mixed <- tibble::tibble(x = list(labelled(1, c(yes = 1)), labelled(1, c(no = 1))))
    tagged <- tibble::tibble(x = labelled(c(1, NA, tagged_na("a")), c(refused = tagged_na("a"))))`)
  await t.throwsAsync(r.get('mixed', { as: 'arrow' }), { message: /different labels/ })
  await t.throwsAsync(r.get('tagged', { as: 'arrow' }), { message: /tagged missing values/ })
  t.is(DataFrame.fromArrow(await r.value('zap_missing(tagged)', { as: 'arrow' })).rows.length, 3)
})

test('a data.table keeps its key only if its rows are still in that order', async (t) => {
  const { r } = await startOwn(t)
  await r.eval('library(data.table); a <- data.table(k = 1:5, v = 1:5, key = "k")')
  const a = await r.get('a')
  await r.set('same', a)
  a.columns.k[0] = 9
  await r.set('edited', a)
  t.deepEqual(await r.value('c(key(same), edited[k == 9]$v, edited[k == 2]$v)', { as: 'plain' }), ['k', '1', '2'])
})
