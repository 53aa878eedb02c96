import { assertLikeRscript, startRunners } from '../helpers/rscript.js'
import { arfBin } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const CHANGE = `options(error = \\() quit(status = 0), warn = 2, digits = 3, OutDec = ",", scipen = 9, mine = 1, showWarnCalls = TRUE)
  options(na.action = NULL, contrasts = c("contr.sum", "contr.poly"))
  Sys.setenv(TZ = "Asia/Tokyo", LANGUAGE = "de", MINE = "é"); Sys.unsetenv("HOME"); Sys.setlocale("LC_ALL", "C")
  try(log(-1), silent = TRUE); suppressWarnings(RNGkind("Wichmann-Hill", sample.kind = "Rounding")); set.seed(1)
  globalCallingHandlers(message = \\(m) stop("handler")); addTaskCallback(\\(...) { cat("callback"); TRUE })
  setHook("plot.new", \\() cat("hook")); .libPaths(tempdir()); Sys.umask("077"); compiler::enableJIT(0)
  pdf.options(width = 3, family = "Times"); ps.options(paper = "letter"); tracingState(FALSE); debuggingState(FALSE)
  palette("R3"); setwd(".."); setTimeLimit(cpu = 1000); kept <- 1; library(tools)\n`

const SHOW = `c(pi, 1e10); getOption("mine"); getOption("na.action"); coef(lm(len ~ supp, ToothGrowth))
  format(.POSIXct(0)); Sys.getenv(c("MINE", "HOME")); Sys.getlocale(); RNGkind(); exists(".Random.seed")
  geterrmessage(); length(warnings()); message("m"); f <- \\() log(-1); g <- \\() f(); g(); getHook("plot.new")
  unlist(pdf.options()); unlist(ps.options()); tracingState(); debuggingState()
  tempdir() %in% .libPaths(); Sys.umask(NA); compiler::enableJIT(-1); palette(); basename(getwd())\n`

test("R's settings go back however a script ends, and variables and packages stay", async (t) => {
  const runners = await startRunners(t)
  for (const ending of ['', 'stop("x")', 'options(error = NULL); stop("x")']) {
    const { stderr } = await runners.session(`${CHANGE}${ending}`)
    t.regex(stderr, ending ? /: x\n/ : /^$/)
    await assertLikeRscript(t, runners, [[0, SHOW]], ['session'])
    t.like(await runners.session('stop("x")'), { code: 1 })
  }
  t.is(
    await runners.server.text('kept, "tools" %in% .packages(), getOption("keep.source"), getOption("echo")'),
    '1 TRUE TRUE TRUE',
  )
})

test('an interrupted script has its finalizers run and its settings put back, even if a finalizer hangs', async (t) => {
  const { scratch, server } = await startRunners(t)
  scratch.write(
    'work/main.R',
    `options(digits = 3); .Last <- \\() cat("last"); x <- reg.finalizer(globalenv(), \\(e) cat(" final"), TRUE)
     x <- reg.finalizer(globalenv(), \\(e) repeat {}, TRUE); cat("begun"); repeat {}`,
  )
  const child = scratch.spawn(process.execPath, [arfBin, 'ipc', 'run', 'main.R'])
  await waitFor(() => child.out === 'begun')
  child.kill('SIGINT')
  t.like(await child.done, { code: 130, stdout: 'begun final' })
  t.is(await server.text('pi, interactive(), exists(".Last")'), '3.141593 TRUE FALSE')
})

test("the session's own settings hold in a script, and come back after it", async (t) => {
  const { server, session } = await startRunners(t)
  await server.value('options(digits = 4, error = quote(cat("noted"))); set.seed(2); plot(1); par(cex = 2)')
  t.like(await session('pi; options(digits = 9); par(mfrow = c(2, 2)); stop("x")\ncat("after")'), {
    code: 1,
    stdout: '[1] 3.142\nnoted',
  })
  t.is(await server.text('pi, par("mfrow"), par("cex")'), '3.142 1 1 2')

  const draws = new Set()
  for (let round = 0; round < 3; round++) draws.add((await session('runif(2); set.seed(1)')).stdout)
  t.is(draws.size, 3)
})

test('what a package sets as it loads stays with it', async (t) => {
  const { scratch, session, rscript } = await startRunners(t)
  scratch.write('work/sets/DESCRIPTION', 'Package: sets\nVersion: 1.0\n')
  scratch.write('work/sets/NAMESPACE', 'export(open_thing)\n')
  scratch.write(
    'work/sets/R/sets.R',
    `.onLoad <- function(...) {
       options(structure(list(1), names = paste0("sets.", "loaded")))
       if (is.null(getOption("sets.needed"))) options(sets.needed = 2)
       Sys.setenv(SETS = 3)
     }
     .onAttach <- function(...) options(timeout = 4)
     open_thing <- function() { e <- new.env(); e$is_open <- TRUE; reg.finalizer(e, function(e) e$is_open <- FALSE, TRUE); e }`,
  )
  t.like(await rscript('dir.create("lib"); install.packages("sets", "lib", NULL, type = "source")'), { code: 0 })

  const load = `main <- \\() { options(digits = 3, sets.needed = 5, sets.other = 6); library(sets, lib.loc = "lib"); options(after = 7) }
    main(); thing <- open_thing()`
  t.like(await session(load), { code: 0, stderr: '' })
  const show = `cat(unlist(options("sets.loaded", "sets.needed", "timeout", "digits", "sets.other", "after")), Sys.getenv("SETS"), thing$is_open)`
  t.like(await session(show), { stdout: '1 5 4 7 3 TRUE' })
  t.regex((await session('absent::f()')).stderr, /^main.R:1: Error in loadNamespace\(.*absent/)
})

test('an error has its line, though the code has no source references', async (t) => {
  const { scratch, session } = await startRunners(t)
  const inMain = (...lines) => `main <- function(x = 1) {\n  x\n${lines.join('\n')}\n}\nfor (i in 1:3) main()\n`
  for (const [code, line] of [
    [inMain('y <- x[, 1]'), 3],
    [inMain('d <- list()$absent', 'if (i == 3) {', '  d <- absent', '}'), 5],
    [inMain('x', 'if (NA) 1'), 4],
    [inMain('lapply(1, function(i) {', '  absent(i)', '})'), 4],
    [inMain('local({', '  x', '  stopifnot(x > 1)', '})'), 5],
    [inMain('tryCatch(finally = 1, {', '  x + "a"', '})'), 4],
    ['a <- function() stop("same")\nb <- function() stop("same")\nb()', 2],
    ['for (i in 1:2) {\n  i\n  log(-i, "a")\n}', 3],
    [`options(keep.source = TRUE)\n${inMain('x + "a"')}`, 4],
  ])
    t.regex((await session(code)).stderr, new RegExp(`^main.R:${line}: Error`), code)

  t.is(
    (await session(inMain('if (x > 1) stop("twice")', 'stop("twice")'))).stderr,
    'main.R:6: Error in main(): twice\nTraceback, outermost call first:\n  1. main() at main.R:6\n  2. stop("twice") at main.R:3 or main.R:4\n',
  )

  scratch.write('work/lib.R', '\nhelper <- function() {\n  stop("deep")\n}\nif (exists("fails")) helper()')
  await session('source("lib.R")')
  t.regex((await session('\nhelper()')).stderr, /^main.R:2: .*helper\(\) at main.R:2\n.*"deep"\) at lib.R:3\n$/s)
  t.regex((await session('fails <- 1\nsource("lib.R")')).stderr, /^main.R:2: .*helper\(\) at lib.R:5\n/s)
})
