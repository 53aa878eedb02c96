import { connect } from 'arf'

import { startMcp } from '../helpers/mcp.js'
import { arfBin } from '../helpers/scratch.js'
import { keys, openShared } from '../helpers/terminal.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const ASKING = /any other key declines:$/
const BROWSING = /Browse\[1\]>$/

async function approve(person, reply, key = 'y') {
  await person.sees(ASKING)
  person.type(key)
  await person.sees(/type on if this is code\)$/)
  person.type(keys.enter)
  return reply
}

test('the transcript has who ran what, with output, errors and plots, and no secret', async (t) => {
  const { person, agent } = await openShared(t)
  const r = await connect({ socket: agent.socket, name: 'helper' })
  await person.enter('1; message("two"); plot(cars); stop("three")')
  await approve(person, r.eval('Sys.setenv(API_KEY = "abc123"); cat("password: hunter22\\n")', { visible: true }))
  await r.eval('"silent"')
  await person.atPrompt()
  person.type('readline("word? ")\r')
  await person.sees(/\nword\?$/)
  t.like(await r.transcript({ since: 2 }), { entries: [{ status: 'running' }], cursor: 2, prompt: 'word? ' })
  person.type('swordfish\r')
  await person.enter(':cd .')

  const { entries, cursor } = await r.transcript()
  t.like(entries, [
    { by: 'person', client: null, status: 'error', output: '[1] 1\ntwo\nError: three\n', error: 'three' },
    { by: 'client', client: 'helper', status: 'success', output: 'password: REDACTED\n' },
    { by: 'person', output: '[1] "REDACTED"\n' },
    { command: ':cd .', status: 'note' },
  ])
  t.is(cursor, 4)
  t.notRegex(JSON.stringify(entries), /abc123|hunter22|swordfish|silent/)
  t.deepEqual(
    entries[0].plots.map(({ data }) => data),
    (await r.eval('plot(cars)')).plots.map(({ data }) => data),
  )
  const history = (await person.scratch.arf(['ipc', 'history', '--details'])).json.entries
  t.like(history, [{ by: 'person' }, { by: 'person' }, { by: 'client', client: 'helper' }, { by: 'person' }])

  const { text, images } = await (await startMcp(t, ['--attach'], person.scratch)).call('r_transcript')
  t.regex(
    text,
    /^\[person\] 1; .*\n\[1\] 1\ntwo\nError: three\n\[error; 1 plot\]\n\[client "helper"\] Sys.*since: 4.\]$/s,
  )
  t.is(images.length, 1)
})

test('--follow prints entries as they change, until the session ends', async (t) => {
  const { person } = await openShared(t)
  await person.enter('"early"')
  const follower = person.scratch.spawn(process.execPath, [arfBin, 'ipc', 'transcript', '--follow'])
  const last = () => JSON.parse(follower.out.split('\n').at(-2) ?? '{}')
  await waitFor(() => last().output === '[1] "early"\n')
  person.type('cat("so far"); while (!file.exists("go")) Sys.sleep(0.01); plot(1)\r')
  await waitFor(() => last().output === 'so far' && last().status === 'running')
  person.scratch.write('work/go', '')
  await waitFor(() => last().status === 'success' && last().plots.length === 1)
  await person.atPrompt()
  person.type(':quit\r')
  t.like(await follower.done, { code: 0 })
})

test("at the person's browser() an agent sees the frame, and approved code runs in it", async (t) => {
  const { person, agent } = await openShared(t)
  const { run, call } = await startMcp(t, ['--attach'], person.scratch)
  person.type('f <- function(n) { force(n); browser(); n }; f(20)\r')
  await person.sees(BROWSING)
  t.regex((await call('r_objects')).text, /debugger.*f\(20\).*\nn: numeric = 20$/)
  t.regex((await call('r_inspect', { name: 'n' })).text, /20/)
  t.regex((await agent.rpc('evaluate', { code: 'n' })).error.message, /debugger/)
  t.like(await run('g('), { error: { code: 'INCOMPLETE_INPUT' } })

  const declined = run('n <- 0')
  await person.sees(/to run in this frame.*declines:$/s)
  person.type(keys.enter)
  t.like(await declined, { error: { code: 'INPUT_NOT_APPROVED' } })
  await person.sees(BROWSING)

  const reply = await approve(person, run('\nn <- n + 1\n\n(n)\nplot(n)'), 'a')
  t.regex(reply.text, /^\[1\] 21\n\[done: The person was in the debugger/)
  t.is(reply.images.length, 1)
  await person.sees(/\[1\] 21\nBrowse\[1\]>$/)
  t.like(await run('stop("bad")\nn <- 0'), { status: 'error', error: { message: 'bad' } })

  const looping = run('cat("be", "gun\\n", sep = ""); repeat {}')
  await person.sees(/begun$/)
  await call('r_interrupt')
  t.like(await looping, { status: 'interrupted' })
  await person.sees(BROWSING)
  person.type('n * 2\rc\r')
  t.truthy(await person.sees(/\[1\] 42\n.*\n\[1\] 21\nR [\d.]+>$/))
})

test('over MCP a request waits for a blank line, with a sign, and the socket is still refused', async (t) => {
  const { person, agent } = await openShared(t)
  const { run, call } = await startMcp(t, ['--attach'], person.scratch)
  const SIGN = /\n# \[arf\] A client is waiting for a blank line.$/
  person.type('x <- 4')
  await person.sees(/x <- 4$/)
  const reply = run('x + 1')
  await person.sees(SIGN)
  t.is((await agent.rpc('evaluate', { code: '1' })).error.code, -32003)
  person.type('1\r')
  t.like(await approve(person, reply), { output: '[1] 42\n' })
  t.notRegex(person.screen, /is waiting/)

  await person.atPrompt()
  await person.press('z')
  const looking = call('r_inspect', { name: 'x' })
  await person.sees(SIGN)
  person.type(keys.backspace)
  t.regex((await looking).text, /41/)

  await person.press('z')
  const dropped = run('ran <- TRUE')
  await person.sees(SIGN)
  await call('r_interrupt')
  t.like(await dropped, { status: 'interrupted' })
  await person.sees(/> z$/)
})

test('code that is taller than the screen comes a page at a time', async (t) => {
  const { person, agent } = await openShared(t)
  const code = Array.from({ length: 60 }, (_, line) => `x${line + 1} <- ${line + 1}`).join('\n')
  const reply = agent.rpc('user_input', { code })
  await person.sees(/ more rows of code. Press Space to read on.\n.*declines:$/)
  t.is(person.emulator.buffer.active.baseY, 0)
  t.regex(person.screen, /\n {3}1 \| x1 <- 1\n/)
  for (const page of [/ 50 \| x50 <- 50\n.*declines:$/s, / 60 \| x60 <- 60\n.*declines:$/s]) {
    person.type(' ')
    await person.sees(page)
  }
  t.like(await approve(person, reply), { result: { accepted: true } })
})

test('a key allows one client, until the person says otherwise', async (t) => {
  const { person, agent } = await openShared(t)
  const send = (ARF_CLIENT) => person.scratch.arf(['ipc', 'eval', '--visible', '1'], { env: { ARF_CLIENT } })
  const decline = async (reply) => {
    await person.sees(ASKING)
    person.type(keys.enter)
    t.like(await reply, { code: 4 })
    await person.atPrompt()
  }
  t.like(await approve(person, send('trusted'), 'a'), { code: 0 })
  await person.atPrompt()
  t.like(await send('trusted'), { code: 0 })
  t.regex(await person.enter(':info'), /approval required, except from "trusted"$/)
  await decline(send('other'))

  // A client that gives no key is known by its process, whatever name it takes.
  await approve(person, agent.rpc('user_input', { code: '2', client: 'trusted' }), 'a')
  await person.sees(/\[1\] 2\nR [\d.]+>$/)
  t.like(await agent.evaluate('3', { visible: true }), { stdout: '[1] 3\n' })
  await person.enter(':ipc send-policy prompt')
  await decline(send('trusted'))
})

test("an agent's help goes to it alone", async (t) => {
  const { person, agent } = await openShared(t, [], { env: { PAGER: 'cat' } })
  await person.enter(':ipc send-policy allow')
  for (const [asked, found] of [
    ['?median', /Compute the sample median/],
    ['library(help = "splines")', /Regression Spline/],
  ]) {
    await person.atPrompt()
    t.regex((await agent.evaluate(asked, { visible: true })).stdout, found)
    await person.atPrompt()
    t.notRegex(person.screen, found)
  }
  t.regex(await person.enter('?median'), /Compute the sample median/)
})

test("the person keeps their editor, which a client's code doesn't start", async (t) => {
  const { person, agent } = await openShared(t, undefined, { env: { EDITOR: 'touch' } })
  await person.enter(':ipc send-policy allow')
  for (const visible of [true, false]) {
    const { stdout } = await agent.evaluate('file.edit("agent.R")', { visible })
    t.is(stdout, 'There is no editor here, so agent.R was not opened.\n')
    await person.atPrompt()
  }
  await person.enter('file.edit("person.R")')
  t.deepEqual([person.scratch.has('work/agent.R'), person.scratch.has('work/person.R')], [false, true])
})

test('at browser(), looking evaluates nothing, prompts go to the person, and their lines are in the transcript', async (t) => {
  const { person, agent } = await openShared(t)
  const { run, call } = await startMcp(t, ['--attach'], person.scratch)
  await person.enter(':ipc send-policy allow')
  person.type('f <- function(late = x * 2) { x <- 1; browser(); x <- 10; print(late) }; f(); f()\r')
  await person.sees(BROWSING)
  t.regex((await call('r_inspect', { name: 'late' })).text, /not been evaluated.*x \* 2/)

  const asking = run('word <- readline("word? ")\nnchar(word)')
  await person.sees(/\nword\?$/)
  person.type('swordfish\r')
  t.like(await asking, { output: '[1] 9\n' })
  await person.sees(BROWSING)
  person.type('stop(word)\r')
  await person.sees(/Error.*swordfish\nBrowse\[1\]>$/)
  t.like((await agent.result('transcript')).entries.at(-1), { by: 'person', command: 'stop(word)', error: 'REDACTED' })

  await person.press('c')
  const stale = run('x')
  await person.sees(/is waiting for a blank line.$/)
  person.type('\r')
  t.regex((await stale).text, /has moved on/)
  await person.sees(/\[1\] 20\n.*\nBrowse\[1\]>$/)
  t.regex((await run('Q\nleft <- 1')).text, /rest of the code did not run/)
})
