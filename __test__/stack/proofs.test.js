import { readFileSync } from 'node:fs'

import { startMcp } from '../helpers/mcp.js'
import { assertReproduces, bodyOf } from '../helpers/proofs.js'
import { startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

test("a script follows data.table's changes in place, dplyr's masking and ggplot2's theme", async (t) => {
  const session = await startOwn(t, { sandbox: true })
  const { r } = session
  await r.eval(`
    library(dplyr)
    library(data.table)
    library(ggplot2)
    dt <- as.data.table(mtcars); alias <- dt; apart <- copy(dt)
    bump <- function(table) table[, hp := hp + 1]
    bump(alias); apart[, hp := 0]; dt[cyl == 4]
    setorder(dt, hp)
    mpg <- 0; least <- 20
    kept <- mtcars |> filter(mpg > least) |> summarise(n = n())
    theme_set(theme_minimal())
    ggsave("p.png", ggplot(kept, aes(n, n)) + geom_point(), width = 2, height = 2)`)
  const table = await r.script({ name: 'dt' })
  t.deepEqual(bodyOf(table), [
    'library(data.table)',
    'dt <- as.data.table(mtcars)',
    'alias <- dt',
    'bump <- function(table) table[, hp := hp + 1]',
    'bump(alias)',
    'setorder(dt, hp)',
  ])
  await assertReproduces(t, session, table, 'dt$hp')
  const masked = await r.script({ name: 'kept' })
  t.deepEqual(bodyOf(masked), [
    'library(dplyr)',
    'least <- 20',
    'kept <- mtcars |> filter(mpg > least) |> summarise(n = n())',
  ])
  t.regex(masked.text, /# Made with R [\d.]+, dplyr [\d.]+\n/)
  const plot = await r.script({ name: 'p.png' })
  t.regex(plot.text, /theme_set/)
  for (const script of [table, masked, plot]) t.like(script, { verdict: 'same', extent: 'needed' }, script.summary)
})

test("a plot's script has the theme that it is drawn with, even one that was set after it was made", async (t) => {
  const { r } = await startOwn(t, { sandbox: true })
  await r.eval('library(ggplot2); p <- ggplot(cars, aes(speed, dist)) + geom_point(); q <- 1')
  t.like(await r.script({ name: 'p' }), { verdict: 'same', statements: { kept: 2 } })
  await r.eval('theme_set(theme_dark())')
  const script = await r.script({ name: 'p' })
  t.is(script.verdict, 'same', script.summary)
  t.regex(script.text, /theme_dark/)
})

test('a report that R Markdown rendered is proven', async (t) => {
  const { r, scratch } = await startOwn(t, { sandbox: true })
  scratch.write('work/r.Rmd', '---\ntitle: t\n---\n```{r}\nplot(1)\n```\n')
  await r.eval('rmarkdown::render("r.Rmd", quiet = TRUE)')
  const script = await r.script({ name: 'r.html' })
  t.like(script, { verdict: 'same', inputs: ['r.Rmd'] }, script.summary)
})

test('an analysis of flights ends with a proven script, and a report that renders', async (t) => {
  const { run, call, scratch } = await startMcp(t)
  const steps = [
    'library(tidyverse)\nlibrary(arrow)',
    '# Store the flights\ndir.create("data")\nwrite_parquet(nycflights13::flights, "data/flights.parquet")',
    'open_dataset("data") |> count(origin) |> collect()',
    `con <- DBI::dbConnect(duckdb::duckdb())
DBI::dbExecute(con, "CREATE VIEW f AS SELECT * FROM 'data/flights.parquet'")
carriers <- DBI::dbGetQuery(con, "SELECT carrier, count(*) AS n FROM f GROUP BY 1 ORDER BY 1")`,
    'd <- read_parquet("data/flights.parquet") |> filter(!is.na(arr_delay)) |> slice_sample(n = 5000)\nglimpse(d)',
    'mixed <- lme4::lmer(arr_delay ~ dep_delay + (1 | carrier), d)\nsummary(mixed)',
    'forest <- ranger::ranger(arr_delay ~ dep_delay + distance, d, num.trees = 30)\nforest',
    `x <- as.matrix(d[c("dep_delay", "distance")])
boosted <- xgboost::xgb.train(list(nthread = 1), xgboost::xgb.DMatrix(x, label = d$arr_delay), nrounds = 10)`,
    'p <- ggplot(d, aes(dep_delay, arr_delay)) + geom_point()\np\nggsave("delays.png", p, width = 4, height = 3)',
    `rmse <- function(guess) sqrt(mean((guess - d$arr_delay)^2))
scores <- tibble(model = c("mixed", "forest", "boosted"),
  rmse = c(rmse(predict(mixed)), rmse(forest$predictions), rmse(predict(boosted, x))))`,
    'table <- gt::gt(scores) |> gt::fmt_number(rmse)',
  ]
  for (const [at, code] of steps.entries()) {
    const reply = await run(code)
    t.is(reply.status, 'done', reply.text)
    if (at !== 4) continue
    await run('d <- head(d); write_parquet(d, "data/flights.parquet")')
    await call('r_undo')
    t.is((await run('lm(arr_delay ~ nope, d)')).status, 'error')
  }
  const make = async (input) => {
    const began = performance.now()
    let reply = await call('r_script', input)
    while (reply.status === 'running') reply = await run('')
    t.like(reply, { verdict: 'same', extent: 'needed' }, reply.text)
    t.log(input, reply.statements, `${Math.round(performance.now() - began)} ms`)
    return reply
  }
  t.deepEqual((await make({ path: 'analysis.R' })).uncompared, ['con'])
  t.notRegex(readFileSync(scratch.path('work/analysis.R'), 'utf8'), /head\(d\)|nope|glimpse|summary|open_dataset/)
  t.notRegex((await make({ name: 'scores', path: 'reports/scores.qmd' })).text, /duckdb|ggsave|gt::/)
  // Conda's Quarto finds its parts by the variables that these scripts set.
  const activate = ['quarto', 'deno_dom'].map(
    (name) => `. ${process.env.ARF_TEST_STACK}/etc/conda/activate.d/${name}.sh`,
  )
  const { code, stderr } = await scratch.run('bash', ['-c', `${activate.join('; ')}; quarto render reports/scores.qmd`])
  t.is(code, 0, stderr)
  const [, rmse] = /"([\d.]+)"/.exec((await run('format(scores$rmse[2], digits = 3)')).text)
  t.regex(readFileSync(scratch.path('work/reports/scores.html'), 'utf8'), new RegExp(`forest +${rmse}`))
})
