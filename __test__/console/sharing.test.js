import { connect } from 'arf'

import { keys, openShared, paste } from '../helpers/terminal.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const ASKING = /Press y to approve, any other key declines:$/
const codeOf = async (reply) => (await reply).error?.code
const commandsOf = async (agent) => (await agent.result('history')).entries.map(({ command }) => command)

test('a silent evaluation leaves no trace', async (t) => {
  const { person, agent } = await openShared(t)
  await person.enter(
    'options(error = quote(cat("fired\\n"))); invisible(addTaskCallback(function(...) { turns <<- turns + 1; TRUE })) -> id -> turns',
  )
  await person.enter('f <- function() { warning("own warning"); stop("own error") }; f()')
  await person.enter('42')
  const [screen, history, turns] = [person.screen, await commandsOf(agent), await agent.value('turns')]

  t.like(await agent.evaluate('cat("out"); system("echo child"); warning("w"); 7'), {
    stdout: 'outchild\n',
    value: '[1] 7',
  })
  t.deepEqual(await agent.evaluate('g <- function() stop("theirs"); g()'), {
    stdout: '',
    stderr: '',
    value: null,
    error: 'theirs',
  })
  t.regex((await agent.evaluate('readline("who? ")')).error, /who\?/)
  await agent.rpc('evaluate', { code: '"\\q"' })
  t.deepEqual([person.screen, await commandsOf(agent), await agent.value('turns')], [screen, history, turns])
  t.is(
    await person.enter('cat(.Last.value, unlist(.traceback()), names(warnings()), geterrmessage())'),
    '42 stop("own error") f() own warning Error in f() : own error',
  )
  t.regex(await person.enter('stop()'), /fired/)
})

test('approved code is shown whole and escaped, echoed once, and recorded', async (t) => {
  const { person, agent } = await openShared(t, [])
  const code = `x <- "é\u200b\x1b[2K\x7f"\t# ${'long '.repeat(100)}end\nnchar("ab") # \u202e`
  const reply = agent.rpc('user_input', { code })
  await person.sees(ASKING)
  const rows = person.screen.split('\n').slice(2, -2)
  t.deepEqual([rows.length, rows.at(-1)], [7, '  2 | nchar("ab") # \\u{202e}'])
  t.true(rows[0].startsWith('  1 | x <- "\\u{e9}\\u{200b}\\u{1b}[2K\\u{7f}"\\t# long'))
  t.is(
    rows
      .map((row) => row.replace(/^ +\d* \| /, ''))
      .join('')
      .replaceAll(' ', '')
      .match(/long/g).length,
    100,
  )
  t.not(person.colorOf('"ab"'), person.colorOf('nchar'))

  person.type('Y')
  t.deepEqual((await reply).result, { accepted: true })
  await person.sees(/\[1\] 2\nR/)
  t.is(person.screen.match(/agent> /g).length, 1)
  t.false(person.raw.includes('\u202e') || person.raw.includes('\x1b[2K\x7f'))
  t.deepEqual(await commandsOf(agent), [code])
})

test('any other key declines', async (t) => {
  const { person, agent } = await openShared(t)
  for (const key of ['n', keys.enter, keys.ctrl('c'), keys.ctrl('d'), keys.escape, keys.ctrl('y')]) {
    const reply = agent.rpc('evaluate', { code: 'ran <- TRUE', visible: true })
    await person.sees(ASKING)
    person.type(key)
    t.is(await codeOf(reply), -32006)
    await person.atPrompt()
  }
  t.is(await agent.value('exists("ran")'), '[1] FALSE')
})

test('a pasted or sent y approves nothing, and sent code is not lost', async (t) => {
  const { person, agent } = await openShared(t)
  for (const text of [paste('y'), 'y <- 6 * 7; y\r']) {
    const reply = agent.rpc('user_input', { code: 'ran <- TRUE' })
    await person.sees(ASKING)
    person.type(text)
    t.is(await codeOf(reply), -32006)
    await person.sees(/Declined.\nR [\d.]+> y( <-.*)?$/s)
    if (!text.endsWith('\r')) person.type(keys.ctrl('c'))
    await person.atPrompt()
  }
  await person.sees(/\[1\] 42\nR/)
  t.is(await agent.value('exists("ran")'), '[1] FALSE')
})

test('a y typed ahead approves nothing', async (t) => {
  const { person, agent } = await openShared(t)
  // While the emulator holds back its answer, the request can't be known to be on the screen.
  const { type } = person
  const withheld = []
  person.type = (text) => withheld.push(text)
  const reply = agent.rpc('user_input', { code: 'ran <- TRUE' })
  await waitFor(() => withheld.length > 0)
  person.type = type
  person.type(`y${withheld.join('')}`)
  t.is(await codeOf(reply), -32006)
  await person.sees(/> y$/)
})

test('a request whose client timed out or left can no longer be approved', async (t) => {
  const { person, agent } = await openShared(t)
  t.is(await codeOf(agent.rpc('evaluate', { code: 'ran <- TRUE', visible: true, timeout_ms: 500 })), -32603)
  await person.atPrompt()
  const { socket } = await agent.enqueue('user_input', { code: 'ran <- TRUE' })
  await person.sees(ASKING)
  socket.destroy()
  await person.sees(/withdrawn.\nR [\d.]+>$/)
  person.type('y')
  await person.sees(/> y$/)
  person.type(keys.ctrl('c'))
  t.is(await person.enter('exists("ran")'), '[1] FALSE')
})

test('a request is refused while the person types, with what they typed', async (t) => {
  const { person, agent } = await openShared(t)
  person.type('  ')
  t.is(await agent.value('1'), '[1] 1')
  person.type('語'.repeat(1100))
  const { error } = await waitFor(async () => {
    const reply = await agent.rpc('user_input', { code: '1' })
    return reply.error?.data?.buffer_original_length === 1102 && reply
  })
  t.deepEqual(
    [error.code, error.data],
    [-32003, { buffer: `  ${'語'.repeat(1022)}`, buffer_truncated: true, buffer_original_length: 1102 }],
  )
  t.is(await codeOf(agent.rpc('evaluate', { code: '1' })), -32003)
})

test('incomplete code is refused unasked, and one request waits at a time', async (t) => {
  const { person, agent } = await openShared(t)
  for (const method of ['evaluate', 'user_input'])
    t.is(await codeOf(agent.rpc(method, { code: 'f(', visible: true })), -32004)
  t.notRegex(person.screen, /approve/)
  const first = agent.rpc('user_input', { code: '1' })
  await person.sees(ASKING)
  for (const method of ['evaluate', 'user_input']) t.is(await codeOf(agent.rpc(method, { code: '2' })), -32002)
  person.type('y')
  t.like(await first, { result: { accepted: true } })
})

test("while the person's code runs or prompts, requests are refused at once and can't interrupt it", async (t) => {
  const { person, agent } = await openShared(t, [])
  person.type('cat("be", "gun\\n", sep = ""); while (!file.exists("go")) Sys.sleep(0.01); browser(); "finished"\r')
  for (const state of [/begun$/, /Browse\[1\]>$/]) {
    await person.sees(state)
    for (const code of ['1', 'f(']) t.is(await codeOf(agent.rpc('evaluate', { code })), -32000)
    if (state.test('begun')) t.is(await codeOf(agent.rpc('user_input', { code: '1' })), -32001)
    t.like(await agent.result('session'), { r: null })
    t.deepEqual([await commandsOf(agent), await agent.result('interrupt')], [[], { interrupted: false }])
    for (const method of ['shutdown', 'restart']) t.is(await codeOf(agent.rpc(method)), -32601)
    person.scratch.write('work/go', '')
  }
  person.type('c\r')
  await person.sees(/\[1\] "finished"/)
})

test('with the policy at allow, visible code runs at once, and an agent can interrupt it', async (t) => {
  const { person, agent } = await openShared(t, [])
  t.like((await agent.result('session')).ipc_policy, { visible: { mode: 'approval_required' } })
  await person.enter(':ipc send-policy allow')
  t.like((await agent.result('session')).ipc_policy, { visible: { mode: 'approval_not_required' } })

  t.deepEqual(await agent.evaluate('cat("a\\n"); 1; stop("e")', { visible: true }), {
    stdout: 'a\n[1] 1\n',
    stderr: 'Error: e\n',
    value: null,
    error: null,
  })
  await person.sees(/agent> cat.*\na\n\[1\] 1\nError: e\n/)
  for (let count = 0; count < 20; count++)
    t.like(await agent.evaluate(`${count}`, { visible: true }), { stdout: `[1] ${count}\n` })

  await agent.result('user_input', { code: 'repeat {}' })
  t.is(await codeOf(agent.rpc('evaluate', { code: '1' })), -32000)
  t.deepEqual(await agent.result('interrupt'), { interrupted: true })
  await person.enter(':ipc send-policy prompt')
  t.like((await agent.result('session')).ipc_policy, { visible: { mode: 'approval_required' } })
})

test('through the API, prompts go to the person, and set and call need the policy at allow', async (t) => {
  const { person, agent } = await openShared(t, [])
  const r = await connect({ socket: agent.socket, visible: true })
  await person.enter('mine <- 1:2')
  t.deepEqual([await r.get('mine'), (await r.objects()).length], [Int32Array.of(1, 2), 1])
  for (const refused of [() => r.set('x', 1), () => r.call('q')])
    await t.throwsAsync(refused, { code: 'INPUT_NOT_APPROVED' })

  await person.enter(':ipc send-policy allow')
  await r.set('x', 5)
  const asked = r.eval('plot(x); plot(2); readline("yours? ")', { onInput: () => 'the agent' })
  await person.sees(/agent> # set "x"\n.*\nyours\?$/)
  person.type('the person\r')
  const { value, plots } = await asked
  t.deepEqual(
    [value, plots.length, (await r.eval('1')).plots, (await r.eval('abline(h = 2)')).plots.length],
    ['[1] "the person"', 2, [], 1],
  )
  t.like(await t.throwsAsync(r.eval('f <- function() stop("e"); f()')), { traceback: ['f()', 'stop("e")'] })
})

test("a silent request gets its own output, and plain help, whatever the person's sink", async (t) => {
  const { person, agent } = await openShared(t)
  t.regex(await agent.value('?median'), /Median Value/)
  await person.enter('sink("log")')
  t.is((await agent.evaluate('str(1)')).stdout, ' num 1\n')
  t.is(await person.enter('print(2); sink(); readLines("log")'), '[1] "[1] 2"')
})

test("an agent's interrupt spares the person's programs, and Ctrl+C frees R from an agent", async (t) => {
  const { person, agent } = await openShared(t)
  await person.enter('job <- pipe("while [ ! -e go ]; do sleep 0.01; done; echo alive", "r"); Sys.sleep(0.05)')
  const deaf = await agent.begin('suspendInterrupts({ start <- Sys.time(); while (Sys.time() - start < 1) 1 })')
  await agent.result('interrupt')
  await deaf.reply
  const runaway = await agent.begin('repeat {}')
  person.type(keys.ctrl('c'))
  t.is(await codeOf(runaway.reply), -32011)
  person.scratch.write('work/go', '')
  t.is(await agent.value('readLines(job)'), '[1] "alive"')
})
