import { copyFileSync, existsSync, readdirSync, readFileSync, readlinkSync } from 'node:fs'

import { createPool, startSession } from 'arf'

import { startPoolService } from '../helpers/pool-service.js'
import { isAlive } from '../helpers/processes.js'
import { isLinux, onEachSystem, serve } from '../helpers/sandbox.js'
import { root, Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const OWN_FOLDERS = 'c(getwd(), tempdir(), .libPaths()[1], Sys.getenv("HOME"))'
/** It holds one of each thing that a sibling might reach, until R ends. */
const HOLDER = `import os, socket, time
from multiprocessing import shared_memory
servers = [socket.create_server(address, family = family) for address, family in
  [(("127.0.0.1", 0), socket.AF_INET), ("\\0theirs", socket.AF_UNIX), ("socket", socket.AF_UNIX)]]
segment, (_, terminal) = shared_memory.SharedMemory("theirs", True, 8), os.openpty()
print(servers[0].getsockname()[1], os.ttyname(terminal), flush = True)
time.sleep(600)`

function openPool(t, scratch, options) {
  const pool = createPool({ cwd: scratch.cwd, env: scratch.env, ...options })
  t.teardown(() => pool.close())
  return async (name) => {
    if (name) scratch.write(`users/${name}/upload.csv`, `${name}\n`)
    const r = await pool.acquire(name && { cwd: scratch.path('users', name) })
    t.teardown(() => r.close())
    return r
  }
}

const text = async (r, code) => (await r.eval(`cat(${code})`)).stdout

if (isLinux) {
  onEachSystem("a pool's session can't reach its sibling, even from an orphan", async (t, scratch, _, system) => {
    const options = { sandbox: { isolate: true, net: false }, setup: 'model <- 42', recover: true }
    const acquire = startPoolService(t, scratch, system, options)
    scratch.write('users/ann/holder.py', HOLDER)
    scratch.write('users/bob/data.csv', 'first\n')
    copyFileSync(`${root}__test__/fixtures/reach-sibling.py`, scratch.path('users/bob/reach.py'))
    const [ann, bob] = [
      await acquire({ cwd: scratch.path('users/ann') }),
      await acquire({ cwd: scratch.path('users/bob') }),
    ]

    const described = await ann.say(`
      for (path in file.path(${OWN_FOLDERS}, "secret")) { writeLines("#!/bin/sh", path); Sys.chmod(path, "755") }
      holder <- pipe("/usr/bin/python3 holder.py", "r")
      cat(Sys.getpid(), readLines(holder, 1), ${OWN_FOLDERS})`)
    t.regex(described, /^\d+ \d+ \/dev\/pts\/\d+ \//)
    const attempt = `system("/usr/bin/python3 reach.py ${described}")`
    t.regex(await bob.say(attempt), /^reached: \[\]/)

    // The sibling has the port, and this session can have it too.
    const port = described.split(' ')[1]
    const useOwn = `server <- serverSocket(${port}); client <- socketConnection(port = ${port})
      accepted <- socketAccept(server, TRUE); writeLines("mine", client); cat(model, readLines(accepted, 1))
      closeAllConnections()`
    t.is(await bob.say(useOwn), '42 mine')
    t.is(await bob.say('writeLines("#!/bin/sh\\necho ran", "run"); Sys.chmod("run", "755"); system("./run")'), 'ran')

    await bob.say('writeLines("second", "data.csv")')
    await ann.say('writeLines("kept", "later")')
    t.deepEqual((await bob.call('undo', { files: true })).files.restored, ['data.csv'])
    t.is(readFileSync(scratch.path('users/bob/data.csv'), 'utf8'), 'first\n')
    t.true(scratch.has('users/ann/later'))
    t.regex(await bob.say(attempt), /^reached: \[\]/)
    await bob.call('restart')
    t.regex(await bob.say(attempt), /^reached: \[\]/)
    t.is(await bob.say('cat(getwd())'), scratch.path('users/bob'))

    // The same attempts work within a session, so it is the sandbox that stopped them.
    copyFileSync(scratch.path('users/bob/reach.py'), scratch.path('users/ann/reach.py'))
    const own = await ann.say(attempt)
    const ways = [
      'signal',
      'priority',
      'port',
      'abstract socket',
      'socket',
      'shared memory',
      'terminal',
      '/proc environ',
    ]
    for (const way of [...ways, `run ${scratch.path('users/ann')}`]) t.true(own.includes(`'${way}'`), `${way}: ${own}`)
  })

  test('siblings share no pipe or socket, and closing one ends all that it started', async (t) => {
    const scratch = new Scratch(t)
    const acquire = openPool(t, scratch, { sandbox: true })
    const [ann, bob] = [await acquire(), await acquire()]
    const held = ({ pid }) =>
      readdirSync(`/proc/${pid}/fd`)
        .map((number) => readlinkSync(`/proc/${pid}/fd/${number}`))
        .filter((name) => /^(pipe|socket):/.test(name))
    t.deepEqual(
      held(ann).filter((name) => held(bob).includes(name)),
      [],
    )

    const stray = Number(await text(ann, 'system("env -i setsid sleep 600 > /dev/null 2>&1 & echo $!", intern = TRUE)'))
    await waitFor(() => readFileSync(`/proc/${stray}/comm`, 'utf8') === 'sleep\n')
    t.is(await text(bob, `tools::pskill(c(${ann.pid}, ${stray}))`), 'FALSE FALSE')
    const folders = await ann.value('c(tempdir(), .libPaths()[1])', { as: 'plain' })
    for (const folder of folders) await t.throwsAsync(bob.eval(`writeLines("x", "${folder}/planted")`))
    await ann.eval('writeLines("x", file.path(tempdir(), "secret"))')
    for (const path of [`${folders[0]}/secret`, `/proc/${stray}/cmdline`])
      await t.throwsAsync(bob.eval(`readLines("${path}")`), { message: /cannot open/ })
    await ann.close()
    await waitFor(() => !isAlive(stray))
    t.deepEqual(folders.filter(existsSync), [])
    t.is(await text(bob, '1'), '1')
  })

  test("an orphan that passes the memory cap doesn't cost a sibling anything", async (t) => {
    const scratch = new Scratch(t)
    const acquire = openPool(t, scratch, { sandbox: true, maxMemory: 256 * 2 ** 20 })
    const [ann, bob] = [await acquire('ann'), await acquire('bob')]
    const job = Number(await text(bob, 'system("sleep 600 > /dev/null 2>&1 & echo $!", intern = TRUE)'))
    scratch.write('users/ann/fill.py', 'import time\ntime.sleep(0.1)\nheld = b"x" * 400_000_000\ntime.sleep(600)')
    const start = 'system("env -i setsid /usr/bin/python3 fill.py > /dev/null 2>&1 & echo $!", intern = TRUE)'
    const orphan = Number(await text(ann, start))
    await waitFor(() => !isAlive(orphan))
    t.is((await bob.eval('1')).stderr, '')
    t.true(isAlive(job))
  })
}

for (const [kind, setup] of Object.entries({
  fork: '',
  // R can't be forked with a window open, and so sessions start from an image, as they always do on macOS.
  image: 'assign(".Devices", list("null device", "X11"), baseenv())',
})) {
  test(`a session keeps its own folders through a fork and a crash, and changes no later one (${kind})`, async (t) => {
    const scratch = new Scratch(t)
    scratch.write('work/service.db', 'theirs\n')
    const shared = `shared <- tempfile(); writeLines("from setup", shared); held <- file("service.db", "r"); ${setup}`
    const acquire = openPool(t, scratch, { sandbox: true, setup: shared, recover: true })
    const [ann, bob] = [await acquire('ann'), await acquire('bob')]
    const fork = await ann.fork()
    t.teardown(() => fork.close())
    t.is((await t.throwsAsync(ann.eval('tools::pskill(Sys.getpid(), 9)'))).workspace, 'rolledBack')

    for (const r of [ann, fork]) {
      t.is(await text(r, 'readLines("upload.csv"), readLines(shared)'), 'ann from setup')
      for (const path of ['../bob/upload.csv', scratch.path('work/service.db')])
        await t.throwsAsync(r.eval(`readLines("${path}")`), { message: /cannot open/ })
      await t.throwsAsync(r.eval('writeLines("poison", shared)'), { message: /cannot open/ })
      t.is(await text(r, `tools::pskill(${bob.pid})`), 'FALSE')
    }
    await ann.eval('dir.create(file.path(.libPaths()[1], "planted"))')
    const later = await acquire('cat')
    t.is(await text(later, 'readLines(shared), "planted" %in% list.files(.libPaths())'), 'from setup FALSE')
    t.deepEqual(later.sandbox.write, [scratch.path('users/cat')])
  })
}

test('an isolated session that is given no folder gets an empty one', async (t) => {
  const scratch = new Scratch(t)
  scratch.write('work/setup.R', 'answer <- 42\n')
  const acquire = openPool(t, scratch, { sandbox: { isolate: true }, setup: 'source("setup.R")' })
  const [ann, bob] = [await acquire(), await acquire()]
  await ann.eval('writeLines("mine", "note")')
  t.is(await text(bob, 'answer, length(list.files())'), '42 0')
  await t.throwsAsync(bob.eval(`readLines("${scratch.path('work/setup.R')}")`), { message: /cannot open/ })
})

test("a user comes back to their own image, and a link leads to no one else's", async (t) => {
  const scratch = new Scratch(t)
  const sandbox = { isolate: true, net: false }
  const acquire = openPool(t, scratch, { sandbox })
  const [ann, bob] = [await acquire('ann'), await acquire('bob')]
  const imageOf = (name) => scratch.path('users', name, 'workspace.arf')
  const comeBack = (name) =>
    startSession({ cwd: scratch.path('users', name), env: scratch.env, sandbox, restore: imageOf(name) })
  await ann.eval('salary <- 5')
  t.deepEqual(await ann.save(imageOf('ann')), { lost: [] })
  await bob.eval('file.symlink("../ann/workspace.arf", "workspace.arf")')

  await t.throwsAsync(
    comeBack('bob').then((r) => r.close()),
    { code: 'STARTUP_FAILED' },
  )
  const again = await comeBack('ann')
  t.teardown(() => again.close())
  t.is(await text(again, 'salary'), '5')
  t.deepEqual(await again.save(imageOf('ann')), { lost: [] })
})

test('a session that was asked for before its pool closed is handed out', async (t) => {
  const scratch = new Scratch(t)
  const pool = createPool({ cwd: scratch.cwd, env: scratch.env, sandbox: true })
  await pool.ready()
  const [r] = await Promise.all([pool.acquire({ cwd: scratch.cwd }), pool.close()])
  t.teardown(() => r.close())
  t.is(await text(r, '1'), '1')
})

test('what is allowed for one session is not allowed for its sibling', async (t) => {
  const scratch = new Scratch(t)
  const [{ port, seen }, answers] = [await serve(t), [true, false]]
  const acquire = openPool(t, scratch, { sandbox: { isolate: true, ask: () => answers.shift() } })
  const [ann, bob] = [await acquire('ann'), await acquire('bob')]
  const fetch = `readLines("http://127.0.0.1:${port}/")`
  await t.throwsAsync(ann.eval(fetch))
  if (isLinux) t.is(await text(ann, fetch), 'served')
  await t.throwsAsync(bob.eval(fetch))
  await t.throwsAsync(bob.eval(fetch))
  t.is(seen.length, isLinux ? 1 : 0)
})

test('a pool with no sandbox gives a session its folder too, and a restart returns there', async (t) => {
  const scratch = new Scratch(t)
  const acquire = openPool(t, scratch, {})
  const ann = await acquire('ann')
  t.is(await text(ann, 'readLines("upload.csv")'), 'ann')
  await ann.restart()
  t.is(await text(ann, 'getwd()'), scratch.path('users/ann'))
  t.is(await text(await acquire(), 'getwd()'), scratch.cwd)

  const pool = createPool({ cwd: scratch.cwd, env: scratch.env })
  t.teardown(() => pool.close())
  await t.throwsAsync(pool.acquire({ cwd: scratch.path('none') }), { message: /does not exist/ })
  for (const cwd of ['', null]) await t.throwsAsync(pool.acquire({ cwd }), { message: /cwd must be a folder's path/ })
  await t.throwsAsync(pool.acquire({ folder: scratch.cwd }), { message: /no option "folder"/ })
})
