// An analyst's day, and the next one.
import { readFileSync } from 'node:fs'

import { filesIn, placeStore } from '../helpers/keep.js'
import { runToEnd, startMcp } from '../helpers/mcp.js'
import { Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const DAY = [
  `library(dplyr); library(arrow); library(duckdb); library(lme4); library(ranger); library(xgboost); library(ggplot2)
   write_parquet(nycflights13::flights, "flights.parquet")`,
  `flights <- read_parquet("flights.parquet"); lazy <- open_dataset("flights.parquet"); tab <- arrow_table(cars)
   con <- dbConnect(duckdb(), "study.duckdb")
   invisible(dbExecute(con, "CREATE TABLE f AS SELECT carrier, dep_delay FROM 'flights.parquet'"))
   remote <- tbl(con, "f"); means <- collect(summarise(group_by(lazy, carrier), delay = mean(dep_delay, na.rm = TRUE)))`,
  `d <- head(na.omit(select(flights, arr_delay, dep_delay, distance, carrier)), 3000); m <- as.matrix(d[2:3])
   mixed <- lmer(arr_delay ~ dep_delay + (1 | carrier), d); forest <- ranger(arr_delay ~ ., d, num.trees = 20)
   dm <- xgb.DMatrix(m, label = d$arr_delay); boosted <- xgb.train(list(), dm, 5)`,
  `p <- ggplot(d, aes(dep_delay, arr_delay)) + geom_point(); g <- gt::gt(means); plotly::plot_ly(x = 1:3, type = "histogram")`,
]
const CHECK = `set.seed(1); cat(sum(flights$distance), n_distinct(flights$tailnum), max(means$delay), sum(predict(mixed, d)),
  sum(predict(forest, d)$predictions), sum(predict(boosted, m)), nrow(ggplot_build(p)$data[[1]]), nchar(gt::as_raw_html(g)) > 0)`

test('models and data come back after a kill, and each thing that does not is named', async (t) => {
  const scratch = new Scratch(t)
  const store = placeStore(scratch)
  const work = async ({ run }, code) => {
    const reply = await runToEnd(run, code)
    t.is(reply.status, 'done', reply.text)
    return reply
  }
  const today = await startMcp(t, [], scratch)
  let reply
  for (const code of DAY) reply = await work(today, code)
  const [, page] = /outlasts this session: (.*)\]/.exec(reply.text)
  await waitFor(() => filesIn(store, /workspace$/).some((path) => readFileSync(path).includes('plot_ly(x = 1:3')))
  // The copy that wrote the image has left the database as it was.
  t.is((await work(today, 'cat(dbExecute(con, "DELETE FROM f WHERE carrier = \'OO\'"))')).output, '32')
  const { output } = await work(today, CHECK)
  process.kill(today.transport.pid, 'SIGKILL')

  const tomorrow = await startMcp(t, [], scratch)
  const { lost, text } = await tomorrow.call('r_resume')
  t.log(text)
  t.deepEqual(
    lost.flatMap((thing) => /pointer or connection in `(.*)`/.exec(thing)?.[1] ?? []),
    ['con', 'dm', 'lazy', 'remote', 'tab'],
  )
  t.is((await work(tomorrow, CHECK)).output, output)
  const again = 'con <- dbConnect(duckdb(), "study.duckdb"); cat(dbGetQuery(con, "SELECT count(*) FROM f")[[1]])'
  t.regex((await work(tomorrow, again)).output, /336744$/)
  t.regex(readFileSync(page, 'utf8'), /plotly/)
})
