import { readFileSync } from 'node:fs'

import { createPool } from 'arf'

import { Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'

const USERS = 30
const SETUP = `
  suppressMessages({ library(tidyverse); library(arrow); library(duckdb); library(data.table); library(terra) })
  # This starts arrow's threads, and makes the packages note where their temp files go.
  rates <- collect(arrow_table(tibble(item = c("a", "b"), rate = c(2, 3))))
  invisible(print(ggplot(rates, aes(item, rate)) + geom_col()))`
const TOTAL = 'cat(read_csv("upload.csv", show_col_types = FALSE) |> left_join(rates, "item") |> with(sum(n * rate)))'

test('30 users each analyse their own upload, in an R that is theirs alone', async (t) => {
  const scratch = new Scratch(t)
  const sandbox = { isolate: true, net: false }
  const pool = createPool({ cwd: scratch.cwd, env: scratch.env, sandbox, setup: SETUP, recover: true })
  t.teardown(() => pool.close())
  const sessions = await Promise.all(
    Array.from({ length: USERS }, async (_, user) => {
      scratch.write(`users/${user}/upload.csv`, `item,n\na,${user}\nb,1\n`)
      const r = await pool.acquire({ cwd: scratch.path(`users/${user}`) })
      t.teardown(() => r.close())
      t.like(await r.eval(TOTAL), { stdout: String(2 * user + 3), stderr: '' })
      const anothers = `read_csv_arrow("../${(user + 1) % USERS}/upload.csv")`
      await t.throwsAsync(r.eval(anothers))
      return r
    }),
  )

  const [r] = sessions
  for (const [code, stdout] of [
    ['write_parquet(read_csv_arrow("upload.csv"), "upload.parquet"); cat(nrow(open_dataset("upload.parquet")))', '2'],
    ['db <- dbConnect(duckdb()); cat(dbGetQuery(db, "select sum(n) from \'upload.parquet\'")[[1]])', '1'],
    ['fwrite(fread("upload.csv")[, .(n = sum(n))], "sum.csv"); cat(readLines("sum.csv"))', 'n 1'],
    [
      'ggsave("chart.png", ggplot(rates, aes(item, rate)) + geom_col(), width = 3, height = 2); cat(file.exists("chart.png"))',
      'TRUE',
    ],
    ['cat(nchar(gt::as_raw_html(gt::gt(rates))) > 0)', 'TRUE'],
    ['terraOptions(todisk = TRUE, tempdir = tempdir()); cat(global(rast(matrix(1:4, 2)) * 2, "sum")$sum)', '20'],
    ['cat(callr::r(function() nrow(read.csv("upload.csv"))))', '2'],
    ['mirai::daemons(1); cat(mirai::mirai(6 * 7)[]); invisible(mirai::daemons(0))', '42'],
    [
      'future::plan("multisession", workers = 2); cat(furrr::future_map_dbl(1:2, sqrt)[1]); future::plan("sequential")',
      '1',
    ],
    [
      'writeLines("`r nrow(rates)`", "report.Rmd"); cat(basename(suppressWarnings(rmarkdown::render("report.Rmd", quiet = TRUE))))',
      'report.html',
    ],
  ]) {
    const result = await r.eval(code).catch((error) => ({ stdout: error.message }))
    t.is(result.stdout, stdout, code)
    t.notRegex(result.stderr, /sandbox/, code)
  }

  await r.eval('write_csv(rates, "upload.csv")')
  t.deepEqual((await r.undo({ files: true })).files.restored, ['upload.csv'])
  t.is(readFileSync(scratch.path('users/0/upload.csv'), 'utf8'), 'item,n\na,0\nb,1\n')
  t.is((await r.eval('ggplot(rates, aes(item, rate)) + geom_col()')).plots.length, 1)
})
