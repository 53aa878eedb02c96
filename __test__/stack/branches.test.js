import { startMcp } from '../helpers/mcp.js'
import { test } from '../helpers/test.js'

test('three models are fitted in branches at once, and predict the same after a merge', async (t) => {
  const { run, call } = await startMcp(t)
  const loaded = await run(`
    library(dplyr); arrow::write_parquet(nycflights13::flights, "flights.parquet")
    con <- DBI::dbConnect(duckdb::duckdb())
    d <- arrow::open_dataset("flights.parquet") |> filter(month == 1, day < 4, !is.na(arr_delay)) |> collect()
    x <- as.matrix(d[c("dep_delay", "distance")])`)
  t.is(loaded.status, 'done')
  const fits = {
    mixed: ['lme4::lmer(arr_delay ~ dep_delay + (1 | carrier), d)', 'predict(mixed, d)'],
    forest: ['ranger::ranger(arr_delay ~ dep_delay + distance, d, num.trees = 20)', 'predict(forest, d)$predictions'],
    boosted: [
      'xgboost::xgb.train(data = xgboost::xgb.DMatrix(x, label = d$arr_delay), nrounds = 5)',
      'predict(boosted, x)',
    ],
  }
  const replies = await Promise.all(
    Object.entries(fits).map(([branch, [fit, predict]]) =>
      call('r_eval', {
        branch,
        code: `DBI::dbExecute(con, "CREATE TABLE t AS SELECT 1") -> n; ${branch} <- ${fit}; sum(${predict})`,
      }),
    ),
  )
  for (const [at, [branch, [, predict]]] of Object.entries(fits).entries()) {
    t.is(replies[at].status, 'done', replies[at].text)
    t.like(await call('r_merge', { branch, names: [branch] }), { conflicts: [], lost: [], ended: true })
    t.is((await run(`sum(${predict})`)).output, replies[at].output)
  }
  t.is((await run('DBI::dbListTables(con)')).text, 'character(0)')
})
