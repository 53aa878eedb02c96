import { mkdirSync, writeFileSync } from 'node:fs'

import { forBothWays, startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

const changesOf = async (r, code) => (await r.eval(code, { changes: true })).changes
const changedBy = async (r, code) => (await changesOf(r, code)).variables.map(({ name }) => name).join()

forBothWays('changes are data, on a result and on an error', async (t, r) => {
  t.false('changes' in (await r.eval('d <- cars; old <- "a"; library(splines)')))
  t.deepEqual(
    await changesOf(
      r,
      'd <- d[1:2, ]; m <- diag(2); rm(old); library(tools); detach("package:splines"); cat(1, file = "f")',
    ),
    {
      variables: [
        { name: 'd', before: { class: 'data.frame', shape: [50, 2] }, after: { class: 'data.frame', shape: [2, 2] } },
        { name: 'm', before: null, after: { class: 'matrix', shape: [2, 2] } },
        { name: 'old', before: { class: 'character', shape: [1] }, after: null },
      ],
      omitted: 0,
      attached: ['tools'],
      detached: ['splines'],
      files: ['f'],
      overwritten: [],
      deleted: [],
      diverted: { plots: null, text: null },
    },
  )
  const failing = 'half <- 1; cat(2, file = "g")\nstop()\n3'
  t.like(await t.throwsAsync(r.eval(failing, { changes: true, atomic: true })), {
    changes: { variables: [], files: ['g'] },
  })
  t.like(await t.throwsAsync(r.eval(failing, { changes: true })), {
    line: 2,
    lastLine: 2,
    unrunLine: 3,
    changes: { variables: [{ name: 'half' }] },
  })
})

test('a change in place is seen, and looking is no change', async (t) => {
  const { r } = await startOwn(t)
  await r.eval(`big <- runif(1e6); sorted <- sort(big); seq <- 1:1e9; d <- mtcars; e <- new.env(); s <- "a"; fit <- lm(mpg ~ wt, d)
    f <- function(x) x; bump <- function() d$mpg[3] <<- 0; delayedAssign("lazy", 1); makeActiveBinding("active", stop, globalenv())`)
  for (const [code, changed] of [
    ['big[123457] <- 0', 'big'],
    ['sorted[500001] <- 0', 'sorted'],
    ['bump()', 'd'],
    ['names(d)[1] <- "m"', 'd'],
    ['e$n <- 1', 'e'],
    ['s <- "b"', 's'],
    ['größe <- é <- 1', 'größe,é'],
    ['debug(setdiff); seq <- 1:1e9', ''],
    ['undebug(setdiff)', ''],
    ['for (i in 1:3) f(i); rm(i); summary(fit); head(seq); sum(big); print(d); gc(); s <- "b"; lazy', ''],
  ])
    t.is(await changedBy(r, code), changed, code)
})

test('a change in place is seen between checkpoints, forks and undos', async (t) => {
  const { r } = await startOwn(t, { recover: true })
  await r.eval('big <- runif(1e6); same <- function() big + 0; poke <- function() big[400001] <<- runif(1)')
  const read = ['length(big)', '']
  const withFork = 'big[654321] <- runif(1); child <- parallel::mcparallel(Sys.sleep(600)); rm(child)'
  for (const [code, changed] of [
    read,
    read,
    ['big[123457] <- 0', 'big'],
    read,
    ['big[123457] <- 0', ''],
    ['big[123457] <- 1', 'big'],
    ['big <- same()', ''],
    read,
    ...(process.platform === 'win32' ? [] : [[withFork, 'big'], read]),
  ])
    t.is(await changedBy(r, code), changed, code)
  // This change belongs to no report, and the hashes from before it must not outlast the next checkpoint.
  await r.eval('poke()')
  t.is(await changedBy(r, 'big[400001] <- big[400001]'), '')
  t.is(await changedBy(r, 'big[777777] <- 2'), 'big')
  await r.undo()
  t.is(await changedBy(r, 'length(big)'), '')
  t.is(await changedBy(r, 'big[777777] <- 2'), 'big')
})

test("what other code did between two requests is not the second one's change", async (t) => {
  const { r } = await startOwn(t)
  await changesOf(r, 'x <- 1; delayedAssign("lazy", 1:3)')
  await r.set('x', 'a')
  await r.eval('y <- 1')
  t.is(await changedBy(r, 'lazy'), '')
  t.like(await changesOf(r, 'rm(x, lazy)'), {
    variables: [
      { name: 'lazy', before: { class: 'integer', shape: [3] } },
      { name: 'x', before: { class: 'character' } },
    ],
  })
})

test('finding changes forces no promise, and makes R copy nothing', async (t) => {
  const { r } = await startOwn(t)
  await changesOf(r, 'delayedAssign("lazy", stop("forced")); x <- runif(10); at <- tracemem(x)')
  t.like(await r.eval('x[1] <- 0; identical(tracemem(x), at)', { changes: true }), { stdout: '', value: '[1] TRUE' })
  t.like(await changesOf(r, 'for (i in 1:1500) assign(paste0("v", i), i)'), {
    omitted: 501,
    variables: { length: 1000 },
  })
})

test('written files are found below the working folder, however many it holds', async (t) => {
  const { r, scratch } = await startOwn(t)
  mkdirSync(scratch.path('work/many'))
  for (let count = 0; count < 3000; count++) writeFileSync(scratch.path(`work/many/${count}`), '')
  const written = async (code) => (await changesOf(r, code)).files
  t.deepEqual(await written('cat(1, file = "many/1500"); readLines("many/7"); cat(1, file = "x"); unlink("x")'), [
    'many/1500',
  ])
  t.deepEqual(await written('dir.create("a/b", recursive = TRUE); system("echo > a/b/c")'), ['a/b/c'])
  t.deepEqual(await written('unlink(dir("many", full.names = TRUE)); cat(1, file = "last")'), ['last'])
  scratch.write('work/by-someone-else', '')
  t.deepEqual(await written('cat(1, file = "a/b/d"); setwd("a")'), ['a/b/d'])
  t.deepEqual(await written('cat(1, file = "b/d")'), ['b/d'])
})

test("an error has its statement's line, and its whole traceback", async (t) => {
  const { r } = await startOwn(t)
  for (const [code, line] of [
    ['1\r\n\r\n# note\r\nstop("x")', 4],
    ['if (TRUE) {\n  1\n  log("a")\n}', 3],
    ['for (i in 1:3) {\n  i\n  if (i == 2) log("a")\n}', 3],
    ['f <- function() {\n  stop("x")\n}\n\nf()', 5],
    ['#line 90 "other.R"\nstop("x")', 2],
    ['1\n)', 2],
  ])
    t.like(await t.throwsAsync(r.eval(code)), { line }, code)
  t.like(await t.throwsAsync(r.eval('f()')), { traceback: ['f()', 'stop("x")'] })
})
