import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs'

import { runToEnd, runUntilOutput, startMcp, WAIT_FOR_GO } from '../helpers/mcp.js'
import { waitUntilGone } from '../helpers/processes.js'
import { Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const pidOf = async (run) => Number((await run('cat(Sys.getpid())')).output)

test('the tools say what they can do', async (t) => {
  const { tools } = await startMcp(t)
  t.deepEqual(
    tools.map(({ name, annotations }) => [name, annotations.readOnlyHint]),
    [
      ['r_eval', false],
      ['r_objects', true],
      ['r_inspect', true],
      ['r_help', true],
      ['r_transcript', true],
      ['r_undo', false],
      ['r_merge', false],
      ['r_script', false],
      ['r_resume', false],
      ['r_interrupt', false],
      ['r_restart', false],
      ['r_sessions', true],
    ],
  )
  t.like(tools[0], { annotations: { destructiveHint: true, openWorldHint: true }, inputSchema: { required: ['code'] } })
  t.false(tools.some((tool) => 'outputSchema' in tool))
  const described = tools.flatMap((tool) => [tool, ...Object.values(tool.inputSchema.properties ?? {})])
  const { length } = described.map(({ description = '' }) => description).join('')
  t.true(length < 4000, `The descriptions have ${length} characters`)
})

test('r_eval reads like a console, and stdout carries only protocol', async (t) => {
  const scratch = new Scratch(t)
  scratch.write('work/.Rprofile', 'cat("from the profile\\n")\n')
  const { run, call, protocolErrors } = await startMcp(t, [], scratch)
  const text = '[1] 1\nnote\nchild\nWarning message:\nw \n[1] 2'
  t.like(await run('x <- 1; x; message("note"); system("echo child"); warning("w"); 2'), {
    text: `[printed by R outside any call]\nfrom the profile\n[this call's code: done]\n${text}\n[made x: numeric 1]\n[done]`,
    output: `from the profile\n${text}\n`,
    status: 'done',
    isError: false,
  })
  t.regex((await run('?median')).text, /Median Value/)
  t.like(await run('d <- cars'), { text: '[made d: data.frame 50 x 2]' })
  t.like(await run('invisible(d)'), { text: '[done: no output]' })
  t.like(await run('nrow(d)'), { text: '[1] 50' })
  t.like(await call('r_objects'), {
    text: 'd: data.frame 50 x 2 (speed, dist)\nx: numeric = 1',
    objects: [{ name: 'd', shape: [50, 2] }],
  })
  t.like(await call('r_sessions'), { sessions: [], text: 'No console or headless session is running.' })
  t.deepEqual(protocolErrors, [])
})

test('an error has its traceback, and plots are images', async (t) => {
  const { run } = await startMcp(t)
  const failed = await run('f <- function() stop("bad"); plot(1); f()')
  t.like(failed, {
    isError: true,
    status: 'error',
    text: 'Error in f(): bad\n[made f: function]\n[error]',
    error: { traceback: ['f()', 'stop("bad")'] },
  })
  t.like(failed.images, [{ type: 'image', mimeType: 'image/png', data: readFileSync(failed.plots[0], 'base64') }])
  t.like(await run('f('), { isError: true, error: { code: 'INCOMPLETE_INPUT' } })

  t.like(await run('plot(1)'), { text: '[done: 1 plot]', images: [{ type: 'image' }] })
  const many = await run('for (i in 1:10) plot(i)')
  t.deepEqual([many.images.length, many.plots.length], [8, 10])
  t.is(many.images[0].data, readFileSync(many.plots[2], 'base64'))
  t.regex(many.text, /2 earlier plots/)
})

test('long work reports its output so far, and drops no code or output', async (t) => {
  const { run, call, scratch } = await startMcp(t, ['--wait', '300'])
  const first = await runUntilOutput(run, `cat("one\\n"); ${WAIT_FOR_GO}; cat("two\\n")`)
  t.like(first, { status: 'running', output: 'one\n', isError: false })
  t.regex(first.text, /\n\[running: .*empty code.*r_interrupt/)
  t.regex((await run('cat("three\\n")')).text, /`cat\("three\\n"\)` is queued/)
  t.like(await call('r_undo'), { isError: true, status: 'error', error: { code: 'R_BUSY' } })

  scratch.write('work/go', '')
  const { output, status } = await runToEnd(run, '')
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
    parts: [
      { source: 'earlier', status: 'interrupted' },
      { source: 'call', output: '[1] 1\n' },
    ],
    output: 'step 1\nstep 2\nR_INTERRUPTED: The evaluation was interrupted\n[1] 1\n',
  })
})

test('r_interrupt keeps the workspace, and r_restart clears it', async (t) => {
  const { run, call } = await startMcp(t, ['--wait', '300'])
  t.like(await call('r_interrupt'), { note: 'Nothing was running.' })
  await runUntilOutput(run, 'x <- 1; cat("begun"); repeat {}')
  t.like(await call('r_interrupt'), { status: 'interrupted', isError: false })
  t.is((await runToEnd(run, 'x')).output, '[1] 1\n')
  await runUntilOutput(run, 'cat("begun"); repeat {}')
  t.like(await call('r_restart'), { status: 'done', isError: false })
  t.is((await runToEnd(run, 'exists("x")')).output, '[1] FALSE\n')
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
  const answered = await run('Ada')
  t.like(answered, { status: 'prompt', prompt: 'Browse[1]> ' })
  t.regex(answered.text, /\[prompt: .*was not run as code/)
  t.like(await run('nchar(who)'), { output: '[1] 3\nBrowse[1]> ' })
  t.like(await run('c'), { status: 'done', output: '[1] "Ada"\n' })
  await run('readline()')
  t.like(await call('r_interrupt'), { status: 'interrupted' })
  t.is((await run('1')).text, '[1] 1')
})

test('a prompt that the model has not seen eats no code', async (t) => {
  const { run, scratch } = await startMcp(t, ['--wait', '300'])
  await runUntilOutput(run, `cat("begun"); ${WAIT_FOR_GO}; file.create("asking"); answer <- readline("? ")`)
  scratch.write('work/go', '')
  await waitFor(() => scratch.has('work/asking'))
  t.like(await runUntilOutput(run, 'cat("got", answer)'), { status: 'prompt', queued: ['cat("got", answer)'] })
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
    await waitFor(() => mcp.scratch.has('work/busy'))
    await leave(mcp)
    await waitUntilGone(pid)
    t.truthy(await waitFor(() => readdirSync(mcp.scratch.path('tmp')).length === 0))
  })
}

test('a missing R is an answer, not a crash', async (t) => {
  const scratch = new Scratch(t)
  const { run } = await startMcp(t, ['--config', 'missing.toml'], scratch)
  t.regex((await run('1')).text, /STARTUP_FAILED.*missing.toml/)
  scratch.write('work/missing.toml', '')
  t.is((await run('1')).text, '[1] 1')
})

test('plots come at a prompt, while code runs, and with an interrupt', async (t) => {
  const { run, call } = await startMcp(t, ['--wait', '300'])
  await runToEnd(run, 'f <- function(x) { browser(); 1 }; f(1:9)')
  t.like(await runToEnd(run, 'hist(x)'), { status: 'prompt', images: { length: 1 } })
  t.like(await runToEnd(run, 'Q'), { status: 'done', images: [] })

  const replies = [await run('for (i in 1:3) plot(i); cat("asleep"); Sys.sleep(60)')]
  while (!replies.at(-1).output) replies.push(await run(''))
  t.is(replies.flatMap(({ images }) => images).length, 3)
  await call('r_interrupt')
  await runUntilOutput(run, '{ plot(4); cat("asleep"); Sys.sleep(60) }')
  t.like(await call('r_interrupt'), { status: 'interrupted', images: { length: 1 } })
})
