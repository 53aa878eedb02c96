// Scripts, and the check that they give what the session has.
import { readdirSync, readFileSync } from 'node:fs'

import { connect } from 'arf'

import { startUnrestricted } from '../helpers/headless.js'
import { startMcp } from '../helpers/mcp.js'
import { assertReproduces, bodyOf } from '../helpers/proofs.js'
import { compile, isLinux } from '../helpers/sandbox.js'
import { Scratch } from '../helpers/scratch.js'
import { startOwn } from '../helpers/sessions.js'
import { openConsole } from '../helpers/terminal.js'
import { test } from '../helpers/test.js'
import { startShared } from '../helpers/tools.js'
import { waitFor } from '../helpers/wait.js'

test('a script has what is needed as it was written, and nothing undone, failed or merely looked at', async (t) => {
  const session = await startShared(t, { sandbox: true })
  const { scratch, run, call } = session
  scratch.write('work/in.csv', 'x\n1\n2\n4\n')
  await run('# Read the data\r\nd <- read.csv("in.csv") # é, 😀\r\nhead(d); unused <- 1')
  await run('library(tools); library(splines); k <- 2; scale_up <- function(x) {\n  x * k\n}')
  await run('k <- 100')
  await call('r_undo')
  await run('e <- new.env(); alias <- e; alias$n <- 3; stop("no"); k <- 5')
  await run('d$y <- scale_up(d$x) + rnorm(3) * e$n; w <- c(1, 2, 1); form <- y ~ bs(x, degree = 1)')
  await run('fit <- lm(form, d, weights = w); summary(fit); plot(d)')
  const { data, text } = await call('r_script', { name: 'fit', path: 'out/fit.R' })
  t.like(data, { verdict: 'same', extent: 'needed', inputs: ['in.csv'], statements: { kept: 11, total: 17 } }, text)
  t.regex(text, /^# The code that made fit\n# Checked.*\n# Made with R 4.*\n# Reads in.csv\n[^]*\[Proven: /)
  const script = { text: readFileSync(scratch.path('work/out/fit.R'), 'utf8') }
  t.deepEqual(bodyOf(script), [
    'library(splines)',
    '# Read the data',
    'd <- read.csv("in.csv") # é, 😀',
    'k <- 2',
    'scale_up <- function(x) {',
    '  x * k',
    '}',
    'e <- new.env()',
    'alias <- e',
    'alias$n <- 3',
    'set.seed(N)',
    'd$y <- scale_up(d$x) + rnorm(3) * e$n',
    'w <- c(1, 2, 1)',
    'form <- y ~ bs(x, degree = 1)',
    'fit <- lm(form, d, weights = w)',
  ])
  await assertReproduces(t, session, script, 'coef(fit)')
  await call('r_undo')
  t.true(scratch.has('work/out/fit.R'))
  t.regex((await call('r_script', { path: 'out/fit.R' })).text, /^INVALID_PARAMS: "out\/fit.R" exists already/)
  t.regex((await call('r_script', { name: 'nope' })).text, /no variable or file "nope"/)
  t.regex((await call('r_script', { path: '../out.R', check: false })).text, /could not be written/)
})

test('a script of a file follows files and devices, and its check changes nothing in the project', async (t) => {
  const { r, scratch, run } = await startShared(t)
  await run('dir.create("out"); cat("1\\n", file = "out/a.txt"); cat("no\\n", file = "other.txt")')
  await run(`cat("2\\n", file = "${scratch.cwd}/out/a.txt", append = TRUE); n <- scan("out/a.txt")`)
  await run('pdf("out/p.pdf"); plot(n); z <- 1; abline(h = 1); dev.off(); plot(1)')
  const list = () => readdirSync(scratch.cwd, { recursive: true }).sort()
  const before = list()
  const script = await r.script({ name: 'out/p.pdf' })
  t.like(script, { verdict: 'same', extent: 'needed', inputs: [] }, script.summary)
  t.regex(script.text, /dir.create/)
  t.notRegex(script.text, /other.txt|plot\(1\)|z <- 1/)
  t.deepEqual([list(), readFileSync(scratch.path('work/out/a.txt'), 'utf8')], [before, '1\n2\n'])
})

test('a script that does not reproduce says what differs, and where that began', async (t) => {
  const { r, scratch } = await startOwn(t)
  scratch.write('work/in.txt', '1\n')
  await r.eval('a <- 1; p <- Sys.getpid(); p <- p + a; d <- scan("in.txt"); total <- d + a')
  scratch.write('work/in.txt', '3\n')
  const unsteady = await r.script({ name: 'p' })
  t.like(unsteady, { verdict: 'different', culprit: { code: 'p <- Sys.getpid()' } })
  t.is(unsteady.text.split('\n')[unsteady.culprit.line - 1], unsteady.culprit.code)
  t.like(await r.script({ name: 'total' }), {
    differences: ['`total` differs in 1 of 1 values, by up to 2'],
    culprit: { code: 'd <- scan("in.txt")' },
  })
  await r.eval('file.remove("in.txt")')
  const failed = await r.script({ name: 'total' })
  t.like(failed, { verdict: 'failed', culprit: { code: 'd <- scan("in.txt")' } })
  t.notRegex(failed.text + failed.summary, /Checked|Proven/)
  t.like(await r.script({ check: false }), { verdict: 'unchecked', extent: 'all' })
})

test('nothing is proven from an input that the code has overwritten', async (t) => {
  const { r, scratch } = await startOwn(t)
  scratch.write('work/d.csv', 'x\n1\n2\n2\n')
  await r.eval(
    'd <- read.csv("d.csv"); d <- unique(d); write.csv(d, "d.csv", row.names = FALSE); m <- sum(d$x); k <- 1',
  )
  for (const name of ['m', 'd.csv']) {
    const { verdict, text, summary } = await r.script({ name })
    t.is(verdict, 'unchecked')
    t.regex(text, /unique\(d\)/)
    t.regex(summary, /read d.csv and then overwrote/)
  }
  t.like(await r.script({ name: 'k' }), { verdict: 'same', statements: { kept: 1 } })
})

test('a function or a formula comes with the variables that it will read', async (t) => {
  const { r } = await startOwn(t)
  await r.eval('k <- 3; x <- 0; helper <- function(x) x + k; f <- function(x) helper(x); form <- y ~ I(z^k)')
  const script = await r.script({ name: 'f' })
  t.is(script.verdict, 'same')
  t.deepEqual(bodyOf(script), ['k <- 3', 'helper <- function(x) x + k', 'f <- function(x) helper(x)'])
  t.deepEqual(bodyOf(await r.script({ name: 'form' })), ['k <- 3', 'form <- y ~ I(z^k)'])
})

test('tiny numbers must agree too, and a write that the check could not repeat is named', async (t) => {
  const { r, scratch } = await startOwn(t)
  await r.eval('p <- c(0.4, 0.5, 1e-30 * Sys.getpid())')
  t.is((await r.script({ name: 'p' })).verdict, 'different')
  await r.set('outside', scratch.path('home/b.rds'))
  await r.eval('saveRDS(2, outside); b <- readRDS(outside)')
  t.regex((await r.script({ name: 'b' })).summary, /could not repeat `saveRDS\(2, outside\)`/)
})

test('a deletion that the sandbox refused is left out of a script, or else the script warns of it', async (t) => {
  const { r, scratch } = await startOwn(t, { sandbox: true })
  const notes = scratch.write('home/notes.txt', '')
  await r.eval('unlink("~/notes.txt"); print(setHook("mine", identity)); n <- length(getHook("mine"))')
  const long = await r.script({ name: 'n' })
  t.like(long, { verdict: 'same', extent: 'all' })
  t.notRegex(long.text, /unlink|Take care/)
  t.regex(long.summary, /could not repeat `unlink\("~\/notes.txt"\)`/)

  await r.eval('tidy <- function(d) { unlink("~/notes.txt"); na.omit(d) }; d <- tidy(airquality)')
  const { text, summary, verdict } = await r.script({ name: 'd' })
  t.is(verdict, 'same')
  for (const said of [text, summary])
    t.true(said.includes(`Take care: with no sandbox this code changes ${notes},`), said)
})

test('a script names the files that it makes, and a scratch folder is neither an input nor one of those', async (t) => {
  const { r } = await startOwn(t, { sandbox: true })
  await r.eval('dir.create("parts"); cat("1\\n", file = "parts/a")')
  await r.eval('cat(readLines(dir("parts", full.names = TRUE)), file = "log", append = TRUE); unlink("parts", TRUE)')
  const script = await r.script({ name: 'log' })
  t.like(script, { verdict: 'same', inputs: [] }, script.summary)
  t.regex(script.text, /^# Makes log. The check began without this.$/m)
})

test('when the short script falls short, all the code that survives is tried', async (t) => {
  const { r } = await startOwn(t)
  await r.eval('print(setHook("mine", identity)); n <- length(getHook("mine"))')
  t.like(await r.script({ name: 'n' }), { verdict: 'same', extent: 'all' })
})

test("a script accounts for the host's data, branches, a failure that left its mark, and secrets", async (t) => {
  const session = await startOwn(t, { recover: true })
  const { r, scratch } = session
  await r.set('small', [0.1, 1 / 3])
  await r.set('long', Float64Array.from({ length: 5000 }, Math.random))
  await r.set('large', new Float64Array(1e6).fill(2))
  await r.eval('password <- "hunter2hunter2"; u <- runif(1); k <- 1; con <- file("")')
  const branch = await r.branch('b')
  await branch.eval('k <- k + 1; m <- k * runif(1)')
  await t.throwsAsync(r.eval('m <- 7; for (i in 1:3) { k <- k * m; stop("no") }'))
  await r.merge('b', ['m'])
  await r.call('assign', ['z', 5])
  await r.eval('all <- c(small, sum(long), sum(large), k, m, z, runif(1))')
  const script = await r.script({ path: 'all.R' })
  t.like(script, { verdict: 'same', extent: 'needed', uncompared: ['con', 'password'] }, script.summary + script.text)
  t.deepEqual(script.inputs, ['all-data/long.rds', 'all-data/large.rds'])
  t.deepEqual(
    script.masked.map((line) => script.text.split('\n')[line - 1]),
    ['password <- "REDACTED"'],
  )
  t.regex(script.text, /m <- k \* runif\(1\)[^]*try\(\{\nfor/)
  t.is(readFileSync(scratch.path('work/all.R'), 'utf8'), script.text)
  await assertReproduces(t, session, script, 'all')
})

/** The code is quick in the session, and in a check it says that it has begun and then never ends. */
const STALLS = 'x <- if (file.exists("stall")) repeat Sys.sleep(0.05) else 1'

test('a check holds up nothing, and a model can wait for it or interrupt it', async (t) => {
  const { r, scratch, run, call } = await startShared(t, {}, { waitMs: 300 })
  await r.eval(STALLS)
  scratch.write('work/stall', '')
  t.is((await call('r_script', { name: 'x' })).status, 'running')
  t.is((await r.eval('y <- 2; x')).value, '[1] 1')
  t.regex((await run('')).text, /being checked/)
  t.regex((await call('r_interrupt')).text, /check was stopped/)
  await t.throwsAsync(r.script({ timeout: 300 }), { code: 'TIMEOUT' })
  await r.eval('unlink("stall")')
  let reply = await call('r_script', { name: 'x' })
  await waitFor(async () => reply.status === 'done' || ((reply = await run('')), false))
  t.is(reply.data.verdict, 'same')

  await r.eval('file.create("stall")')
  const pending = r.script()
  await r.eval('1')
  await Promise.all([t.throwsAsync(pending, { code: 'R_INTERRUPTED' }), r.close()])
})

test('the socket gives a script, and stops its check', async (t) => {
  const { socket, scratch } = await startUnrestricted(t)
  const r = await connect({ socket })
  t.teardown(() => r.close())
  await r.eval(STALLS)
  t.like(await r.script({ name: 'x' }), { verdict: 'same', culprit: null, statements: { kept: 1, total: 1 } })
  scratch.write('work/stall', '')
  const pending = t.throwsAsync(r.script(), { code: 'R_INTERRUPTED' })
  await r.eval('1')
  t.true(await r.interrupt())
  await pending
  await t.throwsAsync(r.script({ name: 1 }), { code: 'INVALID_PARAMS' })
})

test('the console gives a script, from the folder that the person went to', async (t) => {
  const person = await openConsole(t)
  person.scratch.write('work/study/in.txt', '4\n')
  await person.enter(':cd study')
  await person.enter('x <- scan("in.txt", quiet = TRUE); y <- 2; x + 1')
  t.regex(await person.enter(':script x > x.R'), /^Proven: /)
  t.is(await person.enter('.Last.value'), '[1] 5')
  t.deepEqual(bodyOf({ text: readFileSync(person.scratch.path('work/study/x.R'), 'utf8') }), [
    'x <- scan("in.txt", quiet = TRUE)',
  ])
})

if (isLinux) {
  test('a check that cannot be confined runs only when it is asked for', async (t) => {
    const scratch = new Scratch(t)
    const { run, call } = await startMcp(t, ['--no-sandbox'], scratch, [compile(scratch, 'without'), 'landlock'])
    await run('x <- 1; cat("ran\\n", file = "~/log", append = TRUE)')
    const unasked = await call('r_script', { name: 'x' })
    t.regex(unasked.text, /Not proven.*no Landlock.*check set to true/)
    t.is(readFileSync(scratch.path('home/log'), 'utf8'), 'ran\n')
    t.regex((await call('r_script', { name: 'x', check: true })).text, /Proven.*was not confined/)
  })
}
