// A host program and a model in one R.
import { readFileSync } from 'node:fs'
import { setImmediate } from 'node:timers/promises'

import { ref } from 'arf'

import { startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'
import { startShared, useTools } from '../helpers/tools.js'

const names = (r) => r.value('paste(ls(), collapse = " ")', { as: 'plain' })

test("the model can undo only its own calls, however many of the host's come between", async (t) => {
  const { r } = await startOwn(t, { recover: true })
  await r.set('sales', [1, 2])
  const { run, call } = useTools(r)
  await run('x <- 1')
  for (let count = 0; count < 12; count++) t.is(await names(r), 'sales x')
  t.like((await call('r_undo')).data, { undone: ['x <- 1'], kept: undefined })
  t.is(await names(r), 'sales')
  t.like(await call('r_undo'), { isError: true, text: 'NO_CHECKPOINT: There is nothing to undo' })
  t.like((await call('r_undo', { redo: true })).data, { redone: ['x <- 1'] })
  t.false('changes' in (await r.eval('1')))
})

test("an undo keeps the host's variables, packages and files, as the host left them", async (t) => {
  const { r, run, call, scratch } = await startShared(t, { sandbox: true })
  await run('a <- 1; old <- 0; writeLines("model", "model.txt")')
  await run('b <- 2')
  await r.set('upload', [1, 2, 3])
  await r.eval('library(splines); rm(old); writeLines("host", "host.txt")')
  await run('upload <- NULL')
  await r.call('assign', ['later', 4, ref('.GlobalEnv')])

  const { text, data } = await call('r_undo', { steps: 2 })
  t.deepEqual(data.undone, ['upload <- NULL', 'b <- 2'])
  t.regex(text, /apart from what the application has changed since: later, upload, old\./)
  t.is(await names(r), 'a later upload')
  await call('r_undo')
  t.deepEqual(await r.value('list(ls(), upload, search()[2])', { as: 'plain' }), [
    ['later', 'upload'],
    [1, 2, 3],
    'package:splines',
  ])
  t.is(readFileSync(scratch.path('work/host.txt'), 'utf8'), 'host\n')
  if (process.platform === 'linux') t.false(scratch.has('work/model.txt'))
})

test('an undo keeps what the host has set, even to the value that the model gave it', async (t) => {
  const { r, run, call } = await startShared(t)
  await run('rate <- 5')
  await r.set('rate', 5)
  await r.set('.user', 6)
  t.like((await call('r_undo')).data, { kept: ['rate', '.user'] })
  t.is(await r.value('rate + .user', { as: 'plain' }), 11)
})

test("an undo that would break the host's connection is refused, and changes nothing", async (t) => {
  const { r, run, call } = await startShared(t)
  await run('x <- 1')
  await r.eval('log <- file("log.txt", "w")')
  t.regex((await call('r_undo')).text, /^NO_CHECKPOINT: .*application.*`log`, with an external pointer or a connection/)
  t.is(await names(r), 'log x')
})

test("a host's call that is queued behind the model's undo runs, and a change ends the chance to redo", async (t) => {
  const { r, run, call } = await startShared(t)
  await run('x <- 1')
  const [, seen] = await Promise.all([call('r_undo'), setImmediate().then(() => r.eval('y <- 2'))])
  t.like(seen, { stderr: '' })
  t.is(await names(r), 'y')
  await run('z <- 1')
  await call('r_undo')
  await r.set('w', 1)
  t.regex((await call('r_undo', { redo: true })).text, /nothing to redo/)
})

test("the model is told of the host's undo and restart, before any of its code runs", async (t) => {
  const { r, run } = await startShared(t)
  await run('x <- 1')
  t.like(await r.undo(), { undone: ['x <- 1'] })
  const told = await run('y <- 2')
  t.is(told.status, 'recovered')
  t.regex(told.text, /undid `x <- 1`.*not run/)
  t.is((await run('z <- 3')).status, 'done')

  await r.restart()
  t.regex((await run('y <- 2')).text, /R has been restarted/)
  await r.set('fresh', 1)
  t.is((await run('ls()')).text, '[1] "fresh"')
})

test("the host's calls in a branch are no steps either, and the model is told of its undo there", async (t) => {
  const { r, call } = await startShared(t)
  const run = (code) => call('r_eval', { branch: 'b', code })
  const branch = await r.branch('b')
  await branch.set('sales', 1)
  await run('x <- 1')
  await branch.set('costs', 2)
  t.like((await call('r_undo', { branch: 'b' })).data, { undone: ['x <- 1'], kept: ['costs'] })
  t.regex((await call('r_undo', { branch: 'b' })).text, /nothing to undo/)
  t.is(await names(branch), 'costs sales')

  await run('y <- 1')
  await branch.undo()
  t.regex((await run('z <- 1')).text, /undid `y <- 1`.*not run/)
  await run('z <- 2')
  await call('r_merge', { branch: 'b', names: ['z'] })
  t.is(await names(r), 'z')
})

test("the host is told once of the model's restart, and not of its crash", async (t) => {
  const { r, run, call } = await startShared(t)
  await r.set('sales', 1)
  t.is((await run('tools::pskill(Sys.getpid(), 9)')).status, 'recovered')
  t.is(await names(r), 'sales')
  t.is((await run('sales')).text, '[1] 1')
  await call('r_restart')
  const error = await t.throwsAsync(names(r), { code: 'R_EXITED', message: /model has restarted R/ })
  t.is(error.workspace, 'replaced')
  t.is(await names(r), '')
})

test("after the model's quit(), its undo brings back the host's data, and other code gets a fresh R", async (t) => {
  const { r, run, call } = await startShared(t)
  await r.set('sales', 1)
  t.regex((await run('quit()')).text, /r_undo goes back/)
  await call('r_undo')
  t.is(await names(r), 'sales')
  t.is((await run('sales')).text, '[1] 1')
  await run('quit()')
  t.is((await run('ls()')).text, 'character(0)')
  await t.throwsAsync(names(r), { message: /model has restarted R/ })
})

test('once the host has closed the session, the model is told so and gets no other R', async (t) => {
  const { r, run } = await startShared(t)
  await r.close()
  for (let count = 0; count < 2; count++) t.regex((await run('1')).text, /application has closed the session/)
})
