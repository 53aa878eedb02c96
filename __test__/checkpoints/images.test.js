import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'

import { startSession } from 'arf'

import { checkpointsBeside, loadNative, text } from '../helpers/checkpoints.js'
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

async function startWithThread(t, options) {
  const { r, scratch } = await startOwn(t, options)
  await loadNative(r, scratch)
  await r.eval('.Call("start_thread")')
  return { r, scratch }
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

for (const writer of ['4.2', '4.6']) {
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
    [newer, /version 9, and this arf reads version 1/],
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

test("with a thread that arf doesn't know, a checkpoint is an image", async (t) => {
  const { r, scratch } = await startWithThread(t)
  await r.eval(
    `${WORKSPACE}; held <- list(.Call("make_pointer")); log <- file("log", "w"); held$log <- log; cat("kept", file = path <- tempfile())`,
  )
  const checkpoint = await r.checkpoint()
  t.is(checkpoint.kind, 'image')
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
  const { r } = await startWithThread(t, { recover: true })
  await r.eval('x <- 1')
  t.like(await t.throwsAsync(r.eval('x <- 2; .Call("segfault")')), { rolledBack: true })
  t.is(await text(r, 'x'), '1')
})

test('the call after which images are too slow says so, and the last checkpoint is kept', async (t) => {
  const { r } = await startWithThread(t, { recover: true })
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
  const { r } = await startWithThread(t)
  // The hook keeps the pipe from the garbage collector, and is not among the variables that an image holds.
  await r.eval('Sys.setenv(MINE = "1"); setHook("kept", list(pipe("exec cat", "w"))); sink("sunk"); plot(1)')
  const { lost } = await r.rollback(await r.checkpoint())
  t.regex(
    lost.join('; '),
    /^the open plot; the sink; the child process \w+ \(pid \d+\); the environment variable MINE$/,
  )
})
