import { startSession } from 'arf'

import { isLinux, onEachSystem, python, serve, startConfined } from '../helpers/sandbox.js'
import { Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'

onEachSystem('an isolated R reads only the software and its own folders', async (t, scratch, start) => {
  const others = ['service/users.db', 'home/notes.txt', 'tmp/upload.csv'].map((name) => scratch.write(name, 'theirs\n'))
  const listed = scratch.write('shared/rates.csv', 'listed\n')
  scratch.write('home/.Rprofile', 'from_profile <- TRUE\n')
  scratch.write('work/data.csv', 'mine\n')
  scratch.env.SERVICE_REGION = 'north'
  const other = scratch.spawn('sleep', ['300'])
  const { say } = await start(['--isolate', '--allow-read', scratch.path('shared')])

  t.is(await say(`cat(readLines("data.csv"), readLines("${listed}"), exists("from_profile"))`), 'mine listed FALSE')
  t.is(await say('cat("north" %in% Sys.getenv(), system("echo ran", intern = TRUE))'), 'FALSE ran')
  t.is(await say('writeLines("kept", "~/note"); cat(readLines("~/note"))'), 'kept')
  for (const path of others) t.regex(await say(`readLines("${path}")`), /cannot open/)
  const listing = `cat(length(list.files("${scratch.folder}")))`
  t.regex(await say(listing), /^0/)
  if (!isLinux) return

  // The supervisor doesn't see a program being run, so this shows that Landlock refuses too.
  t.regex(await say(`system("${scratch.write('service/run', '#!/bin/sh\n', 0o755)}")`), /Permission denied/)
  t.regex(await say(`readLines("/proc/${other.pid}/cmdline")`), /cannot open/)
  t.is(await say('cat(scan("/proc/self/stat", n = 1, quiet = TRUE) == Sys.getpid())'), 'TRUE')
  t.regex(await say(python(`os.setpriority(os.PRIO_PROCESS, ${other.pid}, 19)`)), /PermissionError/)
  const watch = `import ctypes; c = ctypes.CDLL(None); print(c.inotify_add_watch(c.inotify_init(), b"${scratch.folder}", 4095))`
  t.regex(await say(python(watch)), /^-1/)
})

for (const [flags, reachesListed] of [
  [['--no-net'], false],
  [['--isolate'], true],
]) {
  test(`${flags} leaves R no package host`, async (t) => {
    const scratch = new Scratch(t)
    // Whatever arf's proxy lets through goes to this server, and no further.
    const upstream = await serve(t)
    scratch.env.http_proxy = `http://127.0.0.1:${upstream.port}`
    const listed = reachesListed ? ['--allow-net', 'api.invalid'] : []
    const { say, client } = await startConfined(t, [...flags, ...listed], scratch)
    t.regex(client.getInstructions(), /can reach no host, not even CRAN/)
    const refused = await say('readLines("http://cran.r-project.org/")')
    t.regex(refused, /refused a connection/)
    t.is(refused.includes('--allow-net cran.r-project.org:80 in place of --no-net'), !reachesListed)
    t.regex(await say(`readLines("http://127.0.0.1:${upstream.port}/")`), /refused a connection/)
    await say('readLines("http://api.invalid/")')
    t.deepEqual(upstream.seen, reachesListed ? ['http://api.invalid/'] : [])
  })
}

test('an isolated session has the variables that it was given, and can go back', async (t) => {
  const scratch = new Scratch(t)
  const env = { ...scratch.env, TENANT: 'ann', API_KEY: 'hunter2' }
  const r = await startSession({ cwd: scratch.cwd, env, recover: true, sandbox: { isolate: true, net: false } })
  t.teardown(() => r.close())
  t.like(r.sandbox, { isolate: true, net: [], library: null })
  t.deepEqual(await r.value('unname(Sys.getenv(c("TENANT", "API_KEY")))', { as: 'plain' }), ['ann', ''])
  t.is((await r.eval('x <- 1; plot(x)')).plots.length, 1)
  t.is((await r.checkpoint()).kind, isLinux ? 'fork' : 'image')
  await r.undo()
  t.is((await r.eval('exists("x")')).value, '[1] FALSE')
})

test('isolate and net are checked', async (t) => {
  const scratch = new Scratch(t)
  await t.throwsAsync(startSession({ sandbox: { isolate: 'yes' } }), { message: /isolate must be true or false/ })
  await t.throwsAsync(startSession({ sandbox: { net: true } }), { message: /net must be an array/ })
  t.regex((await scratch.arf(['headless', '--isolate'])).stderr, /--isolate narrows the sandbox.*Add --sandbox/)
  t.regex((await scratch.arf(['mcp', '--no-net', '--allow-net', 'a.invalid'])).stderr, /does not go with --allow-net/)
})
