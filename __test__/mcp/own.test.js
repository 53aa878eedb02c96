import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs'

import test from 'ava'

import { startMcp } from '../helpers/mcp.js'
import { waitUntilGone } from '../helpers/processes.js'
import { Sandbox } from '../helpers/sandbox.js'
import { waitFor } from '../helpers/wait.js'

const WAIT_FOR_GO = 'while (!file.exists("go")) Sys.sleep(0.01)'
const pidOf = async (run) => Number((await run('cat(Sys.getpid())')).output)

/** Sends the code, and waits again for as long as the reply is only that it is running with nothing to show. */
async function runUntilOutput(run, code) {
  let reply = await run(code)
  while (reply.status === 'running' && !reply.output) reply = await run('')
  return reply
}

test('the tools say what they can do', async (t) => {
  const { tools } = await startMcp(t)
  t.deepEqual(
    tools.map(({ name, annotations }) => [name, annotations.readOnlyHint]),
    [
      ['r_eval', false],
      ['r_objects', true],
      ['r_interrupt', false],
      ['r_restart', false],
      ['r_sessions', true],
    ],
  )
  t.like(tools[0], { annotations: { destructiveHint: true, openWorldHint: true }, inputSchema: { required: ['code'] } })
})

test('r_eval reads like a console, and stdout carries only protocol', async (t) => {
  const sandbox = new Sandbox(t)
  sandbox.write('work/.Rprofile', 'cat("from the profile\\n")\n')
  const { run, call, protocolErrors } = await startMcp(t, [], sandbox)
  const text = 'from the profile\n[1] 1\nnote\nchild\nWarning message:\nw \n[1] 2'
  t.like(await run('x <- 1; x; message("note"); system("echo child"); warning("w"); 2'), {
    text,
    output: `${text}\n`,
    status: 'done',
    isError: false,
  })
  t.regex((await run('?median')).text, /Median Value/)
  t.like(await run('d <- cars'), { text: '[no output]' })
  t.like(await call('r_objects'), {
    text: 'd: data.frame [50 x 2]\nx: numeric [1]',
    objects: [{ name: 'd', shape: [50, 2] }],
  })
  t.like(await call('r_sessions'), { sessions: [], text: 'No arf session is running.' })
  t.deepEqual(protocolErrors, [])
})

test('an error has its traceback, and plots are images', async (t) => {
  const { run } = await startMcp(t)
  const failed = await run('f <- function() stop("bad"); plot(1); f()')
  t.like(failed, {
    isError: true,
    status: 'error',
    text: 'Error in f(): bad\nTraceback, outermost call first:\n1. f()\n2. stop("bad")',
    error: { traceback: ['f()', 'stop("bad")'] },
  })
  t.like(failed.images, [{ type: 'image', mimeType: 'image/png', data: readFileSync(failed.plots[0], 'base64') }])
  t.like(await run('f('), { isError: true, error: { code: 'INCOMPLETE_INPUT' } })

  const many = await run('for (i in 1:10) plot(i)')
  t.deepEqual([many.images.length, many.plots.length], [8, 10])
  t.regex(many.text, /2 earlier plots/)
})

test('long work reports its output so far, and drops no code or output', async (t) => {
  const { run, call, sandbox } = await startMcp(t, ['--wait', '300'])
  const first = await runUntilOutput(run, `cat("one\\n"); ${WAIT_FOR_GO}; cat("two\\n")`)
  t.like(first, { status: 'running', output: 'one\n', isError: false })
  t.regex(first.text, /empty code.*r_interrupt/)
  t.regex((await run('cat("three\\n")')).text, /1 more piece/)
  t.like(await call('r_objects'), { isError: true })

  sandbox.write('work/go', '')
  let [output, status] = ['', 'running']
  while (status === 'running') {
    const reply = await run('')
    ;[output, status] = [output + reply.output, reply.status]
  }
  t.deepEqual([output, status, (await run('')).output], ['two\nthree\n', 'done', ''])
})

test('calls made at once each get their own output', async (t) => {
  const { run } = await startMcp(t)
  const replies = await Promise.all([1, 2, 3].map((n) => run(`Sys.sleep(0.01); cat(${n})`)))
  t.deepEqual(
    replies.map(({ output }) => output),
    ['1', '2', '3'],
  )
})

test('progress carries the last line, and cancelling interrupts R', async (t) => {
  const { run } = await startMcp(t)
  const controller = new AbortController()
  const onprogress = ({ message }) => message === 'step 2' && controller.abort()
  await t.throwsAsync(run('x <- 1; cat("step 1\\nstep 2\\n"); repeat {}', { signal: controller.signal, onprogress }))
  t.like(await run('x'), {
    status: 'done',
    output: 'step 1\nstep 2\nR_INTERRUPTED: The evaluation was interrupted\n[1] 1\n',
  })
})

test('r_interrupt keeps the workspace, and r_restart clears it', async (t) => {
  const { run, call } = await startMcp(t, ['--wait', '300'])
  t.like(await call('r_interrupt'), { note: 'Nothing was running.' })
  await runUntilOutput(run, 'x <- 1; cat("begun"); repeat {}')
  t.like(await call('r_interrupt'), { status: 'interrupted', isError: false })
  t.is((await runUntilOutput(run, 'x')).text, '[1] 1')
  await runUntilOutput(run, 'cat("begun"); repeat {}')
  t.like(await call('r_restart'), { status: 'done', isError: false })
  t.is((await runUntilOutput(run, 'exists("x")')).text, '[1] FALSE')
})

test('long output keeps its ends, and the whole is in a private file until exit', async (t) => {
  const { run, client } = await startMcp(t)
  const { text, files } = await run('cat(1:100000, sep = "\\n")')
  t.true(text.length < 12_500 && text.startsWith('1\n2\n') && text.endsWith('\n100000') && text.includes(files[0]))
  t.true(readFileSync(files[0], 'utf8') === Array.from({ length: 100_000 }, (_, index) => `${index + 1}\n`).join(''))
  t.is(statSync(files[0]).mode & 0o777, 0o600)
  await client.close()
  t.false(existsSync(files[0]))
})

test('the model answers prompts', async (t) => {
  const { run, call } = await startMcp(t)
  t.like(await run('f <- function() { who <- readline("name? "); browser(); who }; f()'), {
    status: 'prompt',
    prompt: 'name? ',
    isError: false,
  })
  t.like(await run('Ada'), { status: 'prompt', prompt: 'Browse[1]> ' })
  t.like(await run('nchar(who)'), { output: '[1] 3\nBrowse[1]> ' })
  t.like(await run('c'), { status: 'done', output: '[1] "Ada"\n' })
  await run('readline()')
  t.like(await call('r_interrupt'), { status: 'interrupted' })
  t.is((await run('1')).text, '[1] 1')
})

test('a prompt that the model has not seen eats no code', async (t) => {
  const { run, sandbox } = await startMcp(t, ['--wait', '300'])
  await runUntilOutput(run, `cat("begun"); ${WAIT_FOR_GO}; file.create("asking"); answer <- readline("? ")`)
  sandbox.write('work/go', '')
  await waitFor(() => sandbox.has('work/asking'))
  t.like(await runUntilOutput(run, 'cat("got", answer)'), { status: 'prompt' })
  t.like(await runUntilOutput(run, 'yes'), { output: 'got yes' })
})

test('when R dies the model is told, and the next call gets a fresh R', async (t) => {
  const { run } = await startMcp(t)
  const died = await run('x <- 1; cat("last words"); quit(status = 3)')
  t.like(died, { status: 'exited', isError: true })
  t.regex(died.text, /^last words\n.*status 3, and its workspace is gone\n.*fresh R/)

  const pid = await pidOf(run)
  process.kill(pid, 'SIGKILL')
  await waitUntilGone(pid)
  t.regex((await run('x <- 2')).text, /SIGKILL/)
  t.is((await run('exists("x")')).text, '[1] FALSE')
})

for (const [how, leave] of Object.entries({
  closes: ({ client }) => client.close(),
  'kills arf': ({ transport }) => process.kill(transport.pid, 'SIGKILL'),
})) {
  test(`when the client ${how}, R goes`, async (t) => {
    const mcp = await startMcp(t)
    const pid = await pidOf(mcp.run)
    mcp.run('file.create("busy"); repeat {}').catch(() => {})
    await waitFor(() => mcp.sandbox.has('work/busy'))
    await leave(mcp)
    await waitUntilGone(pid)
    t.truthy(await waitFor(() => readdirSync(mcp.sandbox.path('tmp')).length === 0))
  })
}

test('a missing R is an answer, not a crash', async (t) => {
  const sandbox = new Sandbox(t)
  const { run } = await startMcp(t, ['--config', 'missing.toml'], sandbox)
  t.regex((await run('1')).text, /STARTUP_FAILED.*missing.toml/)
  sandbox.write('work/missing.toml', '')
  t.is((await run('1')).text, '[1] 1')
})
