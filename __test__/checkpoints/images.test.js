import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'

import { startSession } from 'arf'

import { checkpointsBeside, forceImages, text } from '../helpers/checkpoints.js'
import { rHomeArgs, startUnrestricted } from '../helpers/headless.js'
import { startMcp } from '../helpers/mcp.js'
import { waitUntilGone } from '../helpers/processes.js'
import { root, Scratch } from '../helpers/scratch.js'
import { placedIn, startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

const WORKSPACE = `x <- "é"; .hidden <- 1; shared <- new.env(); alias <- shared; add <- local({ n <- 1; function(m) n + m })
  fit <- lm(mpg ~ wt, mtcars); print.mine <- function(x) cat("mine"); constant <- 1; lockBinding("constant", globalenv())
  setClass("Point", representation(x = "numeric")); setGeneric("size", function(p) 0); setMethod("size", "Point", function(p) p@x)
  delayedAssign("lazy", stop("forced")); makeActiveBinding("active", function() x, globalenv())
  library(tools); options(digits = 4, mine = TRUE); set.seed(1)`
const CHECK = `x, .hidden, identical(shared, alias), add(1), coef(fit)[[2]], size(new("Point", x = 3)), active, file_ext("a.b"),
  bindingIsLocked("constant", globalenv()), getOption("mine"), runif(1), tryCatch(lazy, error = conditionMessage)`
const EXPECTED = 'é 1 TRUE 2 -5.344 3 é b TRUE TRUE 0.2655 forced'

async function startWithImages(t, options) {
  const { r, scratch } = await startOwn(t, options)
  await forceImages(r, scratch)
  return { r, scratch }
}

async function saved(t, r) {
  const path = new Scratch(t).path('saved.arf')
  await r.save(path)
  return path
}

test('an image is private and whole, and a session starts from it', async (t) => {
  const { r, scratch } = await startOwn(t)
  await r.eval(`${WORKSPACE}; dir.create("sub"); setwd("sub")`)
  const path = scratch.path('home/work.arf')
  t.deepEqual(await r.save(path), { lost: [] })
  t.deepEqual([statSync(path).mode & 0o777, readdirSync(scratch.path('home'))], [0o600, ['work.arf']])

  const { r: restored } = await startOwn(t, { restore: path })
  t.deepEqual(
    [await text(restored, CHECK), await text(restored, 'basename(getwd())'), restored.lost],
    [EXPECTED, 'sub', []],
  )
  await restored.restart()
  t.is(await text(restored, 'exists("x")'), 'FALSE')

  t.is(await (await startUnrestricted(t, ['--restore-from', path])).text(CHECK), EXPECTED)
  t.is((await scratch.arf([...rHomeArgs, '--restore-from', path, '-e', 'cat(x)'])).stdout, 'é')
  t.is((await (await startMcp(t, ['--restore-from', path])).run('cat(x)')).text, 'é')
})

const STATE = `library(splines, exclude = "bs"); library(tools, include.only = "file_ext"); detach("package:datasets")
  library(parallel, pos = "package:utils"); shelf <- attach(list(kept = 1), pos = 3, name = "shelf")
  attach(list(kept = 2), pos = 4, name = "shelf", warn.conflicts = FALSE)
  .S3method("toString", "mine", function(x, ...) "registered"); .S3method("format", "Date", function(x, ...) "replaced")
  .S3method("head", "mine", rev); setHook("mine", function() "hooked")
  Sys.setlocale("LC_COLLATE", "C"); palette(c("red", "blue")); Sys.umask("027")`
const STATE_CHECK = `sub("package:", "", search()), exists("bs"), exists("ns"), exists("toTitleCase"), exists("file_ext"), kept,
  get("kept", 4), identical(shelf, pos.to.env(3)), toString(structure(1, class = "mine")), format(Sys.Date()),
  head(structure(1:2, class = "mine")), getHook("mine")[[1]](), Sys.getlocale("LC_COLLATE"), palette(), format(Sys.umask())`
const STATE_EXPECTED = [
  '.GlobalEnv tools shelf shelf splines stats graphics grDevices parallel utils methods Autoloads base',
  'FALSE TRUE FALSE TRUE 1 2 TRUE registered replaced 2 1 hooked C red blue 27',
].join(' ')

test('an undo from an image keeps the search path, methods, hooks and settings', async (t) => {
  const { r } = await startWithImages(t, { recover: true })
  await r.eval(STATE)
  t.is(await text(r, STATE_CHECK), STATE_EXPECTED)
  t.deepEqual((await r.undo()).lost, [])
  t.is(await text(r, STATE_CHECK), STATE_EXPECTED)
  // The R that took up the image can make another.
  const { r: again } = await startOwn(t, { restore: await saved(t, r) })
  t.is(await text(again, STATE_CHECK), STATE_EXPECTED)
})

test('an image brings a package from the library that it was loaded from, and says if its version has changed', async (t) => {
  const { r, scratch } = await startOwn(t)
  const install = async (library, version) => {
    scratch.write('work/tiny/DESCRIPTION', `Package: tiny\nVersion: ${version}\n`)
    scratch.write('work/tiny/R/tiny.R', `version <- function() "${version}"`)
    scratch.write('work/tiny/NAMESPACE', 'export(version)')
    mkdirSync(scratch.path(`work/${library}`), { recursive: true })
    await r.eval(`system2(R.home("bin/R"), "CMD INSTALL --no-test-load --no-byte-compile -l ${library} tiny")`)
  }
  await install('usual', '1.0')
  await install('other', '2.0')
  await r.eval('.libPaths("usual"); library(tiny, lib.loc = "other")')
  const restore = await saved(t, r)
  const { r: same } = await startOwn(t, { restore })
  t.is(await text(same, 'version()'), '2.0')
  t.regex(same.lost.join('; '), /^packages' own settings, .* since R is started afresh for an image$/)

  await install('other', '3.0')
  t.is((await startOwn(t, { restore })).r.lost[0], 'version 2.0 of the package tiny, since 3.0 is now installed')
})

test('a table counts towards the size of an automatic image once for each reference to it', async (t) => {
  const { r } = await startWithImages(t, { recover: true })
  t.is((await r.eval('table <- data.frame(x = runif(5e6))')).stderr, '')
  t.regex((await r.eval('tables <- rep(list(table), 25)')).stderr, /too large to save quickly/)
})

test('the variables that a compiled loop leaves are saved', async (t) => {
  const { r } = await startOwn(t)
  await r.eval('for (i in 1:3) total <- i * 2')
  const { r: restored } = await startOwn(t, { restore: await saved(t, r) })
  t.is(await text(restored, 'i, total'), '3 6')
})

test('a sandboxed session can save over the image that it began from', async (t) => {
  const { r, scratch } = await startOwn(t)
  const path = scratch.path('work/work.arf')
  await r.eval('x <- 0')
  await r.save(path)
  for (const expected of ['1', '2']) {
    const day = await startSession({ ...placedIn(scratch), sandbox: true, restore: path })
    t.teardown(() => day.close())
    t.is(await text(day, 'x <- x + 1'), expected)
    await day.save(path)
  }
})

for (const writer of ['4.2', '4.6']) {
  test(`an image of format 2 that R ${writer} wrote opens whole`, async (t) => {
    const { r } = await startOwn(t, { restore: `${root}__test__/fixtures/image-2-r${writer}.arf` })
    t.deepEqual([await text(r, CHECK), await text(r, STATE_CHECK), r.lost], [EXPECTED, STATE_EXPECTED, []])
  })

  test(`an image of format 1 that R ${writer} wrote opens whole`, async (t) => {
    const { r } = await startOwn(t, { restore: `${root}__test__/fixtures/image-1-r${writer}.arf` })
    t.deepEqual([await text(r, CHECK), r.lost], [EXPECTED, []])
  })
}

test('a cut or foreign file gets an error that says so', async (t) => {
  const scratch = new Scratch(t)
  const whole = readFileSync(`${root}__test__/fixtures/image-1-r4.2.arf`)
  const newer = Buffer.from(whole).fill(9, 12, 13)
  const damaged = Buffer.from(whole).fill(0xff, 9000, 9001)
  for (const [content, message] of [
    [whole.subarray(0, -1), /cut short/],
    [whole.subarray(0, 5), /cut short/],
    ['', /empty/],
    ['RDX3\nX\n', /not an arf image/],
    [newer, /version 9, and this arf reads versions 1 to 2/],
    [damaged, /damaged, as its checksum shows/],
  ]) {
    const restore = scratch.write('image', content)
    await t.throwsAsync(startSession({ ...placedIn(scratch), restore }), { code: 'STARTUP_FAILED', message })
  }
  const { code, stderr } = await scratch.arf(['headless', ...rHomeArgs, '--restore-from', 'missing'])
  t.regex(`${code} ${stderr}`, /^1 arf: cannot restore from .*missing: ENOENT/)
  t.deepEqual(readdirSync(scratch.path('tmp')), [])
})

test('a save that fails leaves the path as it was', async (t) => {
  const server = await startUnrestricted(t)
  const { scratch } = server
  const save = (name) => scratch.arf(['ipc', 'save', name])
  t.regex((await save('no/such/folder')).error.message, /could not be saved to .*ENOENT/)
  mkdirSync(scratch.path('work/folder'))
  t.is((await save('folder')).error.code, 'NO_CHECKPOINT')

  // R is killed while it writes, by the first thing that it asks of its variables.
  writeFileSync(scratch.path('work/old'), 'old')
  await server.evaluate(
    'assign("describe_setup", function(...) tools::pskill(Sys.getpid(), 9), environment(getOption("device")))',
  )
  t.is((await save('old')).error.code, 'R_EXITED')
  t.deepEqual(
    [readFileSync(scratch.path('work/old'), 'utf8'), readdirSync(scratch.cwd).sort()],
    ['old', ['folder', 'old']],
  )
})

test('with memory that is mapped for sharing, a checkpoint is an image', async (t) => {
  const { r, scratch } = await startWithImages(t)
  await r.eval(
    `${WORKSPACE}; held <- list(.Call("make_pointer")); log <- file("log", "w"); held$log <- log; cat("kept", file = path <- tempfile())`,
  )
  const checkpoint = await r.checkpoint()
  t.is(checkpoint.kind, 'image')
  t.regex(checkpoint.reason, /^R /)
  const fork = await r.fork({ keepSeed: true })
  await r.eval('rm(x, add); y <- 1')

  const lost = ['held', 'log'].map((name) => `the external pointer or connection in \`${name}\``)
  t.deepEqual([await r.rollback(checkpoint), fork.lost], [{ lost }, lost])
  await r.eval('other <- file("other", "w")')
  for (const use of ['writeLines("x", log)', 'cat("x", file = held$log)'])
    await t.throwsAsync(r.eval(use), { message: /was lost when the workspace went back/ })
  await r.eval('close(log); writeLines("x", other)')
  t.is(await text(r, `${CHECK}, exists("y"), readLines(path, warn = FALSE)`), `${EXPECTED} FALSE kept`)
  await r.close()
  t.is(await text(fork, `${CHECK}, readLines(path, warn = FALSE)`), `${EXPECTED} kept`)
  await fork.close()
  t.deepEqual(readdirSync(scratch.path('tmp')), [])
})

test('automatic images undo and recover', async (t) => {
  const { r } = await startWithImages(t, { recover: true })
  await r.eval('x <- 1')
  t.like(await t.throwsAsync(r.eval('x <- 2; .Call("segfault")')), { rolledBack: true })
  t.is(await text(r, 'x'), '1')
})

test('the call after which images are too slow says so, and the last checkpoint is kept', async (t) => {
  const { r } = await startWithImages(t, { recover: true })
  const { stderr, warnings } = await r.eval('x <- numeric(2e7)')
  t.regex(stderr, /^Warning: Code from here on can't be undone: R can't be forked, since .* too large to save quickly/)
  t.is(`Warning: ${warnings[0]}\n`, stderr)
  for (let count = 1; count <= 10; count++) t.is((await r.eval(`x[1] <- ${count}`)).stderr, '')
  await t.throwsAsync(r.undo(), {
    code: 'NO_CHECKPOINT',
    message: /too large to save quickly. Undoing 11 steps is possible, and goes back to before `x <- numeric\(2e7\)`$/,
  })
  t.is((await r.undo({ steps: 11 })).undone.length, 11)
  t.like(await r.eval('cat(exists("x"))'), { stdout: 'FALSE', stderr: '' })
})

test('a call whose checkpoint was killed says that it has none', async (t) => {
  const { r } = await startOwn(t, { recover: true })
  const onInput = async () => {
    const checkpoints = checkpointsBeside(r.pid)
    for (const pid of checkpoints) process.kill(pid, 'SIGKILL')
    await waitUntilGone(...checkpoints)
    return ''
  }
  t.regex(
    (await r.eval('x <- readline()', { onInput })).stderr,
    /This code can't be undone: its checkpoint has been killed/,
  )
  await t.throwsAsync(r.undo(), { message: /No step can be undone$/ })
})

test('an image names the state that it does not hold', async (t) => {
  const { r } = await startWithImages(t)
  // The hook keeps the pipe from the garbage collector, and is not among the variables that an image holds.
  await r.eval('Sys.setenv(MINE = "1"); setHook("kept", list(pipe("exec cat", "w"))); sink("sunk"); plot(1)')
  await r.eval('addTaskCallback(function(...) TRUE, name = "mine"); globalCallingHandlers(message = function(m) NULL)')
  const { lost } = await r.rollback(await r.checkpoint())
  t.regex(
    lost.join('; '),
    /^the open plot; the sink; the child process \w+ \(pid \d+\); the task callback mine; the global calling handler for message; the environment variable MINE$/,
  )
})
