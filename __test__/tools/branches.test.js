import { readFileSync } from 'node:fs'

import { startUnrestricted } from '../helpers/headless.js'
import { startMcp } from '../helpers/mcp.js'
import { isAlive } from '../helpers/processes.js'
import { startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'
import { startShared } from '../helpers/tools.js'
import { waitFor } from '../helpers/wait.js'

const isLinux = process.platform === 'linux'
const waitForFile = (name) => `while (!file.exists("${name}")) Sys.sleep(0.01)`
const plain = { as: 'plain' }

/** Runs the test on the model's own R, and on a session behind a socket. */
function forBothRs(title, body) {
  test(`${title} (own)`, async (t) => body(t, await startMcp(t)))
  test(`${title} (attached)`, async (t) => {
    const { socket, scratch } = await startUnrestricted(t, ['--recover'])
    await body(t, await startMcp(t, ['--socket', socket], scratch))
  })
}

forBothRs('branches run beside the main R, and a merge is one step', async (t, { run, call, scratch }) => {
  const inBranch = (branch, code, wait_ms) => call('r_eval', { branch, code, wait_ms })
  await run('d <- 1:3; fit <- "main"; same <- function() 1')
  const slow = await inBranch('slow', `${waitForFile('go')}; fit <- sum(d); "fitted"`, 0)
  t.regex(slow.text, /^\[Made the branch slow from the main R\.]\n\[running: .*Give those calls the branch slow\.]$/)
  t.is((await inBranch('quick', 'd <- d * 2L; d')).output, '[1] 2 4 6\n')
  t.is((await run('fit <- "changed"; for (i in 1:5) same(); d')).output, '[1] 1 2 3\n')
  t.regex((await run('')).text, /running in a branch.*: slow/)
  t.regex((await call('r_merge', { branch: 'slow', names: ['fit'] })).text, /^R_BUSY: The branch slow is still running/)

  scratch.write('work/go', '')
  await waitFor(async () => /\[In the branch slow, `while.*` has ended: done\./.test((await call('r_objects')).text))
  t.notRegex((await call('r_objects')).text, /branch/)
  t.regex((await call('r_merge', { branch: 'slow', names: ['fit', 'nope'] })).text, /has no variable nope/)
  const merged = await call('r_merge', { branch: 'slow', names: ['fit', 'same', 'd'] })
  t.regex(merged.text, /"fitted".*Merged fit, same, d from the branch slow, which has ended\.\n.*overwritten: fit\./s)
  t.is((await run('fit')).text, '[1] 6')
  t.regex((await call('r_undo', { steps: 2 })).text, /merge/)
  t.is((await run('fit')).text, '[1] "changed"')

  t.regex((await call('r_inspect', { name: 'd', branch: 'quick' })).text, /2.*6/s)
  t.regex((await call('r_merge', { branch: 'quick' })).text, /^Ended the branch quick/)
  t.is((await inBranch('quick', '')).text, 'INVALID_PARAMS: There is no branch quick. There are none')
  t.is((await inBranch('main', 'd')).text, '[1] 1 2 3')
})

forBothRs('while R is busy, looks and new branches start from before its code', async (t, { run, call, scratch }) => {
  await run('x <- 1')
  await call('r_eval', { code: `x <- 2; y <- 3; file.create("begun"); ${waitForFile('go')}`, wait_ms: 0 })
  await waitFor(() => scratch.has('work/begun'))
  const dated = '[R is busy, so this is from before the code that it is running.]\n'
  t.is((await call('r_objects')).text, `${dated}x: numeric = 1`)
  t.true((await call('r_inspect', { name: 'x' })).text.startsWith(dated))
  t.regex((await call('r_inspect', { name: 'y' })).text, /not found\nR is busy/)
  t.regex((await call('r_help', { query: 'sum' })).text, /^\[R is busy.*Sum of Vector/s)
  t.regex((await call('r_eval', { branch: 'b', code: 'x' })).text, /as that was before `x <- 2.*\n\[1] 1$/)

  scratch.write('work/go', '')
  t.is((await run('')).status, 'done')
  t.is((await call('r_objects')).text, 'x: numeric = 2\ny: numeric = 3')
  t.like(await call('r_merge', { branch: 'b', names: ['x'] }), { conflicts: ['x'] })
})

test('a branch can be undone, interrupted and crashed by itself, and ends with a restart', async (t) => {
  const { r, run, call } = await startShared(t)
  const inBranch = (code, wait_ms) => call('r_eval', { branch: 'b', code, wait_ms })
  await run('x <- 1')
  await inBranch('x <- 2')
  await inBranch('x <- 3')
  await call('r_undo', { branch: 'b' })
  await inBranch('Sys.sleep(600)', 0)
  t.regex((await call('r_interrupt')).text, /Nothing was running\. Code is running in a branch/)
  await call('r_interrupt', { branch: 'b' })
  t.is((await inBranch('tools::pskill(Sys.getpid(), 9)')).status, 'recovered')
  t.is((await inBranch('x')).text, '[1] 2')
  t.regex((await inBranch('quit()')).text, /That ended the branch/)
  const pid = Number((await inBranch('cat(Sys.getpid())')).data.output)
  t.is(await r.value('x', plain), 1)
  t.regex((await call('r_restart')).text, /These branches have ended: b\./)
  await waitFor(() => !isAlive(pid))
})

test('a variable with a connection leaves its branch open, and a merged one finds its methods and files', async (t) => {
  const { r } = await startOwn(t)
  await r.eval('.Last <- function() file.create("last")')
  const branch = await r.branch('b')
  await branch.eval(`
    log <- file("log.txt", "w"); path <- tempfile(); writeLines("kept", path)
    fit <- splines::interpSpline(1:5, (1:5)^2)`)
  t.deepEqual(await r.merge('b', ['log']), { conflicts: [], lost: ['log'], ended: false })
  t.like(await r.merge('b', ['fit', 'path']), { ended: true })
  t.deepEqual(await r.value('list(predict(fit, 2)$y, readLines(path), file.exists("last"))', plain), [4, 'kept', false])
  await t.throwsAsync(branch.eval('1'), { code: 'R_EXITED', message: /merged/ })
  await t.throwsAsync(r.merge('b'), { code: 'INVALID_PARAMS', message: /no branch "b"/ })
})

test('branches are limited in number, have none of their own, and end with their session', async (t) => {
  const { r } = await startOwn(t)
  const branches = await Promise.all([...'aabcdefgh'].map((name) => r.branch(name)))
  t.is(new Set(branches.map(({ pid }) => pid)).size, 8)
  await t.throwsAsync(r.branch('i'), { message: /at most 8 branches/ })
  await t.throwsAsync(branches[0].branch('i'), { message: /no branches/ })
  await t.throwsAsync(r.branch(''), { code: 'INVALID_PARAMS' })
  await branches[0].close()
  const { pid } = await r.branch('i')
  const running = t.throwsAsync(r.eval('Sys.sleep(600)'))
  await t.throwsAsync(r.objects({ stale: true }), { code: 'R_BUSY', message: /no checkpoint/ })
  await r.close()
  await running
  t.false(isAlive(pid))
})

test('a branch that was refused can be made later, and does not keep its session from closing', async (t) => {
  const { r } = await startOwn(t)
  await t.throwsAsync(r.eval('quit()'), { code: 'R_EXITED' })
  for (const name of ['a', 'b']) await t.throwsAsync(r.branch(name), { code: 'R_EXITED' })
  await r.restart()
  t.is(await (await r.branch('a')).value('1', plain), 1)
  await r.close()
})

test('a look that never ends on a checkpoint can be stopped, and leaves the running code alone', async (t) => {
  const { r, scratch } = await startOwn(t, { recover: true })
  await r.eval('delayedAssign("stuck", { file.create("looking"); repeat {} })')
  const running = r.eval(`${waitForFile('go')}; "ended"`)
  const controller = new AbortController()
  const looking = r.inspect('stuck', { stale: true, signal: controller.signal })
  await waitFor(() => scratch.has('work/looking'))
  controller.abort()
  t.like(await t.throwsAsync(looking), { code: 'R_INTERRUPTED', workspace: 'kept' })
  scratch.write('work/go', '')
  t.is((await running).value, '[1] "ended"')
})

if (isLinux) {
  test("a branch is confined, and an undo of its merge takes back its files but not the main R's", async (t) => {
    const { run, call, scratch } = await startShared(t, { sandbox: true })
    scratch.write('work/data.csv', 'original')
    t.true((await call('r_eval', { branch: 'b', code: 'writeLines("x", "../outside")' })).isError)
    await call('r_eval', { branch: 'b', code: 'x <- 1; cat("lost", file = "data.csv"); cat("x", file = tempfile())' })
    await run('cat("main", file = "main.txt")')
    await call('r_merge', { branch: 'b', names: ['x'] })
    t.like((await call('r_undo')).data.files, { restored: ['data.csv'], removed: [], failed: [], incomplete: false })
    t.is(readFileSync(scratch.path('work/data.csv'), 'utf8'), 'original')
    t.true(scratch.has('work/main.txt'))
  })

  test('branches share the memory cap, and what they inherit counts once', async (t) => {
    const { r } = await startOwn(t, { recover: true, maxMemory: 620 * 2 ** 20 })
    const fill = (name) => `${name} <- numeric(200 * 2^17) + 1; invisible(gc())`
    await r.eval(fill('common'))
    const [a, b] = await Promise.all([...'abcd'].map((name) => r.branch(name)))
    await a.eval(fill('own'))
    const error = await t.throwsAsync(b.eval(`${fill('own')}; Sys.sleep(60)`), { message: /memory cap/ })
    t.is(error.workspace, 'rolledBack')
    t.is(await a.value('own[1] + common[1]', plain), 2)
    t.is(await r.value('common[1]', plain), 1)
  })
}

test('a merged S4 object brings its class', async (t) => {
  const { r } = await startShared(t)
  const branch = await r.branch('b')
  await branch.eval('setClass("A", representation(a = "numeric")); setClass("B", contains = "A"); o <- new("B", a = 1)')
  await r.merge('b', ['o'])
  t.is((await r.eval('c(validObject(o, test = TRUE), is(o, "A"), new("B", a = 2)@a == 2)')).value, '[1] TRUE TRUE TRUE')
})
