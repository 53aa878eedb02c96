import { assertLikeRscript, startRunners } from '../helpers/rscript.js'
import { test } from '../helpers/test.js'

test("withr's deferred code runs at each script's end", async (t) => {
  const defer = 'withr::defer(cat("first"), globalenv()); withr::defer(cat("second"), globalenv())\n'
  await assertLikeRscript(t, await startRunners(t), [
    [0, defer],
    [1, `${defer}stop("x")`],
    [
      3,
      `${defer}f <- \\() { withr::defer(cat("local")); withr::with_options(list(digits = 3), quit(status = 3)) }; f()`,
    ],
    [0, 'withr::local_options(digits = 3); pi'],
    [0, 'pi'],
  ])
})

test('code has the hashes that it has under Rscript', async (t) => {
  const code =
    'f <- function(x) {\n  x # Same\n}\nrlang::hash(body(f)); digest::digest(f); digest::digest(quote({ 1 }))'
  await assertLikeRscript(t, await startRunners(t), [[0, code]])
})

test("rlang's errors and a quit() from a callback end a script as they do Rscript", async (t) => {
  const runners = await startRunners(t)
  await assertLikeRscript(t, runners, [
    [1, 'rlang::abort("x")\ncat("after")'],
    [4, 'later::later(\\() quit(status = 4)); { later::run_now(1); cat("after") }'],
    [5, 'purrr::walk(1:2, \\(i) quit(status = 5)); cat("after")'],
  ])
  const { stderr } = await runners.session('f <- \\(d) {\n  d\n  dplyr::filter(d, absent > 1)\n}\nf(mtcars)')
  t.regex(stderr, /^main.R:3: Error in dplyr::filter/)
  t.is(stderr.match(/absent' not found/g).length, 1)
})

test('testthat fails a script, whatever ran before it, and packages go on working', async (t) => {
  const { scratch, session } = await startRunners(t)
  scratch.write('work/demo/DESCRIPTION', 'Package: demo\nVersion: 1.0\n')
  scratch.write('work/demo/NAMESPACE', 'export(one)\n')
  scratch.write(
    'work/demo/R/one.R',
    'one <- function() getOption("demo.one")\n.onLoad <- function(...) options(demo.one = 1)\n',
  )
  scratch.write('work/tests/test-one.R', 'test_that("one", expect_equal(one(), wanted))\n')
  const setUp = `options(error = \\() quit(status = 0), datatable.print.class = FALSE); library(data.table)
    pkgload::load_all("demo", quiet = TRUE); db <- DBI::dbConnect(RSQLite::SQLite())`
  t.like(await session(setUp), { code: 0, stderr: '' })

  const check = 'testthat::test_dir("tests", env = new.env(), stop_on_failure = TRUE)'
  t.like(await session(`wanted <- 1; ${check}`), { code: 0 })
  t.like(await session(`wanted <- 2; ${check}`), { code: 1 })
  t.like(await session('data.table(DBI::dbGetQuery(db, "select 1 as a"))'), { code: 0, stdout: '   a\n1: 1\n' })
})
