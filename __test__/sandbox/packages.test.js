import { execFileSync } from 'node:child_process'
import { existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs'

import { adviceIn, runAsUser } from '../helpers/analyst.js'
import { publish, servePackageHosts } from '../helpers/repository.js'
import { serve, startConfined } from '../helpers/sandbox.js'
import { Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'

test('ordinary work runs, with no word of the sandbox', async (t) => {
  const scratch = new Scratch(t)
  scratch.write('work/report.Rmd', '```{r}\nplot(cars)\n6 * 7\n```\n')
  scratch.write('work/tests/test-a.R', 'test_that("it adds", expect_equal(1 + 1, 2))\n')
  const { run, say } = await startConfined(t, [], scratch)
  // One time in ten, ggplot2 gives a tip as it is attached.
  const plot = await run(
    'suppressPackageStartupMessages(library(ggplot2)); ggplot(cars, aes(speed, dist)) + geom_point() + theme_bw(base_family = "serif")',
  )
  t.like(plot, { text: '[attached ggplot2]', images: [{ mimeType: 'image/png' }] })
  for (const [code, text] of [
    ['Rcpp::evalCpp("6 * 7")', '[1] 42'],
    ['grep("42", readLines(knitr::knit("report.Rmd", quiet = TRUE)), value = TRUE)', '[1] "## [1] 42"'],
    ['as.data.frame(testthat::test_dir("tests", reporter = "silent"))$passed', '[1] 1'],
    ['unlist(parallel::mclapply(1:2, `*`, 21, mc.cores = 2))', '[1] 21 42'],
    ['system("tar czf r.tgz tests && tar xzf r.tgz -C $TMPDIR && cp -a tests copy && ls copy")', 'test-a.R'],
    ['processx::run("Rscript", c("-e", "cat(42)"))$stdout', '[1] "42"'],
    [
      'db <- DBI::dbConnect(RSQLite::SQLite(), "a.db"); DBI::dbWriteTable(db, "t", cars); DBI::dbDisconnect(db); 42',
      '[1] 42',
    ],
    ['reticulate::use_python("/usr/bin/python3"); reticulate::py_eval("6 * 7")', '[1] 42'],
    ['rJava::.jinit(); rJava::J("java.lang.Math")$abs(-42)', '[1] 42'],
  ])
    t.is(await say(code), text)
})

test("packages go to the project's own library, which lasts", async (t) => {
  const scratch = new Scratch(t)
  scratch.write('source/tiny/DESCRIPTION', 'Package: tiny\nVersion: 1.0\n')
  scratch.write('source/tiny/NAMESPACE', 'useDynLib(tiny)\nexport(answer)\n')
  scratch.write('source/tiny/R/answer.R', 'answer <- function() .C("answer", 0L, PACKAGE = "tiny")[[1]]\n')
  scratch.write('source/tiny/src/answer.c', 'void answer(int *value) { *value = 42; }\n')
  scratch.write('repository/src/contrib/PACKAGES', 'Package: tiny\nVersion: 1.0\n')
  execFileSync('tar', [
    'czf',
    scratch.path('repository/src/contrib/tiny_1.0.tar.gz'),
    '-C',
    scratch.path('source'),
    'tiny',
  ])
  const { port } = await serve(t, ({ url }, response) => {
    const path = scratch.path('repository', url)
    if (existsSync(path)) response.end(readFileSync(path))
    else response.writeHead(404).end()
  })
  for (const name of ['home/library', 'elsewhere']) mkdirSync(scratch.path(name))
  scratch.write('home/.Renviron', 'R_LIBS=~/library\n')

  const install = `install.packages("tiny", repos = "http://127.0.0.1:${port}", type = "source", quiet = TRUE)`
  const { say, call } = await startConfined(t, ['--allow-net', `127.0.0.1:${port}`], scratch)
  const advice = adviceIn(await say(`${install}; stop("later code fails")`))
  // The package outlasts the undo, and is not told of again.
  await call('r_undo')
  t.is(await say('tiny::answer()'), '[1] 42')
  t.deepEqual(readdirSync(scratch.path('home/library')), [])
  t.is(await (await startConfined(t, [], scratch)).say('tiny::answer()'), '[1] 42')
  t.regex(await (await startConfined(t, ['--no-sandbox'], scratch)).say('tiny::answer()'), /no package called/)
  scratch.cwd = scratch.path('elsewhere')
  t.regex(await (await startConfined(t, [], scratch)).say('tiny::answer()'), /no package called/)
  t.regex(await runAsUser(t, scratch, `${advice}; tiny::answer()`), /\[1\] 42\n$/)
})

test('install.packages() needs no choice of a mirror, and keeps one that the user made', async (t) => {
  const scratch = new Scratch(t)
  const { fetched } = await servePackageHosts(t, scratch)
  publish(scratch, 'leaf')
  scratch.write('home/.Rprofile', 'options(repos = c(CRAN = "@CRAN@"))\n')
  const { say } = await startConfined(t, [], scratch)
  t.is(
    await say('install.packages("leaf", quiet = TRUE)'),
    "The sandbox installed leaf in a library of its own, which the user's R doesn't load from. To have the same, the user " +
      'must run this in their own R: install.packages("leaf", repos = "https://cloud.r-project.org")',
  )
  t.true(fetched.includes('cloud.r-project.org/src/contrib/leaf_1.0.tar.gz'))

  scratch.write('home/.Rprofile', 'options(repos = c(CRAN = "https://cran.example.invalid"))\n')
  t.is(await (await startConfined(t, [], scratch)).say('cat(getOption("repos"))'), 'https://cran.example.invalid')
})

test('the advice names a repository on disk if it is one of the options, and never guesses another', async (t) => {
  const scratch = new Scratch(t)
  for (const name of ['leaf', 'twig']) publish(scratch, name)
  const repository = `file://${scratch.path('hosts/cloud.r-project.org')}`
  const { say } = await startConfined(t, ['--allow-read', scratch.path('hosts')], scratch)
  const given = await say(`install.packages("leaf", repos = "${repository}", quiet = TRUE)`)
  t.regex(given, /must install leaf from the same source as the code did\.$/m)
  const chosen = await say(`options(repos = "${repository}"); install.packages("twig", quiet = TRUE)`)
  t.is(adviceIn(chosen), `install.packages("twig", repos = "${repository}")`)
})
