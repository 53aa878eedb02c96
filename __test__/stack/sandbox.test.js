// The tools that write hidden files as they work must do so in the sandbox, and change nothing that is protected.
import { startConfined } from '../helpers/sandbox.js'
import { runToEnd } from '../helpers/mcp.js'
import { Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'

/** Returns a function that runs code, asserts that it ended well and met nothing protected, and resolves with its output. */
async function startWorking(t, scratch) {
  const { run } = await startConfined(t, [], scratch)
  return async (code) => {
    const { status, text, output } = await runToEnd(run, code)
    t.is(status, 'done', text)
    t.notRegex(text, /refused to change/)
    return output
  }
}

test('Quarto renders a document and a website', async (t) => {
  const scratch = new Scratch(t)
  const page = '---\ntitle: Cars\n---\n\n```{r}\nplot(cars)\n6 * 7\n```\n'
  for (const path of ['report.qmd', 'site/index.qmd']) scratch.write(`work/${path}`, page)
  scratch.write('work/site/_quarto.yml', 'project:\n  type: website\nexecute:\n  freeze: auto\n')
  scratch.write('work/site/.nojekyll', '')
  const work = await startWorking(t, scratch)
  // Conda's Quarto finds its parts by the variables that these scripts set.
  const activate = ['quarto', 'deno_dom'].map(
    (name) => `. ${process.env.ARF_TEST_STACK}/etc/conda/activate.d/${name}.sh`,
  )
  for (const input of ['report.qmd', 'site'])
    await work(`stopifnot(system("${activate.join('; ')}; quarto render ${input}") == 0)`)
  for (const path of ['report.html', 'site/_site/index.html'])
    t.regex(await work(`cat(grep("[1] 42", readLines("${path}"), fixed = TRUE, value = TRUE))`), /\[1\] 42/)
  t.true(scratch.has('work/site/.quarto'))
})

test('targets runs a pipeline, and removes its store', async (t) => {
  const scratch = new Scratch(t)
  scratch.write('work/_targets.R', 'library(targets)\nlist(tar_target(a, 6), tar_target(b, a * 7))\n')
  const work = await startWorking(t, scratch)
  t.regex(await work('targets::tar_make(reporter = "silent"); targets::tar_read(b)'), /\[1\] 42/)
  t.true(scratch.has('work/_targets/.gitignore'))
  await work('targets::tar_destroy(ask = FALSE)')
  t.false(scratch.has('work/_targets'))
})

test('usethis makes a package, which passes R CMD check', async (t) => {
  const scratch = new Scratch(t)
  const work = await startWorking(t, scratch)
  await work(`
    options(usethis.quiet = TRUE, rlang_interactive = FALSE)
    fields <- list(Title = "Gives the Answer", Description = "Gives the answer to a question.")
    usethis::create_package("tiny", fields, rstudio = TRUE, open = FALSE)
    setwd("tiny")
    usethis::use_mit_license("Me"); usethis::use_testthat(); usethis::use_readme_md(open = FALSE)
    usethis::use_vignette("tiny"); usethis::use_git_ignore("notes"); usethis::use_build_ignore("notes")
    writeLines(c("#' The answer", "#' @export", "answer <- function() 42"), "R/answer.R")
    writeLines('test_that("it answers", expect_equal(answer(), 42))', "tests/testthat/test-answer.R")
    devtools::document(quiet = TRUE)
    setwd("..")`)
  for (const path of ['.Rbuildignore', '.gitignore', 'vignettes/.gitignore'])
    t.true(scratch.has('work/tiny', path), path)
  // With no network, the check can't fetch CRAN's index to look for cycles of dependencies.
  await work('writeLines("options(repos = character())", profile <- tempfile()); Sys.setenv(R_PROFILE_USER = profile)')
  t.regex(await work('system("R CMD build tiny && R CMD check --no-manual tiny_*.tar.gz")'), /Status: OK/)
})

test("renv's own script protects nothing of the project but renv", async (t) => {
  const scratch = new Scratch(t)
  scratch.write('work/.Rprofile', 'if (FALSE) source("renv/activate.R")\n')
  scratch.write('work/DESCRIPTION', '')
  const copy = 'dir.create("renv"); file.copy(system.file("resources/activate.R", package = "renv"), "renv")'
  t.is((await scratch.run('Rscript', ['-e', copy])).stdout, '[1] TRUE\n')
  const work = await startWorking(t, scratch)
  await work('stopifnot(file.create(c("DESCRIPTION", "renv.lock")), dir.create("R"), dir.create("library"))')
})

test("arrow's threads make a dataset's folders side by side", async (t) => {
  const work = await startWorking(t, new Scratch(t))
  await work('for (i in 1:50) arrow::write_dataset(mtcars, file.path(i, "cars"), partitioning = c("cyl", "gear"))')
})

test('DuckDB spills a table that passes its memory limit', async (t) => {
  const work = await startWorking(t, new Scratch(t))
  const output = await work(`
    db <- DBI::dbConnect(duckdb::duckdb())
    DBI::dbExecute(db, "set memory_limit = '30MB'; set threads = 1; create table t as select random() from range(6000000)")
    DBI::dbGetQuery(db, "select count(*) > 0 as spilled from duckdb_temporary_files()")$spilled`)
  t.regex(output, /\[1\] TRUE/)
})
