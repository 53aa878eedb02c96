import { readdirSync, readFileSync } from 'node:fs'

import { startUnrestricted } from '../helpers/headless.js'
import { freeze, isAlive, parentOf, waitUntilGone } from '../helpers/processes.js'
import { isWindows } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

/** Gives R a background child, one that ignores TERM, and on Linux one that left its session. Returns every pid. */
async function startFamily(r) {
  const children = [
    [''],
    ['process.on("SIGTERM", () => {})'],
    ...(process.platform === 'linux' ? [['', 'setsid']] : []),
  ]
  const pids = []
  for (const [index, [preparation, ...wrapper]] of children.entries()) {
    const script = `${preparation}; const fs = require('node:fs'); setInterval(() => {}, 1000)
      fs.writeFileSync('${index}.tmp', String(process.pid)); fs.renameSync('${index}.tmp', '${index}.pid')`
    const [command, ...args] = [...wrapper, process.execPath, r.scratch.write(`${index}.cjs`, script)].map((word) =>
      JSON.stringify(word),
    )
    await r.value(`system2(${command}, shQuote(c(${args})), wait = FALSE)`)
    await waitFor(() => r.scratch.has(`work/${index}.pid`))
    pids.push(Number(readFileSync(r.scratch.path(`work/${index}.pid`))))
  }
  const rPid = await r.rPid()
  return [rPid, ...(isWindows ? [] : [parentOf(rPid)]), ...pids]
}

function assertNothingLeft(t, r, pids) {
  t.deepEqual(pids.filter(isAlive), [])
  t.deepEqual(
    ['tmp', 'sessions', ...(isWindows ? [] : ['run/arf'])].flatMap((name) => readdirSync(r.scratch.path(name))),
    [],
  )
}

const deaths = [
  { code: 'quit(status = 3)', exit: 3, data: { status: 3, signal: null } },
  { code: '.Call("segfault")', exit: 139, data: { status: null, signal: 'SIGSEGV' } },
  { code: 'tools::pskill(Sys.getpid(), 6L)', exit: 134, data: { status: null, signal: 'SIGABRT' } },
  { code: 'tools::pskill(Sys.getpid(), 9L)', exit: 137, data: { status: null, signal: 'SIGKILL' } },
]

for (const { code, exit, data } of deaths) {
  test(`after ${code} every request hears of it, and nothing is left`, async (t) => {
    const r = await startUnrestricted(t)
    const pids = await startFamily(r)
    if (code.startsWith('.Call')) await r.loadNative()
    const busy = await r.occupy()
    const fatal = await r.enqueue('evaluate', { code: `{ cat("last", "words"); ${code} }` })
    const behind = await r.enqueue('evaluate', { code: '1' })
    await busy.release()

    const { error } = await fatal.reply
    t.like(error, { code: -32010, data: { ...data, stdout: 'last words' } })
    t.notRegex(error.data.stderr, /Possible actions/)
    t.like((await behind.reply).error, { code: -32010, data: { started: false } })
    t.is((await r.child.done).code, exit)
    assertNothingLeft(t, r, pids)
  })
}

for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP', 'force']) {
  test(`${signal} during a loop interrupts it, and R leaves by its normal exit`, async (t) => {
    const r = await startUnrestricted(t)
    const pids = await startFamily(r)
    await r.evaluate(
      '.Last <- function() file.create("last"); reg.finalizer(globalenv(), function(e) file.create("final"), TRUE)',
    )
    const { reply } = await r.begin('repeat {}')
    const queued = await r.enqueue('evaluate', { code: '1' })
    if (signal === 'force') await r.result('shutdown', { force: true })
    else r.child.kill(signal)

    t.like((await reply).error, { code: -32011 })
    t.like((await queued.reply).error, { code: -32010 })
    t.is((await r.child.done).code, 0)
    t.true(r.scratch.has('work/last') && r.scratch.has('work/final'))
    assertNothingLeft(t, r, pids)
  })
}

test('a forced stop ends an R that ignores it', async (t) => {
  const r = await startUnrestricted(t)
  const pids = await startFamily(r)
  const { reply } = await r.begin('suspendInterrupts(repeat {})')
  await r.result('shutdown', { force: true })
  t.like((await reply).error, { code: -32010 })
  t.is((await r.child.done).code, 0)
  assertNothingLeft(t, r, pids)
})

test('shutdown finishes accepted work and refuses new work', async (t) => {
  const r = await startUnrestricted(t)
  const pids = await startFamily(r)
  await r.evaluate('.Last <- function() stop("a broken .Last must not keep R alive")')
  const busy = await r.occupy()
  const queued = await r.enqueue('evaluate', { code: '"accepted"' })
  t.deepEqual(await r.result('shutdown'), { accepted: true })
  t.like((await r.rpc('evaluate', { code: '1' })).error, { code: -32010, data: { started: false } })

  t.like((await busy.release()).result, { error: null })
  t.like((await queued.reply).result, { value: '[1] "accepted"' })
  t.is((await r.child.done).code, 0)
  assertNothingLeft(t, r, pids)
})

test('when arf is killed the guard clears the processes, and the next list the files', async (t) => {
  const r = await startUnrestricted(t)
  const pids = await startFamily(r)
  await r.begin('repeat {}')
  r.child.kill('SIGKILL')
  await waitUntilGone(...pids)
  t.deepEqual((await r.scratch.arf(['ipc', 'list'])).json, { sessions: [] })
  assertNothingLeft(t, r, pids)
})

test('when the guard is killed R ends itself and its group', async (t) => {
  const r = await startUnrestricted(t)
  const rPid = await r.rPid()
  const child = Number(await r.text('parallel::mcparallel(Sys.sleep(300))$pid'))
  const { reply } = await r.begin('repeat {}')
  process.kill(parentOf(rPid), 'SIGKILL')
  t.like((await reply).error, { code: -32010 })
  t.is((await r.child.done).code, 1)
  await waitUntilGone(rPid, child)
  assertNothingLeft(t, r, [])
})

test("R's children and temp folder go with it even if the guard can't act", async (t) => {
  const r = await startUnrestricted(t)
  const rPid = await r.rPid()
  const guard = parentOf(rPid)
  const child = Number(await r.text('system("sleep 300 >/dev/null & echo $!", intern = TRUE)'))
  await freeze(guard)
  await r.result('shutdown')
  await waitUntilGone(rPid)
  process.kill(guard, 'SIGKILL')
  await waitUntilGone(child)
  t.is((await r.child.done).code, 1)
  assertNothingLeft(t, r, [])
})

test("when a reply and R's death arrive together, the queued request is still refused", async (t) => {
  const r = await startUnrestricted(t)
  const rPid = await r.rPid()
  const guard = parentOf(rPid)
  await r.loadNative()
  // An idle callback runs only once the reply has been written.
  const busy = await r.begin(
    'while (!file.exists("go")) Sys.sleep(0.01); .Call("when_idle", quote(tools::pskill(Sys.getpid(), tools::SIGKILL)))',
  )
  const queued = await r.enqueue('evaluate', { code: '1' })
  await freeze(r.child.pid)
  r.scratch.write('work/go', '')
  await waitUntilGone(rPid, guard)
  r.child.kill('SIGCONT')
  t.like((await busy.reply).result, { error: null })
  t.like((await queued.reply).error, { code: -32010, data: { started: false } })
})

test('--keep-children spares what left the group', async (t) => {
  const r = await startUnrestricted(t, ['--keep-children'])
  await r.evaluate(
    `system(r"(perl -MPOSIX -e 'setsid; open F, ">pid.tmp"; print F $$; close F; rename "pid.tmp", "pid"; sleep 300' &)")`,
  )
  await waitFor(() => r.scratch.has('work/pid'))
  const daemon = Number(readFileSync(r.scratch.path('work/pid')))
  await r.result('shutdown')
  await r.child.done
  t.true(isAlive(daemon))
  process.kill(daemon)
})
