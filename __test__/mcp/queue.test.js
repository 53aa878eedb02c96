import { startHeadless } from '../helpers/headless.js'
import { runToEnd, runUntilOutput, startMcp, WAIT_FOR_GO } from '../helpers/mcp.js'
import { waitUntilGone } from '../helpers/processes.js'
import { Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const SAVE = 'saveRDS(1, "f.rds")'
const BUSY = `cat("begun\\n"); ${WAIT_FOR_GO}`

/** Starts `code`, with `SAVE` queued behind it and no call waiting for either. */
async function startQueue(t, code, args = [], scratch) {
  const mcp = await startMcp(t, ['--wait', '200', ...args], scratch)
  await runUntilOutput(mcp.run, code)
  t.like(await mcp.run(SAVE), { status: 'running', queued: [SAVE] })
  return mcp
}

/** The reply must name the code, and a later call must neither run it nor speak of it. */
async function assertDropped(t, { run }, reply, cause) {
  t.deepEqual(reply.dropped, [{ code: SAVE, cause }])
  t.true(reply.text.includes(`[\`${SAVE}\` was dropped and never ran, because`))
  t.like(await runToEnd(run, 'file.exists("f.rds")'), { status: 'done', output: '[1] FALSE\n', dropped: [] })
}

for (const whose of ['its own', 'an attached']) {
  const start = async (t, code) => {
    const scratch = new Scratch(t)
    if (whose === 'its own') return startQueue(t, code, [], scratch)
    await startHeadless(t, [], { scratch })
    return startQueue(t, code, ['--attach'], scratch)
  }

  test(`r_interrupt drops the code that is queued for ${whose} R`, async (t) => {
    const mcp = await start(t, BUSY)
    const reply = await mcp.call('r_interrupt')
    t.like(reply, { status: 'interrupted', isError: false })
    await assertDropped(t, mcp, reply, 'interrupt')
  })

  test(`r_restart drops the code that is queued for ${whose} R`, async (t) => {
    const mcp = await start(t, BUSY)
    const reply = await mcp.call('r_restart')
    t.like(reply, { status: 'done', isError: false })
    await assertDropped(t, mcp, reply, 'restart')
  })

  test(`code sent along with r_restart runs in the new R, in ${whose} session`, async (t) => {
    const scratch = new Scratch(t)
    if (whose !== 'its own') await startHeadless(t, [], { scratch })
    const { run, call } = await startMcp(t, whose === 'its own' ? [] : ['--attach'], scratch)
    const old = run(`x <- 1; file.create("busy"); ${WAIT_FOR_GO}`)
    await waitFor(() => scratch.has('work/busy'))
    const replies = await Promise.all([old, call('r_restart'), run('y <- exists("x")')])
    t.like(replies, [{ status: 'interrupted' }, { status: 'done' }, { status: 'done' }])
    t.is((await run('y')).text, '[1] FALSE')
  })
}

for (const [cause, ending, status] of [
  ['error', 'stop("bad")', 'error'],
  ['exit', 'quit()', 'exited'],
]) {
  test(`queued code is dropped after ${ending}`, async (t) => {
    const mcp = await startQueue(t, `${BUSY}; ${ending}`)
    mcp.scratch.write('work/go', '')
    const reply = await runToEnd(mcp.run, '')
    t.like(reply, { status, isError: true })
    await assertDropped(t, mcp, reply, cause)
  })
}

test('of calls made at once, those behind a failure are dropped', async (t) => {
  const mcp = await startMcp(t)
  const [first, failed, dropped] = await Promise.all(['1', 'stop("bad")', SAVE].map((code) => mcp.run(code)))
  t.like([first, failed, dropped], [{ text: '[1] 1' }, { status: 'error' }, { status: 'dropped', isError: true }])
  t.is(dropped.text, `[\`${SAVE}\` was dropped and never ran, because the code before it failed.]\n[dropped]`)
  await assertDropped(t, mcp, dropped, 'error')
})

test('code is dropped if it arrives after a failure that the model has not heard of', async (t) => {
  const scratch = new Scratch(t)
  await startHeadless(t, [], { scratch })
  const mcp = await startMcp(t, ['--attach', '--wait', '200'], scratch)
  await runUntilOutput(mcp.run, `${BUSY}; stop("bad")`)
  scratch.write('work/go', '')
  while ((await mcp.call('r_objects')).isError);
  const reply = await mcp.run(SAVE)
  t.like(reply, { status: 'dropped', error: { message: 'bad' }, parts: [{ source: 'earlier', status: 'error' }] })
  await assertDropped(t, mcp, reply, 'error')
})

for (const [cause, args] of [
  ['exit', ['--no-recover']],
  ['crash', []],
])
  test(`an answer is dropped, and not run as code, after R's ${cause} at the prompt`, async (t) => {
    const mcp = await startMcp(t, args)
    const pid = Number((await mcp.run('cat(Sys.getpid(), "\\n"); readline()')).output)
    process.kill(pid, 'SIGKILL')
    await waitUntilGone(pid)
    // After a recovery this may succeed. Either way, arf knows of the death once it has replied.
    t.not((await mcp.call('r_objects')).error?.code, 'R_BUSY')
    await assertDropped(t, mcp, await mcp.run(SAVE), cause)
  })

test('cancelling a call drops the code behind it, but not code that is sent afterwards', async (t) => {
  const mcp = await startMcp(t)
  const controller = new AbortController()
  const cancelled = t.throwsAsync(mcp.run(`file.create("busy"); ${WAIT_FOR_GO}`, { signal: controller.signal }))
  const queued = mcp.run(SAVE)
  await waitFor(() => mcp.scratch.has('work/busy'))
  t.like(await mcp.run(''), { status: 'running' })
  controller.abort()
  await cancelled
  const reply = await queued
  t.like(reply, { dropped: [{ code: SAVE, cause: 'cancellation' }], isError: true, status: 'dropped' })
  t.like((await mcp.run('file.exists("f.rds")')).parts.at(-1), { source: 'call', output: '[1] FALSE\n' })
})

test('cancelling a queued call leaves the running code alone', async (t) => {
  const mcp = await startMcp(t)
  const running = mcp.run(`${BUSY}; 1`)
  const controller = new AbortController()
  await t.throwsAsync(mcp.run(SAVE, { signal: controller.signal, onprogress: () => controller.abort() }))
  await mcp.client.ping()
  mcp.scratch.write('work/go', '')
  const reply = await running
  t.like(reply, { status: 'done', output: 'begun\n[1] 1\n' })
  await assertDropped(t, mcp, reply, 'cancellation')
})

test('code behind a prompt waits for the answer, and is dropped if there is none', async (t) => {
  const mcp = await startMcp(t)
  const replies = await Promise.all([mcp.run('readline("\\033[1mname?\\033[0m ")'), mcp.run(SAVE)])
  t.like(replies, [{ prompt: 'name? ' }, { status: 'prompt', queued: [SAVE] }])
  await assertDropped(t, mcp, await mcp.call('r_interrupt'), 'interrupt')
})

test('code behind the debugger is dropped, since Q ends the code before it without an error', async (t) => {
  const mcp = await startMcp(t)
  const [, reply] = await Promise.all([mcp.run('f <- function() browser(); f(); made <- 1'), mcp.run(SAVE)])
  await mcp.run('Q')
  await assertDropped(t, mcp, reply, 'debugger')
})

test('output that is carried over says which code made it', async (t) => {
  const { run, call, scratch } = await startMcp(t, ['--wait', '1000'])
  const long = `# ${'comment '.repeat(20)}\n${BUSY}\nplot(1); cat("late")`
  await runUntilOutput(run, long)
  scratch.write('work/go', '')
  while ((await call('r_objects')).isError);
  const name = `# ${'comment '.repeat(7)}co ... (0.01) \\n plot(1); cat("late")`
  const reply = await runToEnd(run, 'cat("mine")')
  t.true(reply.text.startsWith(`[earlier code \`${name}\`: done, 1 plot]\nlate\n`), reply.text)
  t.regex(reply.text, /: done]\nmine\n\[done]$/)
})
