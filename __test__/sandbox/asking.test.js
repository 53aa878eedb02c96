// The option `ask`, which widens a running sandbox. `mcp/elicitation.test.js` has the same for a model's user.
import { mkdirSync, readFileSync, renameSync, symlinkSync } from 'node:fs'

import { createPool, startSession } from 'arf'

import { mayOfferHost } from '../../dist/sandbox/offers.js'
import { onEachSystem, serve } from '../helpers/sandbox.js'
import { Scratch } from '../helpers/scratch.js'
import { placedIn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

/** `asked` collects each request's kind and target. */
async function startAsking(t, answer, scratch = new Scratch(t), options = {}) {
  const asked = []
  const ask = (request) => asked.push(`${request.kind} ${request.target}`) && answer(request)
  const r = await startSession({ ...placedIn(scratch), ...options, sandbox: { ask } })
  t.teardown(() => r.close())
  const fail = async (code, session = r) => (await t.throwsAsync(session.eval(code), { code: 'R_ERROR' })).message
  return { r, scratch, asked, fail }
}

const write = (path) => `writeLines("new", ${JSON.stringify(path)})`
const read = (path) => `readLines(${JSON.stringify(path)})`

test('a yes takes effect at once, and lasts through undo, rollback, a crash and a restart', async (t) => {
  const scratch = new Scratch(t)
  scratch.env.MY_TOKEN = 'from the environment'
  scratch.write('home/.Renviron', 'DB_PASSWORD="from the file"\n')
  scratch.write('data/old.txt', 'old\n')
  const notes = scratch.write('home/.notes/today.txt', 'noted\n', 0o644)
  const [direct, proxied] = [await serve(t), await serve(t, undefined, '127.0.0.2')]
  const { r, asked, fail } = await startAsking(t, async () => true, scratch, { recover: true })
  await r.eval('kept <- 42')
  const before = await r.checkpoint()
  const uses = {
    [`write ${scratch.path('data')}`]: write('../data/new.txt'),
    [`read ${notes}`]: `stopifnot(${read(notes)} == "noted")`,
    [`net 127.0.0.1:${direct.port}`]: read(`http://127.0.0.1:${direct.port}/`),
    [`net 127.0.0.2:${proxied.port}`]: read(`http://127.0.0.2:${proxied.port}/`),
    'env MY_TOKEN': 'stopifnot(Sys.getenv("MY_TOKEN") == "from the environment")',
    'env DB_PASSWORD': 'stopifnot(system("echo $DB_PASSWORD", intern = TRUE) == "from the file")',
  }
  for (const code of Object.values(uses)) {
    t.regex(await fail(code), /The sandbox .*\nThe user has now allowed R to .* you may try again\.$/)
    await r.eval(code)
  }
  t.is(await r.value('kept', { unbox: true }), 42)
  t.like(r.sandbox, { write: [scratch.cwd, scratch.path('data')], read: [notes], env: ['MY_TOKEN', 'DB_PASSWORD'] })
  t.deepEqual(r.sandbox.net.slice(-2), [`127.0.0.1:${direct.port}`, `127.0.0.2:${proxied.port}`])
  t.false(r.sandbox.withheld.includes('MY_TOKEN'))

  const all = Object.values(uses).join('\n')
  const crash = () => t.throwsAsync(r.eval('tools::pskill(Sys.getpid(), 9L)'), { code: 'R_EXITED' })
  for (const goBack of [() => r.undo({ steps: 4 }), () => r.rollback(before), crash, () => r.restart()]) {
    await goBack()
    t.is((await r.eval(all)).stderr, '')
  }
  t.deepEqual(asked, Object.keys(uses))

  await r.eval('Sys.setenv(MY_TOKEN = "my own")')
  await r.eval('1')
  await r.undo()
  t.is(await r.value('Sys.getenv("MY_TOKEN")', { unbox: true }), 'my own')
})

onEachSystem('a yes allows its target and no more', async (t, scratch, start) => {
  for (const name of ['data/old', 'other/old', 'home/.notes/a', 'home/.notes/b']) scratch.write(name, 'old\n', 0o644)
  const [allowed, other] = [await serve(t), await serve(t)]
  let allow = true
  const { say } = await start([], () => ({ action: 'accept', content: { allow } }))
  const uses = (folder, note, { port }) => [
    `${write(`../${folder}/new`)}; stopifnot(file.rename("../${folder}/new", "../${folder}/old")); cat("ok")`,
    `x <- ${read(`~/.notes/${note}`)}; cat("ok")`,
    `close(socketConnection("127.0.0.1", ${port})); cat("ok")`,
  ]
  for (const code of uses('data', 'a', allowed)) {
    t.regex(await say(code), /has now allowed/)
    t.is(await say(code), 'ok')
  }
  allow = false
  for (const code of uses('other', 'b', other)) t.regex(await say(code), /The sandbox refused.*not given/s)
})

test('a folder that is allowed has its protections, and its files can be undone', async (t) => {
  const scratch = new Scratch(t)
  const old = scratch.write('data/old.txt', 'old\n')
  scratch.write('data/.Rprofile', 'source("setup.R")\n')
  scratch.write('data/env/pyvenv.cfg', '')
  const { r, asked, fail } = await startAsking(t, () => true, scratch, { recover: true })
  // Code that only warns is told on stderr.
  t.regex((await r.eval('file.remove("../data/old.txt")')).stderr, /The user has now allowed R to write/)
  await r.eval(write(old))
  t.deepEqual((await r.undo({ files: true })).files.restored, [old])
  t.is(readFileSync(old, 'utf8'), 'old\n')
  for (const name of ['.Rprofile', 'setup.R', 'env/python', '.hidden'])
    t.regex(await fail(write(`../data/${name}`)), /refused to change/)
  t.is(asked.length, 1)
})

test("nothing is asked for what runs unconfined, or for the home folder's keys", async (t) => {
  const scratch = new Scratch(t)
  scratch.env.PATH += `:${scratch.path('tools/bin')}`
  scratch.env.R_LIBS = scratch.path('named-library')
  scratch.write('home/.Rprofile', 'if (FALSE) source("~/startup/mine.R")\n')
  scratch.write('other/.Rprofile', 'for (file in list.files("init", full.names = TRUE)) source(file)\n')
  const written = [
    ['home/.bashrc', 'home/notes.txt', 'home/.config/fish/config.fish', 'home/bin/ls', 'home/startup/mine.R'],
    ['home/R/any', 'home/R/x86_64-pc-linux-gnu-library/4.4/any', 'named-library/any', 'site/pkg/Meta/package.rds'],
    ['tools/bin/git', 'tools/lib/libgit.so', 'other/.git/hooks/pre-commit', 'other/renv/activate.R', 'other/init/a.R'],
    ['env/pyvenv.cfg', 'env/lib/site.py', 'work/.git/config', 'tmp/RtmpAb12Cd/data', 'top.txt'],
  ].flat()
  const keys = [
    ['home/.ssh/config', 'home/.aws/config', 'home/.config/gh/hosts.yml', 'home/.Renviron', 'home/.bash_history'],
    ['home/.tool/id_work', 'home/.tool/api-token.json', 'home/.local/share/arf/history/r.db', 'tmp/RtmpAb12Cd/data'],
  ].flat()
  for (const name of [...written, ...keys]) scratch.write(name, '', 0o644)
  scratch.write('home/.private/settings', '', 0o600)
  scratch.write('home/.telling/settings', 'password = hunter2hunter2\n', 0o644)
  scratch.write('home/.Renviron', 'MY_TOKEN=abc\n')
  const { r, asked, fail } = await startAsking(t, () => true, scratch)

  for (const name of written) t.regex(await fail(write(scratch.path(name))), /The sandbox refused/, name)
  for (const name of [...keys, 'home/.private/settings', 'home/.telling/settings'])
    t.regex(await fail(read(scratch.path(name))), /The sandbox refused/, name)
  for (const name of ['.ssh', '.config', '.private', '.local'])
    t.regex(await fail(`stopifnot(length(list.files("~/${name}")) > 0)`), /The sandbox refused/, name)
  // The proxy takes this for a host's name, and a flag would take it for every subdomain.
  const proxy = 'as.integer(sub(".*:", "", Sys.getenv("http_proxy")))'
  await fail(`s <- socketConnection("127.0.0.1", ${proxy}, blocking = TRUE, open = "r+")
    cat("CONNECT *.invalid:443 HTTP/1.1\\r\\n\\r\\n", file = s); stop(readLines(s, 1))`)
  t.deepEqual(asked, [])
  t.deepEqual(r.sandbox.write, [scratch.cwd])
})

test("a cloud's address for its keys is never offered, however it is written", (t) => {
  const cloud = ['169.254.169.254', '2852039166', '[::ffff:169.254.169.254]', '100.100.100.200', '168.63.129.16']
  const hosts = [...cloud, '[fd00:ec2::254]', 'Metadata.Google.Internal.', 'instance-data', '10.0.0.1', 'a.invalid']
  t.deepEqual(
    hosts.filter((host) => mayOfferHost(`${host}:80`)),
    ['10.0.0.1', 'a.invalid'],
  )
})

test("a no is remembered, and code can't go on asking", async (t) => {
  const scratch = new Scratch(t)
  for (const name of ['a/below', 'b', 'c', 'd']) mkdirSync(scratch.path('data', name), { recursive: true })
  const answers = [false, 'yes', false]
  const { asked, fail } = await startAsking(t, () => answers.shift(), scratch)
  t.regex(await fail(write('../data/a/x')), /was asked for and not given/)
  for (const folder of ['data/a', 'data/a/below', 'data']) t.notRegex(await fail(write(`../${folder}/y`)), /asked/)
  const loop = 'stopifnot(file.create(file.path("../data", c("b", "c", "d"), "x")))'
  t.regex(await fail(loop), /no answer came/)
  for (let round = 0; round < 3; round++) await fail(loop)
  t.deepEqual(
    asked,
    ['a', 'b', 'b'].map((name) => `write ${scratch.path('data', name)}`),
  )
})

test('the question shows the real target as inert text, and only that is granted', async (t) => {
  const scratch = new Scratch(t)
  const odd = 'é `x`\n\u001b[2J\u202e<b>  *'
  const long = `${'a'.repeat(200)}/${'b'.repeat(200)}`
  for (const name of [odd, long, 'shown', 'swapped', 'other']) mkdirSync(scratch.path(name), { recursive: true })
  const questions = []
  let meanwhile
  const ask = async ({ question }) => {
    questions.push(question)
    await meanwhile?.()
    return true
  }
  const { r, fail } = await startAsking(t, ask, scratch)

  symlinkSync(scratch.path(odd), scratch.path('work/innocent'))
  await fail(write('innocent/x'))
  const shown = String.raw`é \u{60}x\u{60}\u{a}\u{1b}[2J\u{202e}\u{3c}b\u{3e}\u{20} \u{2a}`
  t.deepEqual(questions[0].split('\n').slice(1), ['', `\`${scratch.folder}/${shown}\``])
  await fail(write(`../${long}/x`))
  t.is(questions.length, 1)

  await r.eval('file.symlink("../shown", "link")')
  meanwhile = () => r.eval('unlink("link"); file.symlink("../other", "link")')
  await fail(write('link/x'))
  meanwhile = () => {
    renameSync(scratch.path('swapped'), scratch.path('moved'))
    symlinkSync(scratch.path('other'), scratch.path('swapped'))
  }
  t.regex(await fail(write('../swapped/x')), /has changed since they were asked/)
  t.deepEqual(r.sandbox.write, [scratch.cwd, scratch.path(odd), scratch.path('shown')])
})

test('a call waits for the answer no longer than its timeout or signal, and fails if the callback does', async (t) => {
  const scratch = new Scratch(t)
  for (const name of ['late', 'broken']) mkdirSync(scratch.path(name))
  const controller = new AbortController()
  let answer
  const ask = ({ target }) => {
    if (target.endsWith('broken')) throw new Error('no dialog')
    queueMicrotask(() => controller.abort())
    return new Promise((resolve) => (answer = resolve))
  }
  const { r } = await startAsking(t, ask, scratch)
  await t.throwsAsync(r.eval(write('../broken/x')), { message: 'no dialog' })
  await t.throwsAsync(r.eval(write('../late/x'), { signal: controller.signal }), { code: 'R_ERROR' })
  answer(true)
  await waitFor(() => r.eval(write('../late/x')).catch(() => false))
  t.deepEqual(r.sandbox.write, [scratch.cwd, scratch.path('late')])
  await t.throwsAsync(startSession({ sandbox: { ask: true } }), { message: /sandbox.ask must be a function/ })
})

for (const hasOwnFolders of [false, true]) {
  test(`a yes for one session of a pool is not for the others (${hasOwnFolders ? 'in their own folders' : 'in one folder'})`, async (t) => {
    const scratch = new Scratch(t)
    scratch.env.MY_TOKEN = 'secret'
    for (const name of ['data', 'first', 'second', 'third']) mkdirSync(scratch.path(name))
    scratch.write('home/.notes', 'noted\n', 0o644)
    const servers = [await serve(t), await serve(t, undefined, '127.0.0.2')]
    let answer = true
    const pool = createPool({ ...placedIn(scratch), setup: 'x <- 1', recover: true, sandbox: { ask: () => answer } })
    const acquire = (name) => pool.acquire(hasOwnFolders ? { cwd: scratch.path(name) } : {})
    const sessions = [await acquire('first'), await acquire('second')]
    t.teardown(() => Promise.all([pool, ...sessions].map((each) => each.close())))
    const uses = [
      write('../data/x'),
      read(scratch.path('home/.notes')),
      ...servers.map(({ port }, index) => read(`http://127.0.0.${index + 1}:${port}/`)),
      'stopifnot(nzchar(Sys.getenv("MY_TOKEN")))',
    ]
    const [first] = sessions
    for (const code of uses) {
      await t.throwsAsync(first.eval(code), { message: /has now allowed/ })
      await first.eval(code)
    }
    await first.undo({ steps: 2 })
    await first.eval(uses.join('\n'))
    await first.restart()
    await first.eval(uses.join('\n'))

    answer = false
    sessions.push(await acquire('third'))
    for (const other of sessions.slice(1))
      for (const code of uses) await t.throwsAsync(other.eval(code), { message: /The sandbox (refused|withholds)/ })
  })
}
