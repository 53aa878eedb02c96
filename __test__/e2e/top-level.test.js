import { startUnrestricted } from '../helpers/headless.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

test('output, messages and the value come back apart', async (t) => {
  const r = await startUnrestricted(t)
  t.deepEqual(await r.evaluate('cat("out\\n"); message("note"); 2 + 3'), {
    stdout: 'out\n',
    stderr: 'note\n',
    value: '[1] 5',
    error: null,
  })
  t.is(await r.value('y <- 4'), null)
  t.is(await r.value('y; invisible(y)'), null)
  t.is(await r.value('NULL'), 'NULL')
  t.is(await r.value('# only a comment'), null)
})

test('code runs with no frame around it and leaves only its own objects', async (t) => {
  const r = await startUnrestricted(t)
  t.is(await r.value('c(sys.nframe(), interactive())'), '[1] 0 1')
  await r.evaluate('answer <- 40 + 2')
  t.is(await r.value('.Last.value'), '[1] 42')
  t.is(await r.value('1; .Last.value + 1'), '[1] 2')
  t.is(await r.value('ls(all.names = TRUE)'), '[1] "answer"')
})

test('redefining base functions does not break the session', async (t) => {
  const r = await startUnrestricted(t)
  await r.evaluate('invisible <- sink.number <- identical <- conditionMessage <- function(...) base::stop("masked")')
  t.is(await r.value('1'), '[1] 1')
  t.is((await r.evaluate('stop("mine")')).error, 'mine')
})

test('an earlier value is printed for its effects, and its text is dropped', async (t) => {
  const r = await startUnrestricted(t)
  const code =
    'print.figure <- function(x, ...) { drawn <<- TRUE; cat("figure") }; structure(0, class = "figure"); drawn'
  t.like(await r.evaluate(code), { stdout: '', value: '[1] TRUE' })
})

test('a function prints as it was written', async (t) => {
  const r = await startUnrestricted(t)
  t.is(await r.value('f <- function(x)   x # why\nf'), 'function(x)   x')
})

test('a sink lasts across requests, and takes everything but the last value', async (t) => {
  const r = await startUnrestricted(t)
  await r.evaluate('log <- tempfile(); sink(log)')
  t.is((await r.evaluate('print("diverted")')).stdout, '')
  t.is(await r.value('"earlier"; 3 * 3'), '[1] 9')
  t.is((await r.evaluate('print.bad <- function(x) stop("no"); structure(1, class = "bad")')).error, 'no')
  await r.evaluate('sink()')
  t.is(await r.text('sink.number(), readLines(log)'), '0 [1] "diverted" [1] "earlier"')
})

test('closing every connection loses nothing', async (t) => {
  const r = await startUnrestricted(t)
  t.is((await r.evaluate('closeAllConnections(); print("alive")')).stdout, '[1] "alive"\n')
})

test('a line far longer than the console buffer arrives whole', async (t) => {
  const r = await startUnrestricted(t)
  t.is(await r.value(`nchar("${'ñ語😀'.repeat(3000)}")`), '[1] 9000')
})

test('code saved on Windows runs like any other', async (t) => {
  const r = await startUnrestricted(t)
  t.is(await r.value('\uFEFFx <- "a\r\nb"\r\nnchar(x)\r\n'), '[1] 3')
})

test('R is UTF-8 with no locale, or with one that is not installed', async (t) => {
  for (const LANG of [undefined, 'xx_XX.UTF-8']) {
    const r = await startUnrestricted(t, [], { env: { LANG } })
    t.is(await r.value('toupper("é語")'), '[1] "É語"')
    t.is(r.child.err, '')
  }
})

test('help, the pager and the browser give plain text', async (t) => {
  const r = await startUnrestricted(t)
  const { stdout } = await r.evaluate('print(help(median))')
  t.regex(stdout, /Median Value/)
  t.false(stdout.includes('\b'))
  t.regex(await r.value('?median'), /Median Value/)
  t.is((await r.evaluate('f <- tempfile(); writeLines("paged", f); file.show(f)')).stdout, 'paged\n')
  t.is((await r.evaluate('browseURL("https://example.org")')).stdout, 'https://example.org\n')
})

test('each page of a plot is a PNG in the temp folder', async (t) => {
  const r = await startUnrestricted(t)
  await r.evaluate('plot(1); plot(2); dev.off()')
  const signatures =
    'sapply(dir(tempdir(), "^arf-headless-plot-.*png$", full.names = TRUE), function(f) rawToChar(readBin(f, "raw", 4)[-1]))'
  t.is(await r.text(signatures), 'PNG PNG')
  t.false(r.scratch.has('work/Rplots.pdf'))
})

test('a prompt is an error that quotes it, and takes no code for its answer', async (t) => {
  const r = await startUnrestricted(t)
  const { error, stdout } = await r.evaluate('city <- readline("100%s city? ")\ncat("after\\n")')
  t.regex(error, /"100%s city\? "/)
  t.is(stdout, '')
  t.is(await r.value('exists("city")'), '[1] FALSE')
  t.regex((await r.evaluate('menu(c("x", "y"))')).error, /Selection/)
  t.regex((await r.evaluate('scan()')).error, /asked for input/)
  t.regex((await r.evaluate('select.list(c("x", "y"), multiple = TRUE)')).error, /asked for input/)
  t.is(await r.value('readLines("stdin")'), 'character(0)')
})

test('code that opens an editor, a missing file or a demo goes on', async (t) => {
  // With a display, R would open its data editor for a table.
  const r = await startUnrestricted(t, [], { env: { DISPLAY: ':none' } })
  await r.evaluate('f <- function() 1 / 3; d <- iris; m <- diag(2) / 3; before <- list(f, d, m)')
  const unchanged = 'There is no editor here, so the object is unchanged.\n'
  const notOpened = (name) => `There is no editor here, so ${name} was not opened.\n`
  for (const [code, stdout] of [
    ['file.edit("a.R", "100%s.R")', notOpened('a.R') + notOpened('100%s.R')],
    ['edit(file = "a.R")', notOpened('a.R')],
    ...['f <- edit(f)', 'fix(f)', 'd <- edit(d)', 'fix(d)', 'm <- edit(m)', 'data.entry(d)'].map((code) => [
      code,
      unchanged,
    ]),
    ['file.show("a.R")', 'a.R does not exist.\n'],
    ['browseURL("a.html")', 'a.html\n'],
  ]) {
    const result = await r.evaluate(`${code}; identical(before, list(f, d, m))`)
    t.like(result, { stdout, error: null, value: '[1] TRUE' }, code)
  }
  t.is(await r.value('demo(scoping, echo = FALSE); 1'), '[1] 1')
})

test('the pause between two plots is no prompt', async (t) => {
  const r = await startUnrestricted(t)
  const { error, plots } = await r.evaluate('par(ask = TRUE); plot(1); plot(2)', { details: true })
  t.is(error, null)
  t.is(plots.length, 2)
})

test('plots still work after the temp folder is deleted', async (t) => {
  const r = await startUnrestricted(t)
  for (const code of ['plot(1)', 'plot(2)', 'abline(h = 2)']) {
    await r.value('unlink(tempdir(), recursive = TRUE)')
    t.is((await r.evaluate(code, { details: true })).plots.length, 1, code)
  }
})

test('browser() continues', async (t) => {
  const r = await startUnrestricted(t)
  t.is(await r.value('f <- function() { browser(); "on" }; f()'), '[1] "on"')
  t.is(await r.value('browser(); sys.nframe()'), '[1] 0')
  t.deepEqual(await r.evaluate('c <- "not run"; y <- f()'), {
    stdout: 'Called from: f()\n',
    stderr: '',
    value: null,
    error: null,
  })
  t.is(await r.value('.Last.value'), '[1] "on"')
})

test('callbacks run while idle, and their output and warnings go to the session', async (t) => {
  const r = await startUnrestricted(t)
  await r.loadNative()
  await r.evaluate('.Call("when_idle", quote(stop("idle error")))')
  await waitFor(() => r.child.err.includes('idle error'))
  await r.evaluate('.Call("when_idle", quote({ warning("idle warning"); cat("idle text\\n") }))')
  await waitFor(() => r.child.out.includes('idle text\n'))
  t.deepEqual(await r.evaluate('1'), { stdout: '', stderr: '', value: '[1] 1', error: null })
})

test('R finds its own folders and libraries, and not the traces of R CMD', async (t) => {
  const r = await startUnrestricted(t)
  t.is(
    await r.text('file.exists(file.path(R.home("doc"), "AUTHORS"), file.path(R.home("include"), "R.h"))'),
    'TRUE TRUE',
  )
  t.is(await r.value('lm(dist ~ speed, cars)$rank'), '[1] 2')
  t.is(await r.text('nzchar(Sys.getenv(c("R_CMD", "R_VERSION", "GLIBC_TUNABLES")))'), 'FALSE FALSE FALSE')
})
