import { execFileSync } from 'node:child_process'
import { existsSync, readdirSync } from 'node:fs'

import { createPool } from 'arf'

import { text } from '../helpers/checkpoints.js'
import { isAlive } from '../helpers/processes.js'
import { root, Scratch } from '../helpers/scratch.js'
import { placedIn, startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

async function forkOf(t, r, options) {
  const fork = await r.fork(options)
  t.teardown(() => fork.close())
  return fork
}

test('a fork has the workspace, and is independent and parallel', async (t) => {
  const { r } = await startOwn(t)
  await r.eval('x <- 1')
  const fork = await forkOf(t, r)
  // Each waits for the other, so neither could finish if they took turns.
  const meet = (mine, theirs) =>
    `x <- "${mine}"; file.create("${mine}"); while (!file.exists("${theirs}")) Sys.sleep(0.01)`
  t.is(await text(fork, 'x'), '1')
  await Promise.all([r.eval(meet('a', 'b')), fork.eval(meet('b', 'a'))])
  t.deepEqual([await text(r, 'x'), await text(fork, 'x')], ['a', 'b'])
  t.not(await text(fork, 'tempdir()'), await text(r, 'tempdir()'))

  await t.throwsAsync(fork.eval('tools::pskill(Sys.getpid(), tools::SIGKILL)'), {
    code: 'R_EXITED',
    message: /SIGKILL/,
  })
  t.is(await text(r, 'x'), 'a')
  await fork.restart()
  t.is(await text(fork, 'exists("x")'), 'FALSE')
})

test("a fork outlives its parent, and can read the parent's temp files until it is closed", async (t) => {
  const { r, scratch } = await startOwn(t)
  await r.eval('writeLines("kept", path <- tempfile())')
  const child = await r.fork()
  const grandchild = await child.fork()
  const pids = [r.pid, child.pid, grandchild.pid]
  await r.close()
  await child.close()
  t.deepEqual(pids.map(isAlive), [false, false, true])
  t.is(await text(grandchild, 'readLines(path)'), 'kept')
  t.true(existsSync((await grandchild.eval('plot(1)')).plots[0].path))
  await grandchild.rollback(await grandchild.checkpoint())
  await grandchild.close()
  t.deepEqual(readdirSync(scratch.path('tmp')), [])
})

test('each fork has a random stream of its own, unless it keeps the seed', async (t) => {
  const { r } = await startOwn(t)
  for (const start of ['', 'set.seed(1)', 'RNGkind("L\'Ecuyer-CMRG"); set.seed(1)']) {
    await r.eval(start)
    const forks = await Promise.all([1, 2, 3, 4].map(() => forkOf(t, r)))
    t.is(new Set(await Promise.all(forks.map((fork) => text(fork, 'sample(1e6, 3)')))).size, 4, start)
    t.is(await text(forks[0], 'RNGkind()'), await text(r, 'RNGkind()'))
  }
  t.is(await text(await forkOf(t, r, { keepSeed: true }), 'runif(2)'), await text(r, 'runif(2)'))
})

test('a pool runs its setup once, and hands out forks with their own streams', async (t) => {
  const scratch = new Scratch(t)
  for (const setup of ['set.seed(1); x <- 42; cat(1, file = "ran", append = TRUE)', (r) => r.set('x', 42)]) {
    const pool = createPool({ ...placedIn(scratch), size: 2, setup })
    const sessions = await Promise.all([1, 2, 3, 4].map(() => pool.acquire()))
    await pool.close()
    const seen = await Promise.all(sessions.map((r) => text(r, '(x <- x + 1), runif(1)')))
    t.deepEqual([new Set(seen).size, seen.every((line) => line.startsWith('43 '))], [4, true])
    t.is(await text(sessions[0], 'readLines("ran", warn = FALSE)'), '1')
    await Promise.all(sessions.map((r) => r.close()))
  }
  t.deepEqual(readdirSync(scratch.path('tmp')), [])

  const broken = createPool({ ...placedIn(scratch), setup: 'stop("no data")' })
  await t.throwsAsync(broken.acquire(), { code: 'R_ERROR', message: 'no data' })
  await broken.close()
})

test('OpenMP and BLAS work in a copy, with all their threads', async (t) => {
  const { r, scratch } = await startOwn(t)
  const library = scratch.path('openmp.so')
  execFileSync('cc', ['-shared', '-fPIC', '-fopenmp', '-o', library, `${root}__test__/fixtures/openmp.c`])
  await r.eval(
    `dyn.load("${library}"); work <- function() c(.C("count_threads", 0L)[[1]], sum(crossprod(matrix(1, 400, 400))))`,
  )
  t.is(await text(r, 'work()'), '3 6.4e+07')
  const checkpoint = await r.checkpoint()
  t.is(checkpoint.kind, 'fork')
  t.is(await text(r, 'work()'), '3 6.4e+07')
  t.is(await text(await forkOf(t, r), 'work()'), '3 6.4e+07')
  await r.rollback(checkpoint)
  t.is(await text(r, 'work()'), '3 6.4e+07')
})

test("a fork runs its own finalizers, and not those of its parent's objects", async (t) => {
  const { r } = await startOwn(t)
  await r.eval(`tidy <- function(path) { file.create(path); e <- new.env(); reg.finalizer(e, function(e) unlink(path), onexit = TRUE); e }
    a <- tidy("a"); b <- tidy("b")`)
  const fork = await r.fork()
  await fork.eval('rm(a); gc(); own <- tidy("own")')
  await fork.close()
  t.is(await text(r, 'dir()'), 'a b')
})

test('forks share neither the streams nor the port of parallel', async (t) => {
  const { r } = await startOwn(t)
  await r.eval(`RNGkind("L'Ecuyer-CMRG"); set.seed(1); parallel::mc.reset.stream()`)
  const forks = [await r.fork(), await r.fork()]
  t.teardown(() => Promise.all(forks.map((fork) => fork.close())))
  for (const code of [
    'parallel::mccollect(parallel::mcparallel(runif(1)))[[1]]',
    'parallel:::getClusterOption("port")',
  ])
    t.not(await text(forks[0], code), await text(forks[1], code))
})
