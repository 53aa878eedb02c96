import { readdirSync } from 'node:fs'

import { connect, createPool, startSession } from 'arf'

import { startUnrestricted } from '../helpers/headless.js'
import { waitUntilGone } from '../helpers/processes.js'
import { compile, isLinux, startConfined } from '../helpers/sandbox.js'
import { root, Scratch } from '../helpers/scratch.js'
import { placedIn, startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

const ESCAPE = 'writeLines("x", "~/escaped")'

test('every R of a session is confined: after a rollback, a crash or a restart, and in a fork', async (t) => {
  const { r, scratch } = await startOwn(t, { sandbox: true, recover: true })
  const assertConfined = async (session) => {
    const { message } = await t.throwsAsync(session.eval(ESCAPE))
    if (isLinux) t.regex(message, /^cannot open the connection\nThe sandbox refused to write .*escaped\. .*write: \[/)
    t.is((await session.eval('all(file.create(c("f", tempfile())))')).value, '[1] TRUE')
  }
  const checkpoint = await r.checkpoint()
  await r.rollback(checkpoint)
  await assertConfined(r)
  await t.throwsAsync(r.eval('tools::pskill(Sys.getpid(), 9L)'), { code: 'R_EXITED' })
  await assertConfined(r)
  await r.restart()
  await assertConfined(r)
  await r.save(scratch.path('work/a.arf'))
  await t.throwsAsync(r.save(scratch.path('home/escaped')), { code: 'NO_CHECKPOINT' })
  for (const name of ['.Renviron', '.mcp.json']) {
    await t.throwsAsync(r.save(scratch.path(`work/${name}`)), { code: 'NO_CHECKPOINT' })
  }
  t.deepEqual(readdirSync(scratch.cwd).sort(), ['a.arf', 'f'])

  // Shared memory rules out a fork of the process, so these go by an image and a fresh R.
  const forks = [await r.fork()]
  await r.eval(`dyn.load("${scratch.compileNative()}"); .Call("prevent_fork")`)
  t.is((await r.checkpoint()).kind, 'image')
  forks.push(await r.fork())
  await r.close()
  for (const fork of forks) {
    await assertConfined(fork)
    await fork.close()
  }
  t.false(scratch.has('home/escaped'))
  t.deepEqual(readdirSync(scratch.path('tmp')), [])
})

test("a pool's sessions are confined, and each hears only of its own refusals", async (t) => {
  const pool = createPool({ ...placedIn(new Scratch(t)), sandbox: true, setup: 'x <- 1' })
  const [first, second] = [await pool.acquire(), await pool.acquire()]
  t.teardown(() => Promise.all([pool, first, second].map((each) => each.close())))
  const waiting = second.eval('while (!file.exists("go")) Sys.sleep(0.01)')
  await t.throwsAsync(first.eval(ESCAPE))
  await first.eval('file.create("go")')
  t.is((await waiting).stderr, '')
})

test('a session says what its sandbox allows', async (t) => {
  const { r, scratch } = await startOwn(t, { sandbox: { net: ['db.invalid:5432'], env: ['A_KEY'] } })
  t.like(r.sandbox, { write: [scratch.cwd], read: [], env: ['A_KEY'] })
  t.is(r.sandbox.notEnforced.length, isLinux ? 0 : 1)
  t.true(r.sandbox.net.includes('cloud.r-project.org') && r.sandbox.net.includes('db.invalid:5432'))
  t.is((await r.eval('cat(.libPaths()[1])')).stdout, r.sandbox.library)
  t.is((await startOwn(t)).r.sandbox, null)

  const headless = await startUnrestricted(t, ['--sandbox'])
  t.regex((await headless.evaluate(ESCAPE)).error, /cannot open/)
  t.like((await connect({ socket: headless.socket })).sandbox, {
    write: [headless.scratch.cwd],
    notEnforced: r.sandbox.notEnforced,
  })
  t.false('sandbox' in (await (await startUnrestricted(t)).result('session')))
})

test('the model is told its bounds, and --no-sandbox lifts them', async (t) => {
  const { client } = await startConfined(t, ['--allow-net', 'api.invalid', '--max-memory', '2G'], new Scratch(t))
  t.regex(client.getInstructions(), /runs in a sandbox.*api\.invalid.*memory cap of 2 GiB/)
  const open = await startConfined(t, ['--no-sandbox'], new Scratch(t))
  t.regex(open.client.getInstructions(), /no sandbox/)
  await open.say(ESCAPE)
  t.true(open.scratch.has('home/escaped'))
})

test('a mistake in the options is an error', async (t) => {
  const scratch = new Scratch(t)
  scratch.write('work/.git/config', '')
  for (const [options, message] of [
    [{ sandbox: 'yes' }, /must be true, false/],
    [{ sandbox: { network: [] } }, /no option network/],
    [{ sandbox: { write: 'out' } }, /must be an array/],
    [{ sandbox: { write: ['missing'] } }, /does not exist/],
    [{ sandbox: { write: ['.git'] } }, /would later run unconfined/],
    [{ sandbox: { net: ['https://a.invalid/'] } }, /is not HOST/],
    [{ maxMemory: 512 }, /from 128 MiB up/],
  ])
    await t.throwsAsync(startSession({ ...placedIn(scratch), ...options }), { code: 'INVALID_PARAMS', message })
  for (const [args, message] of [
    [['headless', '--allow-net', 'a'], /Add --sandbox/],
    [['mcp', '--no-sandbox', '--allow-read', '.'], /this R has none/],
    [['mcp', '--attach', '--allow-read', '.'], /starts itself/],
    [['headless', '--max-memory', 'lots'], /such as 4G/],
  ]) {
    const { code, stderr } = await scratch.arf(args)
    t.is(code, 2)
    t.regex(stderr, message)
  }
})

if (isLinux) {
  test('where R cannot be confined it is not started, and the model is told why', async (t) => {
    const scratch = new Scratch(t)
    scratch.write('work/.Rprofile', 'file.create("ran")\n')
    const { run } = await startConfined(t, [], scratch, [compile(scratch, 'without'), 'landlock'])
    const { isError, text } = await run('1')
    t.true(isError)
    t.regex(text, /can't be confined, as this system has no Landlock.*--no-sandbox/)
    t.false(scratch.has('work/ran'))

    const start = `import('${root}dist/index.js').then(({ startSession }) => startSession({ sandbox: true }))`
    const { stderr } = await scratch.run(scratch.path('without'), ['landlock', process.execPath, '-e', start])
    t.regex(stderr, /has no Landlock.*start the session with sandbox: false/)
  })

  test("a confined R and its children don't outlive a killed guard", async (t) => {
    const { r, scratch } = await startOwn(t, { sandbox: true })
    const code =
      'cat(Sys.getpid(), system("sleep 300 > /dev/null & echo $!", intern = TRUE), strsplit(readLines("/proc/self/stat"), " ")[[1]][4])'
    const [worker, child, guard] = (await r.eval(code)).stdout.split(' ').map(Number)
    process.kill(guard, 'SIGKILL')
    await waitUntilGone(worker, child)
    await r.close()
    t.deepEqual(readdirSync(scratch.path('tmp')), [])
  })
}
