import { readdirSync } from 'node:fs'

import { connect, createPool, listSessions, startSession } from 'arf'

import { Sqlite } from '../helpers/sqlite.js'
import { startHeadless } from '../helpers/headless.js'
import { isAlive, parentOf, waitUntilGone, waitUntilReaped } from '../helpers/processes.js'
import { root, Scratch } from '../helpers/scratch.js'
import { placedIn, startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

test('16 sessions work at once, and killing one leaves the rest', async (t) => {
  const sessions = (await Promise.all(Array.from({ length: 16 }, () => startOwn(t)))).map(({ r }) => r)
  await Promise.all(sessions.map((r, index) => r.set('n', index)))
  const [victim, ...rest] = sessions
  const doomed = victim.eval('Sys.sleep(600)')
  process.kill(victim.pid, 'SIGKILL')
  t.like(await t.throwsAsync(doomed), { code: 'R_EXITED', data: { signal: 'SIGKILL' } })
  t.deepEqual(
    await Promise.all(rest.map((r) => r.get('n', { unbox: true }))),
    rest.map((_, index) => index + 1),
  )

  await t.throwsAsync(victim.eval('1'), { code: 'R_EXITED' })
  await victim.restart()
  t.deepEqual(await victim.objects(), [])
})

test('a script that forgets close() exits, and leaves nothing', async (t) => {
  const scratch = new Scratch(t)
  const script = `import { createPool, startSession } from 'arf'
    const options = ${JSON.stringify(placedIn(scratch))}
    const [r, pooled] = [await startSession(options), await createPool({ ...options, size: 2 }).acquire()]
    const { stdout } = await r.eval('Sys.sleep(0.2); cat(parallel::mcparallel(Sys.sleep(300))$pid)')
    console.log(JSON.stringify([r.pid, pooled.pid, Number(stdout)]))`
  const { code, stdout } = await scratch.run(process.execPath, ['--input-type=module', '-e', script], { cwd: root })
  t.is(code, 0)
  await waitUntilGone(...JSON.parse(stdout))
  await waitFor(() => readdirSync(scratch.path('tmp')).length === 0)
  t.deepEqual(readdirSync(scratch.path('home')), [])
})

test('close runs .Last, and ends an R that is stuck', async (t) => {
  const [{ r, scratch }, { r: stuck }] = [await startOwn(t), await startOwn(t)]
  await r.eval('.Last <- function() file.create("last")')
  await new Promise((onOutput) =>
    stuck.eval('suspendInterrupts({ cat("stuck"); repeat {} })', { onOutput }).catch(() => {}),
  )
  await Promise.all([r.close(), stuck.close()])
  t.deepEqual([scratch.has('work/last'), isAlive(r.pid), isAlive(stuck.pid)], [true, false, false])
})

test('data larger than any request limit moves both ways', async (t) => {
  const { r } = await startOwn(t)
  const numbers = new Float64Array(10_000_000).map((_, index) => index)
  await r.set('x', numbers)
  t.true(Buffer.from((await r.get('x')).buffer).equals(Buffer.from(numbers.buffer)))

  const controller = new AbortController()
  const cutShort = r.set('y', numbers, { signal: controller.signal })
  controller.abort()
  await t.throwsAsync(cutShort, { code: 'R_INTERRUPTED' })
  t.is(await r.call('length', [[1, 2]], { unbox: true }), 2)
})

test('options reach R, and a failure to start says what R printed', async (t) => {
  const scratch = new Scratch(t)
  scratch.write('work/.Rprofile', 'cat("hello"); if (nzchar(Sys.getenv("LEAVE"))) quit("no", 3)\n')
  await t.throwsAsync(startSession({ ...placedIn(scratch), env: { ...scratch.env, LEAVE: '1' } }), {
    code: 'STARTUP_FAILED',
    message: /status 3\nhello/,
  })
  await t.throwsAsync(startSession({ rHome: scratch.cwd }), { code: 'STARTUP_FAILED', message: /no R at/ })
  await t.throwsAsync(startSession({ rHome: scratch.cwd, rVersion: '4' }), {
    code: 'INVALID_PARAMS',
    message: /not both/,
  })
  await t.throwsAsync(startSession({ env: { X: 1 } }), { code: 'INVALID_PARAMS' })

  const idle = []
  const r = await startSession({
    ...placedIn(scratch),
    historyDir: scratch.path('history'),
    plot: { format: 'svg' },
    onIdleOutput: (output) => idle.push(output),
  })
  t.like((await r.eval('plot(1)')).plots, [{ format: 'svg' }])
  await r.set('x', 1)
  await r.close()
  t.deepEqual(idle, [{ type: 'stdout', text: 'hello' }])
  t.deepEqual(
    new Sqlite(scratch.path('history/r.db')).prepare('select command_line from history order by id').pluck().all(),
    ['plot(1)', '# set "x"'],
  )
})

test('a pool hands out each session once, and replaces the dead', async (t) => {
  const scratch = new Scratch(t)
  scratch.write('work/.Rprofile', 'invisible(file.create(Sys.getpid() |> paste0(".pid")))\n')
  const started = () =>
    readdirSync(scratch.cwd)
      .filter((name) => name.endsWith('.pid'))
      .map((name) => Number.parseInt(name))
  const pool = createPool({ ...placedIn(scratch), size: 2 })
  await pool.ready()
  const dead = started()
  const guards = dead.map(parentOf)
  for (const pid of dead) process.kill(pid, 'SIGKILL')
  await waitUntilReaped(...guards)

  const sessions = await Promise.all([pool.acquire(), pool.acquire(), pool.acquire()])
  for (const r of sessions) t.is((await r.eval('before <- ls(); x <- 1; before')).value, 'character(0)')
  await waitFor(() => started().filter(isAlive).length === 5)
  await pool.close()
  t.deepEqual(started().filter(isAlive).sort(), sessions.map(({ pid }) => pid).sort())
  await t.throwsAsync(pool.acquire(), { message: /closed/ })
  await Promise.all(sessions.map((r) => r.close()))
})

test("a connected session obeys the server's policy and limits, and leaves it running", async (t) => {
  const server = await startHeadless(t, ['--max-request-bytes', '10000', '--max-output-bytes', '10000'])
  process.env.ARF_IPC_SESSIONS_DIR = server.scratch.env.ARF_IPC_SESSIONS_DIR
  t.like(await listSessions(), [{ pid: server.child.pid }])
  const r = await connect()
  await t.throwsAsync(r.eval('sum(1)'), { code: 'R_EVAL_NOT_ALLOWED' })
  await r.eval('big <- runif(1e4); cat("shown")', { visible: true })
  await waitFor(() => server.child.out.endsWith('shown'))
  await t.throwsAsync(r.get('big'), { code: 'OUTPUT_TOO_LARGE' })
  await t.throwsAsync(r.set('big', new Float64Array(1e4)), { code: 'INVALID_REQUEST', message: /too large/ })
  t.deepEqual(await r.call('sum', [[1, 2]]), Float64Array.of(3))
  t.is((await server.result('history')).entries[0].command, '# call "sum"')

  await server.result('restart')
  await t.throwsAsync(r.get('big'), { code: 'R_EXITED', message: /restarted/ })
  t.deepEqual(await r.objects(), [])
  await r.close()
  t.is(await server.value('1'), '[1] 1')
})
