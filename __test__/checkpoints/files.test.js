// Undoing what code did to files.
import { appendFileSync, linkSync, rmSync, statSync, utimesSync } from 'node:fs'

import { createPool } from 'arf'

import { forceImages, text } from '../helpers/checkpoints.js'
import { only, snapshot, startWithFiles } from '../helpers/files.js'
import { startUnrestricted } from '../helpers/headless.js'
import { startMcp, WAIT_FOR_GO } from '../helpers/mcp.js'
import { onEachSystem } from '../helpers/sandbox.js'
import { Scratch } from '../helpers/scratch.js'
import { placedIn, startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const KILL = 'tools::pskill(Sys.getpid(), 9)'
const undo = async (r, steps) => (await r.undo({ steps, files: true })).files

onEachSystem('r_undo puts files back, and a redo takes that back', async (t, scratch, start) => {
  for (const name of ['keep.csv', 'data.csv', 'old.txt', 'raw/a', 'raw/deep/b']) scratch.write(`work/${name}`, name)
  scratch.write('work/large', 'x'.repeat(2 ** 21), 0o640)
  utimesSync(scratch.path('work/data.csv'), 1e9, 1e9)
  const before = snapshot(scratch.cwd)
  const { run, call } = await start()
  t.is((await run('unlink("keep.csv")')).text, '[files deleted: keep.csv]')
  const code = `cat(1, file = "data.csv"); cat(2, file = "large"); Sys.chmod("data.csv", "400"); x <- file.rename("old.txt", "new.txt")
    system("rm -r raw; mkdir out; echo 3 > out/c")`
  t.is(
    (await run(code)).text,
    '[made x: logical 1; files made: new.txt, out/c; files overwritten: data.csv, large; files deleted: old.txt, raw/a, raw/deep/b]',
  )
  const after = snapshot(scratch.cwd)

  t.deepEqual((await call('r_undo', { steps: 2 })).text.split('\n').slice(2), [
    'The workspace is back as it was before that.',
    'Files put back: data.csv, keep.csv, large, old.txt, raw/a, raw/deep/b',
    'Files removed: new.txt, out/c',
  ])
  t.deepEqual(snapshot(scratch.cwd), before)
  t.regex(
    (await call('r_undo', { redo: true })).text,
    /^Redone: `unlink.*\nRedone: `cat.*\nThe workspace is back as it was before the undo/,
  )
  t.deepEqual(snapshot(scratch.cwd), after)
  t.regex((await call('r_undo', { redo: true })).text, /nothing to redo/)
  t.regex((await call('r_undo', { files: false })).text, /before that\. Files were left as they are\.$/)
  t.deepEqual(snapshot(scratch.cwd), after)
})

test('where there is no supervisor, the reply says that files were not restored', async (t) => {
  const { run, call, scratch } = await startMcp(t, ['--no-sandbox'])
  for (const name of ['a', 'b', 'sub/c']) scratch.write(`work/${name}`, '')
  t.is(
    (
      await run(
        'unlink("a"); cat(1, file = "b"); cat(1, file = "gone"); unlink("gone"); invisible(file.rename("sub", "new"))',
      )
    ).text,
    '[files overwritten: b; files deleted: a, sub/c]',
  )
  t.regex((await call('r_undo')).text, /Files were not restored, since only the sandbox on Linux keeps them\.$/)
  const { r } = await startOwn(t, { recover: true })
  await r.eval('x <- 1')
  t.deepEqual(await r.undo({ files: true }), { undone: ['x <- 1'], lost: [], files: null })
  t.deepEqual(await r.redo(), { redone: ['x <- 1'], lost: [], files: null })
  await t.throwsAsync(r.undo({ files: 'yes' }), { code: 'INVALID_PARAMS' })
})

test('what someone else has done is left alone, and named', async (t) => {
  const { r, read, write, scratch } = await startWithFiles(t, {
    edited: 'old',
    deleted: 'old',
    moved: 'old',
    plain: 'old',
  })
  await r.eval(`for (name in c("edited", "made", "plain", "removed")) cat("R", file = name)
    unlink("deleted"); file.rename("moved", "there"); dir.create("out"); cat("R", file = "out/ours")`)
  for (const name of ['edited', 'made', 'deleted', 'there', 'out/theirs', 'unrelated']) write(name, 'person')
  rmSync(scratch.path('work/removed'))
  t.deepEqual(
    await undo(r),
    only({ restored: ['_plain.undone', 'plain'], changedSince: ['deleted', 'edited', 'made', 'out/ours', 'there'] }),
  )
  for (const name of ['edited', 'made', 'deleted', 'there', 'out/theirs', 'unrelated']) t.is(read(name), 'person')

  write('plain', 'after the undo')
  t.deepEqual((await r.redo()).files, only({ changedSince: ['_plain.undone', 'plain'] }))

  await r.eval('cat("first", file = "between")')
  write('between', 'person')
  await r.eval('cat("second", file = "between")')
  t.deepEqual(await undo(r, 2), only({ changedSince: ['between'] }))
  t.is(read('between'), 'person')

  await r.eval('dir.create("new"); cat("R", file = "new/ours")')
  write('new/theirs', 'person')
  t.deepEqual(await undo(r), only({ removed: ['new/ours'] }))
  t.is(read('new/theirs'), 'person')
})

test("what a step made stays if a file that it destroyed can't come back", async (t) => {
  const { r, read, write } = await startWithFiles(t)
  for (const code of [
    'file.copy("first", "copy"); unlink("first")',
    'x <- readLines("first"); unlink("first"); writeLines(x, "next"); file.rename("next", "copy")',
    'x <- readLines("first"); cat("R", file = "first"); writeLines(x, "copy")',
  ]) {
    await r.eval('unlink("copy")')
    write('first', 'precious\n')
    await r.eval(code)
    write('first', 'person')
    t.deepEqual(await undo(r), only({ changedSince: ['copy', 'first'] }))
    t.deepEqual(['first', 'copy'].map(read), ['person', 'precious\n'])
  }
})

test("what any undone step made stays if a file can't come back, in one undo or in several", async (t) => {
  const { r, read, write } = await startWithFiles(t, { other: 'old' })
  const orders = [
    ['file.copy("first", "copy"); cat("R", file = "other")', 'unlink("first")'],
    ['x <- readLines("first"); unlink("first")', 'writeLines(x, "copy"); cat("R", file = "other")'],
  ]
  for (const steps of orders) {
    for (const undos of [[2], [1, 1]]) {
      await r.eval('unlink(c("copy", "_other.undone"))')
      write('first', 'precious\n')
      for (const code of steps) await r.eval(code)
      write('first', 'person')
      const results = []
      for (const count of undos) results.push(await undo(r, count))
      if (undos.length === 1)
        t.deepEqual(results, [only({ restored: ['_other.undone', 'other'], changedSince: ['copy', 'first'] })])
      else t.true(results[1].changedSince.includes('copy'))
      await r.eval('1')
      t.deepEqual(['first', 'copy', 'other'].map(read), ['person', 'precious\n', 'old'])
    }
  }
  await r.eval('file.create("later")')
  t.deepEqual(await undo(r), only({ removed: ['later'] }))
})

test("what a step wrote over a file is copied if another file can't come back", async (t) => {
  const { r, read, write } = await startWithFiles(t)
  const cases = [
    ['file.copy("first", "all", overwrite = TRUE)', 'precious\n'],
    ['file.append("all", "first")', 'old\nprecious\n'],
    ['file.copy("first", "next"); file.rename("next", "all")', 'precious\n'],
  ]
  for (const [code, written] of cases) {
    for (const steps of [[`${code}; unlink("first")`], [code, 'unlink("first")']]) {
      await r.eval('unlink("_all.undone")')
      write('first', 'precious\n')
      write('all', 'old\n')
      for (const step of steps) await r.eval(step)
      write('first', 'person')
      const undone = only({ restored: ['_all.undone', 'all'], changedSince: ['first'] })
      t.deepEqual(await undo(r, steps.length), undone)
      await r.eval('1')
      t.deepEqual(['first', 'all', '_all.undone'].map(read), ['person', 'old\n', written])
    }
  }
})

test('a file that is saved under another name and moved into place counts as overwritten', async (t) => {
  const { r } = await startWithFiles(t, { data: 'old' })
  const { changes } = await r.eval('cat("new", file = "next"); file.rename("next", "data")', { changes: true })
  t.like(changes, { files: ['data'], overwritten: ['data'] })
})

test('r_undo goes back over quit(), even once the fresh R has been used', async (t) => {
  const { run, call, scratch } = await startMcp(t)
  scratch.write('work/data.csv', 'old')
  await run('x <- 1; saveRDS(2, f <- tempfile())')
  const quit = await run('x <- 0; unlink("data.csv"); quit()')
  t.is(quit.status, 'exited')
  t.regex(quit.text, /fresh R\. r_undo/)
  t.like(await call('r_undo'), { files: { restored: ['data.csv'] } })
  t.is((await run('cat(x, readRDS(f))')).output, '1 2')

  await run('unlink("data.csv")')
  await run('quit()')
  t.is((await run('exists("x")')).output, '[1] FALSE\n')
  t.like(await call('r_undo', { steps: 3 }), {
    undone: ['exists("x")', 'quit()', 'unlink("data.csv")'],
    files: { restored: ['data.csv'] },
  })
  t.like(await call('r_undo', { redo: true }), { files: { removed: ['data.csv'] } })
  t.is((await run('exists("x")')).output, '[1] FALSE\n')
})

test('undo() brings back an R that has quit, and a restart of a live R ends that', async (t) => {
  const { r, read } = await startWithFiles(t, { data: 'old' })
  await r.eval('x <- 1')
  t.like(await t.throwsAsync(r.eval('unlink("data"); quit()')), { workspace: 'gone', data: { undoable: true } })
  t.deepEqual(await undo(r), only({ restored: ['data'] }))
  t.deepEqual([await text(r, 'x'), read('data')], ['1', 'old'])
  await r.restart()
  await t.throwsAsync(r.undo(), { message: 'There is nothing to undo' })
})

test('a file that is left alone is named where it now is', async (t) => {
  const { r, read, write } = await startWithFiles(t, { 'd/a': 'old', 'f/a': 'old', first: 'old' })
  await r.eval('cat("R", file = "d/a"); file.rename("d", "e")')
  write('e/a', 'person')
  t.deepEqual(await undo(r), only({ restored: ['d/'], removed: ['e/'], changedSince: ['d/a'] }))
  t.is(read('d/a'), 'person')

  await r.eval('file.rename("first", "second"); cat("R", file = "first")')
  write('first', 'person')
  t.deepEqual(await undo(r), only({ changedSince: ['first', 'second'] }))
  t.is(read('second'), 'old')

  await r.eval('cat("R", file = "f/a"); file.rename("f", "g")')
  write('f/theirs', 'person')
  t.deepEqual(await undo(r), only({ changedSince: ['g', 'g/a'] }))
})

test('an edit during a long step is not taken for the work of that step', async (t) => {
  const { r, read, write } = await startWithFiles(t, { report: 'old' })
  const running = r.eval(`cat("R", file = "report"); Sys.sleep(1); file.create("ready"); ${WAIT_FOR_GO}`)
  await waitFor(() => read('ready') !== null)
  write('report', 'person')
  write('go', '')
  t.falsy((await running).stderr)
  t.deepEqual(await undo(r), only({ changedSince: ['ready', 'report'] }))
  t.is(read('report'), 'person')
})

test('writes through what an earlier step opened are undone', async (t) => {
  const { r, read, scratch } = await startWithFiles(t, { log: 'start\n', table: 'abcdef' })
  await r.eval(
    'log <- file("log", "a"); table <- file("table", "r+b"); out <- file("out", "w"); writeLines("one", out)',
  )
  await r.eval('writeLines("1", log)')
  const { changes } = await r.eval(
    'writeLines("2", log); writeLines("two", out); writeBin(charToRaw("X"), table); flush(table)',
    { changes: true },
  )
  t.deepEqual(changes.overwritten, ['table'])
  await r.eval('seek(log, 2, rw = "write"); truncate(log)')
  t.deepEqual(await undo(r, 2), only({ restored: ['log', 'out', 'table'] }))
  t.deepEqual(['log', 'table', 'out'].map(read), ['start\n1\n', 'abcdef', 'one\n'])

  await r.eval('held <- file("log", "a")')
  await r.eval('writeLines("3", held); flush(held)')
  appendFileSync(scratch.path('work/log'), 'person\n')
  t.deepEqual(await undo(r), only({ changedSince: ['log'] }))
})

test("a child's mapping, and what it writes while R is idle, are undone", async (t) => {
  const { r, read, write } = await startWithFiles(t, { mapped: 'abc', late: 'old' })
  write(
    'child.py',
    `import mmap, os, time
def wait(name):
    while not os.path.exists(name): time.sleep(0.01)
with open("mapped", "r+b") as file: bytes = mmap.mmap(file.fileno(), 0)
bytes[0] = 49
wait("go"); bytes[1] = 50
wait("idle"); late = open("late", "w"); late.write("new"); late.flush(); time.sleep(60)`,
  )
  await r.eval(`system("setsid /usr/bin/python3 child.py", wait = FALSE)
    while (readChar("mapped", 1) != "1") Sys.sleep(0.01)
    file.create("go"); while (readChar("mapped", 2) != "12") Sys.sleep(0.01)`)
  write('idle', '')
  await waitFor(() => read('late') === 'new')
  t.deepEqual(await undo(r), only({ restored: ['late', 'mapped'], removed: ['go'] }))
  t.deepEqual(['mapped', 'late'].map(read), ['abc', 'old'])
})

test('what a job from an earlier step does is not the work of a later one', async (t) => {
  const { r, read, write } = await startWithFiles(t, { input: 'old' })
  write(
    'job.sh',
    `exec > log; echo 1; until [ -e go ]; do sleep 0.01; done
echo 2; echo job > own; cp own child; rm input
/usr/bin/python3 -c 'import threading; threading.Thread(target=lambda: open("thread", "w")).start()'`,
  )
  await r.eval('system("sh job.sh", wait = FALSE); while (!isTRUE(file.size("log") > 0)) Sys.sleep(0.01)')
  await r.eval('system("touch go"); while (!file.exists("thread")) Sys.sleep(0.01)')
  t.deepEqual(await undo(r), only({ restored: ['input'], removed: ['go'], changedSince: ['child', 'own', 'thread'] }))
  t.deepEqual(['log', 'own', 'child', 'thread', 'input'].map(read), ['1\n2\n', 'job\n', 'job\n', '', 'old'])
})

test('a removal or a rename costs no copy, and links stay links', async (t) => {
  const { r, scratch, read } = await startWithFiles(t, { a: 'a', b: 'b', 'folder/c': 'c', linked: 'x'.repeat(2 ** 21) })
  linkSync(scratch.path('work/linked'), scratch.path('work/other'))
  const inodes = () =>
    ['a', 'b', 'folder', 'folder/c', 'linked', 'other'].map((name) => statSync(scratch.path('work', name)).ino)
  const before = [inodes(), snapshot(scratch.cwd)]
  await r.eval('file.rename("a", "b"); file.rename("folder", "moved"); unlink("moved/c"); cat("new", file = "linked")')
  t.is(read('other'), 'new')
  await undo(r)
  t.deepEqual([inodes(), snapshot(scratch.cwd)], before)
})

test('temp files, files that are being read and the working folder come back, and plots stay', async (t) => {
  const { r } = await startWithFiles(t, { 'sub/lines': '1\n2\n' })
  await r.eval('f <- tempfile(); saveRDS(42, f); setwd("sub"); input <- file("lines", "r"); readLines(input, 1)')
  const { plots } = await r.eval('plot(1); unlink(f); setwd(".."); unlink("sub", recursive = TRUE)')
  t.deepEqual(await undo(r), only({ restored: ['sub/lines'] }))
  t.is(await text(r, 'readRDS(f), readLines(input, 1), dir()'), '42 2 lines')
  t.true(statSync(plots[0].path).isFile())
})

test('an image that was saved after a step outlasts the undo of that step', async (t) => {
  const { r, scratch } = await startWithFiles(t)
  await r.eval('file.create("made")')
  await r.save(scratch.path('work/work.arf'))
  t.deepEqual(await undo(r), only({ removed: ['made'] }))
  t.true(scratch.has('work/work.arf'))
})

test('a recovery and an atomic failure remove no file, and an undo can then take the files back', async (t) => {
  const { r, read } = await startWithFiles(t, { data: 'old' })
  for (const [ending, options] of [[KILL], ['stop("no")', { atomic: true }]]) {
    await r.eval('x <- 1')
    const code = `x <- 2; cat("new", file = "data"); cat("hours", file = "result"); ${ending}`
    const error = await t.throwsAsync(r.eval(code, options))
    t.true(error.rolledBack)
    if (!options) t.regex(error.message, /but these files are not: "data", "result"\. An undo with files would now/)
    t.deepEqual(['data', 'result'].map(read), ['new', 'hours'])
    t.like(await r.undo({ files: true }), { undone: [code], files: only({ restored: ['data'], removed: ['result'] }) })
    t.deepEqual([await r.get('x', { unbox: true }), read('data')], [1, 'old'])
    await r.redo()
    t.deepEqual([(await r.undo()).undone, read('data')], [['x <- 1'], 'new'])
    await r.eval('cat("old", file = "data"); unlink("result")')
  }
})

test('a recovery speaks of files only if the code changed some', async (t) => {
  const { r } = await startWithFiles(t)
  await r.eval('saveRDS(1, f <- tempfile())')
  await t.throwsAsync(r.eval(KILL), { message: /back as it was before this request\.$/ })
  await t.throwsAsync(r.eval(`unlink(f); ${KILL}`), { message: /changes that the code made to files remain\.$/ })
})

for (const kind of ['forks', 'images']) {
  test(`files go to any checkpoint, back or forward, and over several steps (${kind})`, async (t) => {
    const { r, read, scratch } = await startWithFiles(t, { f: '0' }, { recover: kind === 'images' })
    if (kind === 'images') await forceImages(r, scratch)
    const checkpoints = []
    for (const version of [1, 2, 3]) {
      checkpoints.push(await r.checkpoint())
      await r.eval(`cat(${version}, file = "f")`)
    }
    t.deepEqual([await r.rollback(checkpoints[1]), read('f')], [{ lost: [] }, '3'])
    for (const version of [0, 2, 1, 0]) {
      t.deepEqual((await r.rollback(checkpoints[version], { files: true })).files, only({ restored: ['f'] }))
      t.is(read('f'), `${version}`)
    }
    await t.throwsAsync(r.eval('unlink("f"); quit()'))
    await r.rollback(checkpoints[2], { files: true })
    t.is(read('f'), '2')
  })
}

test("each session of a family undoes its own files, and takes the others' for someone else's", async (t) => {
  const scratch = new Scratch(t)
  const pool = createPool({ ...placedIn(scratch), sandbox: true, recover: true, size: 2 })
  t.teardown(() => pool.close())
  const sessions = [await pool.acquire(), await pool.acquire()]
  await Promise.all(sessions.map((r, n) => r.eval(`cat(1, file = "r${n}"); system("setsid -w touch child${n}")`)))
  await sessions[0].eval('cat(0, file = "shared")')
  await sessions[1].eval('cat(11, file = "shared")')
  t.deepEqual(await undo(sessions[0], 2), only({ removed: ['child0', 'r0'], changedSince: ['shared'] }))
  t.deepEqual(Object.keys(snapshot(scratch.cwd)), ['child1', 'r1', 'shared'])
})

test('restoring follows no link, and puts nothing where R could not', async (t) => {
  const { r, scratch, read } = await startWithFiles(t, { 'sub/deleted': 'old', edited: 'old', 'folder/a': '' })
  const outside = scratch.write('outside/edited', 'theirs')
  await r.eval('unlink("sub/deleted"); cat("theirs", file = "edited"); file.rename("folder", away <- tempfile())')
  // A fork's changes are not among the steps of its parent.
  const fork = await r.fork()
  t.teardown(() => fork.close())
  await fork.eval(`unlink(c("sub", "edited"), recursive = TRUE); file.symlink("../outside", "sub")
    file.symlink("${outside}", "edited"); cat("q()", file = file.path(away, ".Rprofile"))`)
  const before = snapshot(scratch.path('outside'))
  const { restored, changedSince, failed } = await undo(r)
  t.deepEqual([restored, changedSince, failed.length], [[], ['edited', 'sub/deleted'], 1])
  t.deepEqual([snapshot(scratch.path('outside')), read('folder/.Rprofile')], [before, null])
})

test('the socket and arf ipc undo take files and redo, and tell other clients', async (t) => {
  const server = await startUnrestricted(t, ['--sandbox', '--recover'])
  const { scratch } = server
  scratch.write('work/a', 'old')
  const { started_at } = await server.result('session')
  const { changes } = await server.result('evaluate', { code: 'unlink("a")', changes: true })
  t.like(changes, { files: [], overwritten: [], deleted: ['a'] })
  t.like((await scratch.arf(['ipc', 'undo', '--files'])).json, {
    undone: ['unlink("a")'],
    files: { restored: ['a'], removed: [], changed_since: [], not_kept: [], failed: [], incomplete: false },
  })
  const { error } = await server.rpc('evaluate', { code: '1', if_started_at: started_at })
  t.regex(error.message, /gone back to an earlier state, and so have these files: "a"/)
  t.like((await scratch.arf(['ipc', 'undo', '--redo'])).json, { redone: ['unlink("a")'], files: { removed: ['a'] } })
  t.false('files' in (await scratch.arf(['ipc', 'undo', '--steps', '1'])).json)
  t.false(scratch.has('work/a'))
  t.is((await scratch.arf(['ipc', 'undo', '--redo', '--files'])).code, 2)
})
