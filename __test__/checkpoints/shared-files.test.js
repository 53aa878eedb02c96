// Undoing a step during which others wrote to files: programs outside the sandbox, and workers from earlier steps.
import { spawn } from 'node:child_process'
import { appendFileSync, closeSync, openSync, readFileSync, writeSync } from 'node:fs'

import { during, only, startWithFiles, withoutGo } from '../helpers/files.js'
import { runToEnd } from '../helpers/mcp.js'
import { onEachSystem } from '../helpers/sandbox.js'
import { test } from '../helpers/test.js'

const undo = async (r, steps) => (await r.undo({ steps, files: true })).files

onEachSystem("another program's write to a file that R holds open outlasts an undo", async (t, scratch, start) => {
  const log = scratch.write('work/log', 'start\n')
  const { run, call } = await start()
  await runToEnd(run, 'log <- file("log", "a")')
  const append = () => appendFileSync(log, 'person\n')
  const { text } = await during((code) => runToEnd(run, code), scratch, '', append)
  t.regex(text, /another program may have been writing to them too, so an undo will leave them alone: "log"/)
  t.notRegex(text, /overwritten/)
  t.regex((await call('r_undo')).text, /Files left alone, since someone else .*: log$/m)
  t.is(readFileSync(log, 'utf8'), 'start\nperson\n')
})

test('a file that R and another program both write is left alone, whoever opened it first', async (t) => {
  const { r, scratch, read, write } = await startWithFiles(t, { first: '', second: '', removed: 'old\n' })
  const path = (name) => scratch.path('work', name)
  const held = [openSync(path('first'), 'a')]
  t.teardown(() => held.forEach((file) => closeSync(file)))
  const open = `all <- lapply(c("first", "second", "new", "removed"), file, "a")
    say <- function() for (con in all) { writeLines("R", con); flush(con) }; say()`
  const act = () => {
    held.push(openSync(path('second'), 'a'))
    for (const file of held) writeSync(file, 'person\n')
    // Equal events in a row are the ones that inotify would merge.
    const [reader, writer] = [openSync(path('new'), 'r'), openSync(path('new'), 'a')]
    writeSync(writer, 'person\n')
    for (const file of [reader, writer]) closeSync(file)
    appendFileSync(path('removed'), 'person\n')
  }
  await during((code) => r.eval(code), scratch, open, act, 'say(); for (con in all) close(con); unlink("removed")')
  t.deepEqual((await undo(r)).changedSince, ['first', 'new', 'removed', 'second'])
  for (const name of ['first', 'second', 'new']) t.is(read(name), 'R\nperson\nR\n')
  t.is(read('removed'), 'old\nR\nperson\nR\n')

  // Once the other program has gone, the file can be undone again, though R has held it all along.
  write('later', '')
  await r.eval('con <- file("later", "a")')
  appendFileSync(path('later'), 'person\n')
  await r.eval('writeLines("R", con); flush(con)')
  t.deepEqual([await undo(r), read('later')], [only({ restored: ['later'] }), 'person\n'])
})

test("readers, forks and the code's own programs don't keep a file from being undone", async (t) => {
  const { r, scratch, read } = await startWithFiles(t, { log: 'start\n' })
  const follow = async () => {
    const tail = spawn('tail', ['-f', scratch.path('work/log')])
    t.teardown(() => tail.kill())
    await new Promise((resolve) => tail.stdout.once('data', resolve))
  }
  await follow()
  await r.eval('log <- file("log", "a")')
  const fork = await r.fork()
  t.teardown(() => fork.close())
  const act = async () => {
    for (let count = 0; count < 3; count++) read('log')
    await follow()
  }
  const after = 'system("echo child >> log 2>&1"); x <- readLines("log"); close(log)'
  await during((code) => r.eval(code), scratch, 'writeLines("R", log); flush(log)', act, after)
  t.deepEqual([withoutGo(await undo(r)), read('log')], [only({ restored: ['log'] }), 'start\n'])
})

test('a file comes back if R lets go of an earlier opening for reading while it is writing there', async (t) => {
  const { r, read } = await startWithFiles(t, { data: 'old\n' })
  await r.eval('reader <- file("data", "r")')
  // The checkpoint shares the reader's opening, so the kernel reports no closing.
  const { stderr } = await r.eval(
    'writer <- file("data", "w"); close(reader); cat("new", file = writer); flush(writer)',
  )
  t.deepEqual([stderr, await undo(r), read('data')], ['', only({ restored: ['data'] }), 'old\n'])
})

test('a writer that takes the place of a reader is noticed, while R is writing too', async (t) => {
  const { r, scratch, read } = await startWithFiles(t, { log: 'start\n' })
  const reader = openSync(scratch.path('work/log'), 'r')
  const act = () => {
    closeSync(reader)
    appendFileSync(scratch.path('work/log'), 'person\n')
  }
  await during((code) => r.eval(code), scratch, 'log <- file("log", "a"); writeLines("R", log); flush(log)', act)
  t.deepEqual([(await undo(r)).changedSince, read('log')], [['log'], 'start\nR\nperson\n'])
})

test("a library that the code writes and then loads is not taken for another program's", async (t) => {
  const { r } = await startWithFiles(t, {})
  await r.eval('original <- system.file("libs", "splines.so", package = "splines")')
  const { stderr } = await r.eval('file.copy(original, "splines.so"); dyn.load("./splines.so")')
  t.deepEqual([stderr, await undo(r)], ['', only({ removed: ['splines.so'] })])
})

test('an undo gives back what a worker from an earlier step destroyed, and keeps what it wrote', async (t) => {
  const large = 'x'.repeat(2 ** 21)
  const { r, read } = await startWithFiles(t, { 'data.csv': 'old', large, 'raw/a': 'a', '_large.recovered': 'mine' })
  await r.eval('cluster <- parallel::makeCluster(1)')
  const { changes, warnings } = await r.eval(
    `parallel::clusterEvalQ(cluster, {
      for (name in c("data.csv", "large", "made")) cat("new", file = name)
      unlink("raw", recursive = TRUE)
    })`,
    { changes: true },
  )
  t.like(changes, { files: ['data.csv', 'large', 'made'], overwritten: ['data.csv', 'large'], deleted: ['raw/a'] })
  t.regex(warnings.join(), /an earlier step started has overwritten .*: "data.csv", "large", "raw\/a"$/)
  const restored = ['_data.csv.recovered', '_large.2.recovered', 'raw/a']
  t.deepEqual(await undo(r), only({ restored, changedSince: ['data.csv', 'large', 'made'] }))
  t.deepEqual(restored.map(read), ['old', large, 'a'])
  t.deepEqual(['data.csv', 'large', 'made', '_large.recovered'].map(read), ['new', 'new', 'new', 'mine'])
  t.deepEqual((await r.redo()).files, only({ removed: restored }))
  t.deepEqual(await undo(r), only({ restored }))
})

test('the version from before the step comes back, however the step and a worker replaced it', async (t) => {
  const names = ['moved-over', 'step-first', 'then-added', 'then-deleted', 'then-made', 'worker-first']
  const { r, read } = await startWithFiles(t, Object.fromEntries(names.map((name) => [name, 'old'])))
  await r.eval('cluster <- parallel::makeCluster(1)')
  await r.eval(`for (name in c("step-first", "then-added", "then-deleted")) cat("step", file = name)
    unlink("then-made")
    parallel::clusterEvalQ(cluster, {
      for (name in c("step-first", "then-made", "worker-first", "next")) cat("worker", file = name)
      cat("worker", file = "then-added", append = TRUE); unlink("then-deleted"); file.rename("next", "moved-over")
    })
    cat("step", file = "worker-first")`)
  await undo(r)
  for (const name of names) t.is(read(name === 'then-deleted' ? name : `_${name}.recovered`), 'old', name)
})
