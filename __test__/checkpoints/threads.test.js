import { readdirSync, readFileSync } from 'node:fs'

import { text } from '../helpers/checkpoints.js'
import { onEachSystem } from '../helpers/sandbox.js'
import { Scratch } from '../helpers/scratch.js'
import { startOwn } from '../helpers/sessions.js'
import { openConsole } from '../helpers/terminal.js'
import { test } from '../helpers/test.js'
import { loadThreads } from '../helpers/threads.js'

const START = 'invisible(.C("start_threads"))'

async function startBusy(t, options) {
  const { r, scratch } = await startOwn(t, options)
  await r.eval(`${loadThreads(scratch)}; ${START}; check()`)
  return r
}

test('busy threads go on in the original, in each wake of a checkpoint, and in copies of copies', async (t) => {
  const r = await startBusy(t)
  const first = await r.checkpoint()
  t.is(first.kind, 'fork')
  for (let round = 0; round < 5; round++) {
    t.is(await text(r, 'check(), check()'), '2 3')
    t.deepEqual(await r.rollback(first), { lost: [] })
  }
  for (let count = 2; count < 12; count++) {
    const checkpoint = await r.checkpoint()
    t.is(await text(r, 'check()'), `${count}`)
    await r.rollback(checkpoint)
    await checkpoint.release()
    t.is(await text(r, 'check()'), `${count}`)
  }
})

test("parallel branches have their own threads, and their own event loop's descriptors", async (t) => {
  const r = await startBusy(t)
  const forks = [await r.fork(), await r.fork()]
  t.teardown(() => Promise.all(forks.map((fork) => fork.close())))
  const counts = await Promise.all([r, ...forks].map((session) => text(session, 'max(replicate(20, check()))')))
  t.deepEqual(counts, ['21', '21', '21'])
})

test('threads come back with a recovery, and an idle one can still be signalled', async (t) => {
  const r = await startBusy(t, { recover: true })
  await r.eval(
    'while (!any(grepl("poll", sapply(Sys.glob("/proc/self/task/*/wchan"), function(path) try(readLines(path, warn = FALSE), TRUE))))) NULL',
  )
  await t.throwsAsync(r.eval('check(); tools::pskill(Sys.getpid(), tools::SIGKILL)'), { code: 'R_EXITED' })
  t.is(await text(r, 'check(), .C("signal_waiter", 0L)[[1]]'), '2 0')
})

onEachSystem('an undo keeps the threads in the sandbox', async (t, scratch, start) => {
  const { say, call } = await start()
  await say(`${loadThreads(scratch)}; ${START}`)
  t.is(await say('check()'), '[1] 1')
  await call('r_undo')
  t.is(await say('check()'), '[1] 1')
})

test('an undo keeps the threads at the console', async (t) => {
  const scratch = new Scratch(t)
  scratch.write('work/start.R', `${loadThreads(scratch)}; ${START}`)
  const person = await openConsole(t, ['--no-save', '--no-restore'], { scratch })
  await person.enter('source("start.R")')
  t.is(await person.enter('check()'), '[1] 1')
  await person.enter(':undo')
  t.is(await person.enter('check()'), '[1] 1')
})

test('with a thread that will not stop, a checkpoint is an image, and the others go on', async (t) => {
  const r = await startBusy(t)
  await r.eval('.C("start_deaf_thread")')
  t.deepEqual([(await r.checkpoint()).kind, (await r.checkpoint()).kind], ['image', 'image'])
  t.is(await text(r, 'check()'), '2')
})

test('undoing plots leaks no descriptor, thread or page', async (t) => {
  const { r } = await startOwn(t, { recover: true })
  const countAfter = async (undos) => {
    for (let count = 0; count < undos; count++) {
      await r.eval('plot(1, main = "kept")')
      await r.eval('plot(2, main = "undone")')
      await r.undo()
    }
    const [descriptors, threads] = ['fd', 'task'].map((folder) => readdirSync(`/proc/${r.pid}/${folder}`).length)
    const kibibytes = Number(/RssAnon:\s*(\d+)/.exec(readFileSync(`/proc/${r.pid}/status`, 'latin1'))[1])
    return { descriptors, threads, kibibytes }
  }
  const [early, late] = [await countAfter(3), await countAfter(12)]
  t.like(late, { descriptors: early.descriptors, threads: early.threads })
  // A page of a plot takes about 2 MB.
  t.true(late.kibibytes < early.kibibytes + 12 * 1024, `${early.kibibytes} KiB became ${late.kibibytes}`)
})
