import { startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

test("an analyst's packages load under a modest cap, and an error that dplyr wraps names the cap", async (t) => {
  const { r } = await startOwn(t, { maxMemory: 512 * 2 ** 20 })
  await r.eval('library(tidyverse); library(lme4); flights <- nycflights13::flights')
  t.is((await r.eval('ggplot(count(flights, month), aes(month, n)) + geom_col()')).plots.length, 1)
  await t.throwsAsync(r.eval('mutate(flights, x = sum(numeric(1e9)))'), {
    code: 'R_ERROR',
    message: /In argument[^]*memory cap of 512 MiB/,
  })
  t.is((await r.eval('nrow(flights)')).value, '[1] 336776')
})
