import { mkdirSync } from 'node:fs'

import { adviceIn, confinedThrough, runAsUser } from '../helpers/analyst.js'
import { publish, servePackageHosts } from '../helpers/repository.js'
import { Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'

const BIOCONDUCTOR = 'bioconductor.org/packages/3.22'

/** The user gets a library, so that following a reply's advice doesn't install into the stack's. */
async function startWithHosts(t, start) {
  t.timeout(300_000)
  const scratch = new Scratch(t)
  mkdirSync((scratch.env.R_LIBS_USER = scratch.path('home/library')))
  scratch.write('home/.gitconfig', '[user]\n  name = Me\n  email = me@example.invalid\n')
  await servePackageHosts(t, scratch)
  scratch.write(
    'hosts/bioconductor.org/config.yaml',
    'release_version: "3.22"\ndevel_version: "3.23"\nr_ver_for_bioc_ver:\n  "3.21": "4.5"\n  "3.22": "4.5"\n  "3.23": "4.6"\nmirrors:\n',
  )
  publish(scratch, 'leaf')
  publish(scratch, 'BiocVersion', { repository: `${BIOCONDUCTOR}/bioc`, Version: '3.22.0' })
  publish(scratch, 'genes', { repository: `${BIOCONDUCTOR}/bioc`, Imports: 'leaf' })
  for (const part of ['data/annotation', 'data/experiment', 'workflows', 'books'])
    publish(scratch, 'unused', { repository: `${BIOCONDUCTOR}/${part}` })
  return { scratch, work: await start(t, scratch) }
}

for (const install of ['pak::pkg_install("genes")', 'BiocManager::install("genes", update = FALSE)']) {
  test(`${install} reaches Bioconductor and CRAN, and the user can have the same`, async (t) => {
    const { scratch, work } = await startWithHosts(t, confinedThrough['arf mcp'])
    const advice = adviceIn(await work(install))
    t.regex(await work('genes::genes()'), /genes 1.0/)
    t.is(await runAsUser(t, scratch, 'cat(requireNamespace("genes", quietly = TRUE))'), 'FALSE')
    await runAsUser(t, scratch, advice)
    t.is(await runAsUser(t, scratch, 'cat(genes::genes())'), 'genes 1.0')
  })
}

test('the user can have a package that pak installed from a folder', async (t) => {
  const { scratch, work } = await startWithHosts(t, confinedThrough['arf mcp'])
  const reply = await work('pak::pkg_install("local::../sources/leaf")')
  t.notRegex(reply, /[⠋⠙⠹⠼⠦⠇]/u, 'The reply has no frames of a spinner')
  await runAsUser(t, scratch, adviceIn(reply))
  t.is(await runAsUser(t, scratch, 'cat(leaf::leaf())'), 'leaf 1.0')
})

for (const [way, start] of Object.entries(confinedThrough)) {
  test(`usethis and devtools develop a package with a Shiny app, through ${way}`, async (t) => {
    const { scratch, work } = await startWithHosts(t, start)
    t.is((await scratch.run('git', ['init', '-q'])).code, 0)
    await work(`
      options(rlang_interactive = FALSE)
      fields <- list(Title = "Gives the Answer", Description = "Gives the answer to a question.")
      usethis::create_package(getwd(), fields, open = FALSE)
      usethis::use_mit_license("Me"); usethis::use_testthat(); usethis::use_package("shiny")
      usethis::use_r("app", open = FALSE); usethis::use_test("app", open = FALSE)
      usethis::use_readme_md(open = FALSE); usethis::use_news_md(open = FALSE)`)
    scratch.write(
      'work/R/app.R',
      `#' The app\n#' @export\napp <- function() shiny::shinyApp(shiny::fluidPage(shiny::textOutput("twice")), server)
server <- function(input, output, session) output$twice <- shiny::renderText(2 * input$n)\n`,
    )
    scratch.write(
      'work/tests/testthat/test-app.R',
      'test_that("it doubles", shiny::testServer(server, { session$setInputs(n = 21); expect_equal(output$twice, "42") }))\n',
    )
    t.regex(await work('devtools::document(); devtools::load_all(); devtools::test()'), /FAIL 0 .* PASS 1/)
    t.regex(await work('devtools::check(quiet = TRUE, error_on = "warning")'), /0 errors/)
    const advice = adviceIn(await work('devtools::install(quiet = TRUE, dependencies = FALSE)'))
    const served = await work(`
      port <- httpuv::randomPort()
      server <- callr::r_bg(function(port) shiny::runApp(work::app(), port = port), list(port))
      while (server$is_alive() && !any(grepl("Listening", server$read_error_lines()))) server$poll_io(1000)
      fetch <- function() tryCatch(readLines(sprintf("http://127.0.0.1:%d", port), warn = FALSE), condition = function(e) NULL)
      while (server$is_alive() && is.null(page <- fetch())) Sys.sleep(0.05)
      server$kill()
      grep("twice", page, value = TRUE)`)
    t.regex(served, /shiny-text-output/)
    await runAsUser(t, scratch, advice)
    t.is(await runAsUser(t, scratch, 'cat(class(work::app()))'), 'shiny.appobj')
  })
}
