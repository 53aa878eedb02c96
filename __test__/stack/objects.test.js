import { runToEnd, startMcp } from '../helpers/mcp.js'
import { test } from '../helpers/test.js'

/** Starts `arf mcp` and runs the setup. `shows` checks what `r_inspect` says of each variable. */
async function startWith(t, setup) {
  const mcp = await startMcp(t)
  const run = (code) => runToEnd(mcp.run, code)
  const made = await run(setup)
  t.is(made.status, 'done', made.text)
  const shows = async (patterns) => {
    for (const [name, pattern] of Object.entries(patterns)) {
      const { text } = await mcp.call('r_inspect', { name })
      t.regex(text, pattern)
      t.true(text.length < 2100, name)
    }
  }
  return { run, shows, made, call: mcp.call }
}

test("arrow's tables, datasets and queries are described without reading their data", async (t) => {
  // Both files are then damaged where the data are, and the Parquet file keeps its footer.
  const { run, shows, call } = await startWith(
    t,
    `library(arrow); library(dplyr); table <- arrow_table(iris); saved <- unserialize(serialize(table, NULL))
    wide <- arrow_table(as.data.frame(matrix(1, 1, 5000)))
    write_parquet(cars, "a.parquet"); write_csv_arrow(cars, "a.csv")
    parquet <- open_dataset("a.parquet"); csv <- open_dataset("a.csv", format = "csv")
    query <- parquet |> filter(speed > 5) |> summarise(far = max(dist))
    ends <- parquet |> arrange(dist) |> head(9) |> arrange(speed) |> tail(3)
    bytes <- readBin("a.parquet", "raw", 1e5); bytes[5:200] <- as.raw(255); writeBin(bytes, "a.parquet")
    cat("1,2,3,4\\n", file = "a.csv", append = TRUE)`,
  )
  await shows({
    table: /^table: Table 150 x 5\n[\d.]+ kB in memory\nSepal.Length <double>\n/,
    wide: /V40 <double>\n4960 more columns: V41, /,
    saved: /pointer is empty/,
    parquet: /\n50 rows, 2 columns, 1 parquet file, .*a\.parquet\nspeed <double>\ndist <double>$/s,
    csv: /\nRows not counted, 2 columns, 1 csv file, .*speed <int64>/s,
    query: /has not been run.*\nfar: double\n.*far: max\(dist.*Filter: \(speed > 5\)/s,
    ends: /Only the last 3 rows.*Only the first 9 rows/s,
  })
  t.regex((await call('r_objects')).text, /^saved: Table\ntable: Table 150 x 5 \(Sepal\.Length, .*Species\)$/m)
  for (const scan of ['collect(query)', 'nrow(csv)']) t.is((await run(scan)).status, 'error', scan)
})

test('databases and lazy tables are described without a scan, and an open result stays open', async (t) => {
  // Reading a row of either view is an error.
  const { run, shows } = await startWith(
    t,
    `library(DBI); library(dplyr); lite <- dbConnect(RSQLite::SQLite(), "a.db"); duck <- dbConnect(duckdb::duckdb())
    for (db in c(lite, duck)) dbWriteTable(db, "it's", cars)
    dbExecute(lite, "CREATE VIEW trap AS SELECT json('{' || speed) AS boom FROM \\"it's\\" ORDER BY 1")
    dbExecute(duck, "CREATE VIEW trap AS SELECT error('scanned ' || speed)::INT AS boom FROM \\"it's\\" ORDER BY 1")
    on_lite <- tbl(lite, "trap") |> filter(boom > 1); on_duck <- tbl(duck, "trap") |> group_by(boom)
    steps <- dtplyr::lazy_dt(cars) |> mutate(boom = stop("scanned"))
    closed <- dbConnect(RSQLite::SQLite()); orphan <- copy_to(closed, cars); dbDisconnect(closed)`,
  )
  await shows({
    lite: /Database: a\.db\nTables and views: 2\n`it's`: speed, dist\ntrap: boom$/,
    duck: /`it's`: speed <DOUBLE>, dist <DOUBLE>\ntrap: boom <INTEGER>$/,
    on_lite: /1 columns: boom\nQuery: SELECT .* FROM `trap` WHERE \(`boom` > 1/,
    on_duck: /Grouped by: boom\nQuery: SELECT \* FROM trap$/,
    steps: /3 columns: speed, dist, boom\nQuery: .*stop\("scanned"\)/,
    closed: /^closed: SQLiteConnection\nThe connection is closed\.$/,
    orphan: /connection is closed\.\n2 columns: speed, dist/,
  })
  for (const name of ['on_lite', 'on_duck', 'steps']) t.is((await run(`collect(${name})`)).status, 'error', name)

  await run(`result <- dbSendQuery(lite, "SELECT dist FROM \\"it's\\""); first <- dbFetch(result, 1)`)
  await shows({ lite: /not listed.*open result/ })
  t.is((await run('dbFetch(result, 1)$dist')).text, '[1] 10')
})

// This is how duckplyr makes its data frames.
test("nothing that looks at variables runs the query behind one of DuckDB's data frames", async (t) => {
  const { run, shows, made, call } = await startWith(
    t,
    `duck <- DBI::dbConnect(duckdb::duckdb())
    pending <- duckdb:::rel_to_altrep(duckdb:::rel_from_sql(duck, "SELECT i, 'a' AS s FROM range(7) t(i)"))
    held <- list(pending = pending)`,
  )
  t.regex(made.text, /pending: data\.frame]/)
  t.regex((await call('r_objects')).text, /pending: data\.frame \(i, s\)/)
  await shows({ pending: /not been run.*\n2 columns: i <numeric>, s <character>$/, held: /pending: data\.frame: i, s/ })
  t.is((await run('duckdb:::df_is_materialized(pending)')).text, '[1] FALSE')
  t.is((await run('sum(pending$i)')).text, '[1] 21')
  await shows({ pending: /data\.frame 7 x 2\ni <numeric> 0 to 6/ })
})

test('models, maps and R6 objects show what matters of them, and stay as they were', async (t) => {
  const { run, shows, call } = await startWith(
    t,
    `mixed <- lme4::lmer(Reaction ~ Days + (1 | Subject), lme4::sleepstudy); forest <- ranger::ranger(mpg ~ ., mtcars, num.threads = 1)
    boost <- xgboost::xgboost(mtcars[-1], mtcars$mpg, nrounds = 3, nthreads = 1)
    Sys.setenv(PROJ_DATA = file.path(R.home(), "../../share/proj"))
    map <- sf::st_read(system.file("shape/nc.shp", package = "sf"), quiet = TRUE); grid <- terra::rast(matrix(1:6, 2))
    Base <- R6::R6Class("Base", list(n = 1, add = function(by) 1), active = list(boom = function() stop()))
    counter <- R6::R6Class("Counter", inherit = Base)$new(); chart <- ggplot2::ggplot(cars); seed <- .Random.seed`,
  )
  await shows({
    mixed: /Formula: Reaction ~ Days \+ \(1 \| Subject\).*observations 180, .*AIC 1794.*Random effects.*251\.4/s,
    forest: /mpg ~ \..*Number of trees: +500.*R squared \(OOB\)/s,
    boost: /reg:squarederror.*iterations: 3/s,
    map: /^map: sf 100 x 15\nGeometry: MULTIPOLYGON; x -84\.3\d+ to .*\nCRS: NAD27 \(EPSG:4267\), in longitude/,
    grid: /2, 3, 1 +\(nrow, ncol, nlyr\)/,
    counter: /^counter: Counter\nInherits from: Base\nn: numeric 1: 1\nActive fields: boom\nMethods: add\(by\)$/,
    chart: /data: data\.frame 50 x 2/,
  })
  t.regex((await call('r_objects')).text, /^forest: ranger$/m)
  t.is((await run('identical(seed, .Random.seed) && is.null(dev.list())')).text, '[1] TRUE')
})

test('a gt table comes as text, beside its page', async (t) => {
  const { made, run } = await startWith(
    t,
    `library(gt); data.frame(group = "G", name = c("é|", "<b>"), low = 1:2, high = c(3000, 4)) |>
      gt(groupname_col = "group") |> tab_header("R & D") |> tab_spanner("Range", c(low, high)) |>
      fmt_currency(high) |> tab_footnote("A note", cells_body(high, 2), placement = "right")`,
  )
  t.deepEqual(made.text.split('\n').slice(0, 7), [
    'R & D',
    '| name | Range |  |',
    '|  | low | high |',
    'G',
    '| é\\| | 1 | $3,000.00 |',
    '| <b> | 2 | $4.00^1 |',
    '^1 A note',
  ])
  t.regex(made.text, /was saved as \S+\.html/)
  t.regex((await run('gt(data.frame(n = 1:100))')).text, /\| 49 \|\n\.\.\. 41 rows are left out\n\| 91 \|/)
})

test('help follows a package from load_all(), and leaks no warning', async (t) => {
  const { run, call } = await startWith(
    t,
    `dir.create("source/man", recursive = TRUE); dir.create("source/R"); cat("sd <- function() 1\\n", file = "source/R/a.R")
    writeLines(c("Package: mine", "Version: 1.0", "Title: Mine"), "source/DESCRIPTION"); pkgload::load_all("source", quiet = TRUE)
    document <- function(title) cat(r"(\\name{sd}\\alias{sd}\\title{)", title, r"(}\\description{\\Sexpr[stage=render]{ran <<- 1}})", "\\n", sep = "", file = "source/man/a.Rd")`,
  )
  const help = async (query) => (await call('r_help', { query })).text
  t.regex(await help('sd'), /^sd {stats}/)
  t.regex(await help('mine::sd'), /^No installed help/)
  t.is((await run('1')).text, '[1] 1')

  await run('document("Frobnicate")')
  t.regex(await help('sd'), /^\w+ {mine}\nFrobnicate\n.*Also under this name: stats::sd$/s)
  await run('document("Defrobnicate")')
  t.regex(await help('mine'), /^mine 1\.0: Mine\nsd: Defrobnicate$/)
  t.regex(await help('??defrobnicate'), /\nmine::sd: Defrobnicate$/)
  t.is((await run('exists("ran")')).text, '[1] FALSE')
})
