// Most of these tests change the working folder of a Node process of their own.
import { symlinkSync } from 'node:fs'

import { connect } from 'arf'

import { startUnrestricted } from '../helpers/headless.js'
import { Scratch } from '../helpers/scratch.js'
import { startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

/** Runs a program in `work` that has the API, and returns each value that it gave to `show`. */
async function runHost(t, scratch, body) {
  const program = `
    import { mkdirSync, rmSync } from 'node:fs'
    import { connect, createPool, startSession } from '${import.meta.resolve('arf')}'
    const rHome = ${JSON.stringify(process.env.ARF_TEST_R_HOME)}
    const show = (value) => console.log(JSON.stringify(value))
    const folderOf = async (r) => (await r.eval('cat(basename(getwd()))')).stdout
    const written = async (r, name) => (await r.eval('cat(1, file = "' + name + '")', { changes: true })).changes.files
    ${body}`
  const { code, stdout, stderr } = await scratch.run(process.execPath, ['--input-type=module', '-e', program])
  t.deepEqual({ code, stderr }, { code: 0, stderr: '' })
  return stdout.trimEnd().split('\n').map(JSON.parse)
}

for (const sandbox of [false, true]) {
  test(`a session keeps the folder that it started in (sandbox: ${sandbox})`, async (t) => {
    const scratch = new Scratch(t)
    const shown = await runHost(
      t,
      scratch,
      `const starting = startSession({ rHome, sandbox: ${sandbox}, historyDir: 'kept' })
      const pool = createPool({ rHome, sandbox: ${sandbox} })
      mkdirSync('../elsewhere')
      process.chdir('../elsewhere')
      const r = await starting
      show(await written(r, 'a'))
      await r.restart()
      show(await folderOf(r))
      for (const session of [await pool.acquire(), await pool.acquire()]) show(await folderOf(session))
      await Promise.all([r.close(), pool.close()])`,
    )
    t.deepEqual(shown, [['a'], 'work', 'work', 'work'])
    t.true(scratch.has('work/kept/r.db'))
  })
}

test("a session outlives the host's own folder", async (t) => {
  const shown = await runHost(
    t,
    new Scratch(t),
    `const r = await startSession({ rHome, recover: true, historyDir: 'kept' })
    const cwd = process.cwd()
    mkdirSync('../doomed')
    process.chdir('../doomed')
    rmSync(cwd + '/../doomed', { recursive: true })
    show(await written(r, 'a'))
    await r.eval('history()')
    await r.undo()
    await r.restart()
    show(await folderOf(r))
    show(await startSession({ rHome }).catch((error) => [error.code, error.message]))
    show(await folderOf(await startSession({ rHome, cwd })))
    await r.close()`,
  )
  t.deepEqual(shown, [
    ['a'],
    'work',
    ['STARTUP_FAILED', 'the working folder no longer exists, so cwd must be an absolute path'],
    'work',
  ])
})

test('a session whose folder was deleted works on, and can restart once the folder is back', async (t) => {
  const scratch = new Scratch(t)
  const shown = await runHost(
    t,
    scratch,
    `const r = await startSession({ rHome })
    const cwd = process.cwd()
    process.chdir('..')
    rmSync(cwd, { recursive: true })
    show((await r.eval('x <- 1', { changes: true })).changes.variables.length)
    show(await r.restart().catch((error) => [error.code, error.message]))
    mkdirSync(cwd)
    await r.restart()
    show(await written(r, 'a'))
    await r.close()`,
  )
  t.deepEqual(shown, [1, ['STARTUP_FAILED', `the folder ${scratch.cwd} does not exist`], ['a']])
})

test('files are found in a folder that R has removed and made again', async (t) => {
  const { r } = await startOwn(t)
  await r.eval('here <- getwd(); unlink(here, recursive = TRUE); dir.create(here); setwd(here)', { changes: true })
  t.deepEqual((await r.eval('cat(1, file = "a")', { changes: true })).changes.files, ['a'])
})

test("the session's history is not among the files that the code wrote", async (t) => {
  const scratch = new Scratch(t)
  const { r } = await startOwn(t, { cwd: scratch.cwd, historyDir: scratch.cwd })
  scratch.write('lines', 'x <- 1\n')
  // This has arf write the history while the code is running.
  const { changes } = await r.eval('loadhistory("../lines"); cat(1, file = "a")', { changes: true })
  t.deepEqual(changes.files, ['a'])
})

test("a headless session's log and kept file are not among them either, in a folder reached by a link", async (t) => {
  const scratch = new Scratch(t)
  symlinkSync(scratch.cwd, scratch.path('link'))
  const flags = ['--log-file', scratch.path('link/arf.log'), '--keep', scratch.path('link/work')]
  const r = await connect({ socket: (await startUnrestricted(t, flags, { scratch })).socket })
  t.teardown(() => r.close())
  // No test can make arf write while the code runs, so the code stands in for it.
  const names = ['arf.log', 'work', 'work.0123456789ab.partial', 'work.csv']
  const { changes } = await r.eval(`file.create(c(${names.map((name) => `"${name}"`)}))`, { changes: true })
  t.deepEqual(changes.files, ['work.csv'])
})
