// Where replaced files are kept, and for how long. The tests change the limits, so they run one at a time.
import { execFileSync } from 'node:child_process'
import { readdirSync, statSync } from 'node:fs'

import { limits } from '../../dist/protocol/limits.js'
import { only, startWithFiles, storesIn } from '../helpers/files.js'
import { startMcp } from '../helpers/mcp.js'
import { parentOf } from '../helpers/processes.js'
import { Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const KiB = 1024
const ofSize = (kibibytes) => 'x'.repeat(kibibytes * KiB)

function lower(t, lowered) {
  const usual = { ...limits }
  Object.assign(limits, lowered)
  t.teardown(() => Object.assign(limits, usual))
}

/** Starts `arf mcp` in a project that is a small disk of its own, with what `setUp` puts there. */
function startOnOwnDisk(t, setUp) {
  const scratch = new Scratch(t)
  const mount = `mount -t tmpfs -o size=20m none work && cd work && ${setUp} && exec "$@"`
  return startMcp(t, [], scratch, ['unshare', '-rm', 'sh', '-c', `cd .. && ${mount}`, 'sh'])
}

test("the store is private, out of the project and of R's reach, and holds only what an undo can need", async (t) => {
  const { r, scratch } = await startWithFiles(t, { a: 'secret' })
  await r.eval('unlink("a")')
  const [store] = storesIn(scratch.path('tmp'))
  const kept = () => readdirSync(store).filter((name) => name !== '.gitignore' && name !== 'empty')
  t.deepEqual([statSync(store).mode & 0o777, kept().length, readdirSync(scratch.cwd)], [0o700, 1, []])
  const file = `${store}/${kept()[0]}`
  for (const code of [`readLines("${file}")`, `cat(1, file = "${file}")`, `stopifnot(file.remove("${file}"))`])
    await t.throwsAsync(r.eval(code))
  for (let count = 0; count < limits.undoSteps; count++) await r.eval('1')
  await waitFor(() => kept().length === 0)
  await r.close()
  t.deepEqual(readdirSync(scratch.path('tmp')), [])
})

test('the store goes when the owner or the guard is killed, and after both with the next session', async (t) => {
  const scratch = new Scratch(t)
  const start = async () => {
    scratch.write('work/a', 'old')
    const { run, transport } = await startMcp(t, [], scratch)
    const { output } = await run('unlink("a"); cat(Sys.getpid())')
    t.is(storesIn(scratch.path('tmp')).length, 1)
    return { owner: transport.pid, guard: parentOf(Number(output)) }
  }
  for (const victim of ['owner', 'guard']) {
    process.kill((await start())[victim], 'SIGKILL')
    await waitFor(() => storesIn(scratch.path('tmp')).length === 0)
  }
  const { owner, guard } = await start()
  const abandoned = storesIn(scratch.path('tmp'))
  for (const signal of ['SIGSTOP', 'SIGKILL']) execFileSync('kill', ['-s', signal, `${owner}`, `${guard}`])
  await start()
  t.notDeepEqual(storesIn(scratch.path('tmp')), abandoned)
})

test('a step that passes a bound says at once which files cannot be undone', async (t) => {
  lower(t, { keptFileBytes: 200 * KiB, copiedFileBytes: 50 * KiB, fileChanges: 50 })
  const files = { huge: ofSize(300), first: ofSize(120), second: ofSize(120), large: ofSize(60), small: 'old' }
  const { r, read } = await startWithFiles(t, files)
  const { warnings } = await r.eval(`cat("new", file = "next"); invisible(file.rename("next", "huge"))
    for (name in c("large", "small")) cat("new", file = name)`)
  t.deepEqual(warnings, ['There was no room to keep these files, so an undo can\'t put them back: "huge", "large"'])
  t.deepEqual(
    (await r.undo({ files: true })).files,
    only({ restored: ['_small.undone', 'small'], notKept: ['huge', 'large'] }),
  )
  t.deepEqual(['huge', 'large', 'small'].map(read), ['new', 'new', 'old'])

  t.deepEqual((await r.eval('unlink("first")')).warnings, [])
  t.regex((await r.eval('unlink("second")')).stderr, /dropped to make room, so an undo can't put them back: "first"\n$/)
  t.deepEqual((await r.undo({ steps: 2, files: true })).files, only({ restored: ['second'], notKept: ['first'] }))

  t.deepEqual((await r.eval('for (n in 1:200) { file.create("passing"); unlink("passing") }')).warnings, [])
  t.regex((await r.eval('file.create(paste0("f", 1:60))')).stderr, /Not all of this code's changes/)
  t.like((await r.undo({ files: true })).files, { incomplete: true, removed: { length: 50 } })
})

test('an undo overwrites or removes only what it has kept for a redo', async (t) => {
  lower(t, { keptFileBytes: 4096 * KiB, copiedFileBytes: 50 * KiB })
  const { r, read } = await startWithFiles(t, { result: 'old', log: 'old', db: 'old' })
  const undo = async () => (await r.undo({ files: true })).files
  await r.eval('cat(strrep("x", 2^21), file = "result")')
  t.deepEqual([await undo(), read('result')], [only({ restored: ['result'] }), 'old'])
  t.deepEqual([(await r.redo()).files, read('result').length], [only({ restored: ['result'] }), 2 ** 21])

  await r.eval('cat(strrep("x", 2^16), file = "log", append = TRUE); cat(strrep("x", 2^23), file = "made")')
  t.deepEqual(await undo(), only({ notKept: ['log', 'made'] }))
  t.deepEqual([read('log').length, read('made').length], [2 ** 16 + 3, 2 ** 23])

  await r.eval('cat(strrep("x", 2^16), file = "db"); cat("log", file = "db-wal")')
  t.deepEqual([await undo(), read('db-wal')], [only({ notKept: ['db'] }), 'log'])
})

test('on a disk that is nearly full, an undo leaves what is left of a file that was not kept', async (t) => {
  const { run, call } = await startOnOwnDisk(t, 'seq 1000 > raw.csv && head -c 19800K /dev/zero > filler')
  await run('saveRDS(readLines("raw.csv"), "raw.rds"); unlink("raw.csv")')
  t.regex((await call('r_undo')).text, /no room to keep them: raw\.csv, raw\.rds\n.*new files are left alone with it/)
  t.is((await run('cat(length(readRDS("raw.rds")))')).output, '1000')
})

test('the store gives way on a disk that is nearly full, and git does not see it in a project', async (t) => {
  const { run, call } = await startOnOwnDisk(t, 'git init -q && head -c 8M /dev/zero > old')
  t.is((await run('unlink("old"); system("git status --short")')).text, '[files deleted: old]')
  t.regex((await call('r_undo')).text, /Files put back: old$/)
  await run('unlink("old")')
  const { text } = await run('writeBin(raw(11.5 * 2^20), "new")')
  t.regex(text, /dropped to make room, so an undo can't put them back: "old"/)
  t.like(await run('writeBin(raw(6 * 2^20), "more"); cat(file.size("more") / 2^20)'), { status: 'done', output: '6' })
  // Either new file may be all that is left of the old one.
  t.regex((await call('r_undo', { steps: 3 })).text, /that\.\nFiles left alone, .*no room.*: more, new, old$/m)
})
