// Keeping a workspace in a file that its owner names.
import { copyFileSync, readFileSync } from 'node:fs'

import { createPool, startSession } from 'arf'

import { forceImages, text } from '../helpers/checkpoints.js'
import { startUnrestricted } from '../helpers/headless.js'
import { filesIn, sizeOf, SLOW_TO_WRITE } from '../helpers/keep.js'
import { root, Scratch } from '../helpers/scratch.js'
import { placedIn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'
import { useTools } from '../helpers/tools.js'
import { waitFor } from '../helpers/wait.js'

const FIXTURE = `${root}__test__/fixtures/kept-1.arf`

function openFile(t) {
  const scratch = new Scratch(t)
  const keep = scratch.path('kept/study')
  const start = async (options) => {
    const r = await startSession({ ...placedIn(scratch), keep, ...options })
    t.teardown(() => r.close())
    return r
  }
  return { scratch, keep, start }
}

const stepsOf = (r) => r.ownWorkspace.lineage.entries.map(({ code, name }) => code ?? name)

test('a session goes on from the last, with its seed and its steps, and without what was undone', async (t) => {
  const { start } = openFile(t)
  const first = await start({ recover: true })
  await first.set('given', [1, 2])
  await first.eval('set.seed(1); con <- file("a", "w"); nchar(password <- "hunter2hunter2")')
  await first.eval('given <- NULL')
  await first.undo()
  await t.throwsAsync(start(), { code: 'STARTUP_FAILED', message: /another session is keeping its workspace there/ })
  await first.close()

  const r = await start()
  t.deepEqual([first.resumed, r.resumed, r.lost], [false, true, ['the external pointer or connection in `con`']])
  t.is(stepsOf(r).length, 2)
  t.notRegex(stepsOf(r)[1], /hunter2/)
  t.is(await text(r, 'given, runif(1)'), '1 2 0.2655087')
  t.regex(useTools(r).instructions, /was resumed from an earlier session.*connection in `con`/)
})

test('a file of version 1 opens, and one that is damaged or newer is refused and left alone', async (t) => {
  const { scratch, keep, start } = openFile(t)
  const whole = readFileSync(FIXTURE)
  for (const [bytes, message] of [
    [whole.subarray(0, -9), /cut short/],
    [Buffer.from(whole).fill(7, 200, 210), /damaged, as its checksum shows/],
    [Buffer.from(whole).fill(2, 12, 13), /version 2, and this arf reads version 1/],
    [Buffer.from('my notes'), /not a workspace that arf has kept/],
  ]) {
    scratch.write('kept/study', bytes)
    await t.throwsAsync(start(), { code: 'STARTUP_FAILED', message })
    t.true(readFileSync(keep).equals(bytes))
  }
  copyFileSync(FIXTURE, keep)
  const r = await start()
  t.deepEqual(stepsOf(r), ['given', 'library(splines); fit <- lm(mpg ~ wt, mtcars)', 'R.version.string'])
  t.is(r.ownWorkspace.lineage.entries[0].data.length, 38)
  t.is(await text(r, 'given, round(sigma(fit), 2), exists("ns")'), '1 2 3.05 TRUE')
})

test("an empty path is refused, as are a file that R could write and a confined R's file with no sandbox", async (t) => {
  const { scratch, start } = openFile(t)
  for (const options of [{ cwd: '' }, { cwd: null }, { keep: '' }])
    await t.throwsAsync(start(options), { code: 'INVALID_PARAMS', message: /must be a (folder|file)'s path/ })
  t.throws(() => createPool({ cwd: '' }), { code: 'INVALID_PARAMS' })
  await t.throwsAsync(start({ sandbox: true, keep: scratch.path('work/study') }), { message: /must be outside/ })
  const confined = await start({ sandbox: true })
  await confined.eval('x <- 1')
  await confined.close()
  await t.throwsAsync(start(), { message: /an R in a sandbox wrote it, and this R has none/ })
})

test("an R that can't be forked writes for itself, and stops for a call", async (t) => {
  const { scratch, start } = openFile(t)
  const drafts = () => filesIn(scratch.path('kept'), /\.partial$/)
  const r = await start()
  await forceImages(r, scratch)
  await r.eval(`x <- ${SLOW_TO_WRITE}`)
  await waitFor(() => drafts().some((path) => sizeOf(path) > 1e6))
  await r.eval('x <- length(x)')
  t.false(scratch.has('kept/study'))
  await r.close()
  t.deepEqual(drafts(), [])
  t.is(await text(await start(), 'x'), '5000')
})

test('work that was finished is kept while R stays busy, and after R has quit or crashed', async (t) => {
  const { scratch, keep } = openFile(t)
  const pool = createPool(placedIn(scratch))
  t.teardown(() => pool.close())
  const first = await pool.acquire({ keep })
  await first.eval('x <- 1')
  const busy = first.eval('while (!file.exists("go")) Sys.sleep(0.01); x <- 2')
  await waitFor(() => scratch.has('kept/study'))
  scratch.write('work/go', '')
  await busy
  t.like(await t.throwsAsync(first.eval('tools::pskill(Sys.getpid(), 9)')), { workspace: 'rolledBack' })
  await first.eval('x <- x + 1')
  await t.throwsAsync(first.eval('quit()'), { code: 'R_EXITED' })
  await first.close()

  const second = await pool.acquire({ keep })
  t.teardown(() => second.close())
  t.is(await text(second, 'x'), '3')
})

test("a socket's session is kept with --keep", async (t) => {
  const { scratch, keep } = openFile(t)
  const first = await startUnrestricted(t, ['--keep', keep], { scratch })
  await first.value('x <- 3; con <- file("a", "w")')
  await first.rpc('shutdown')
  await first.child.done
  const second = await startUnrestricted(t, ['--keep', keep], { scratch })
  t.is(await second.value('x'), '[1] 3')
  t.regex(second.info.warnings.join(), /has lost the external pointer or connection in `con`/)
})

test("the example's users keep their own work when the service is killed", async (t) => {
  const scratch = new Scratch(t)
  const users = ['ann', 'bob', 'cy']
  const serve = async () => {
    const env = { ARF_R_HOME: process.env.ARF_TEST_R_HOME }
    const child = scratch.spawn(process.execPath, [`${root}examples/many-users.js`, 'data', '0'], { env })
    const [port] = await waitFor(
      () => /\d+/.exec(child.out),
      () => child.err,
    )
    const post = async (path, body) =>
      (await fetch(`http://127.0.0.1:${port}/${path}`, { method: 'POST', body })).text()
    return { child, post }
  }
  const before = await serve()
  for (const user of users) {
    t.is(await before.post(`${user}/upload`, `owner\n${user}\n`), 'Saved\n')
    await before.post(`${user}/eval`, 'd <- read.csv("upload.csv"); unlink("upload.csv")')
  }
  const isKept = (user) =>
    scratch.has('work/data/kept', user) && readFileSync(scratch.path('work/data/kept', user)).includes('"names":["d"]')
  await waitFor(() => users.every(isKept))
  before.child.kill('SIGKILL')
  await before.child.done

  const { child, post } = await serve()
  for (const user of users) t.is(await post(`${user}/eval`, 'cat(d$owner, exists("ns"))'), `${user} TRUE`)
  t.regex(await post('ann/eval', 'readBin("../../kept/bob", "raw")'), /^R_ERROR/)
  t.regex(await post('ann/eval', 'quit()'), /^R_EXITED/)
  t.is(await post('ann/eval', 'cat(d$owner)'), 'ann')
  child.kill('SIGTERM')
  t.like(await child.done, { code: 0, stderr: '' })
})
