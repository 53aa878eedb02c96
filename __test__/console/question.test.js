import { Scratch } from '../helpers/scratch.js'
import { keys, openConsole, openShared, paste } from '../helpers/terminal.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const ASKING = /Press y to approve, any other key declines:$/
const HOLDING = /\n[yn] {2}\((yes|no) in 2 s, or on Enter; .*\)$/i
const DECLINED = -32006

/** Sends code, and returns `{ reply }` once the question takes keys. */
async function ask({ person, agent }, code = 'ran <- TRUE') {
  await person.atPrompt()
  const reply = agent.rpc('user_input', { code })
  await person.sees(ASKING)
  return { reply }
}

/** Types a letter on its own, as a person does: nothing follows until arf has shown it. */
function press(person, letter) {
  person.type(letter)
  return person.sees(HOLDING)
}

async function assertLine(t, { person, agent }, line) {
  await waitFor(
    () => person.screen.replace(/^.*R [\d.]+> ?/s, '') === line,
    () => `the line ${line} on this screen:\n${person.screen}`,
  )
  t.is((await agent.rpc('evaluate', { code: '1' })).error.data.buffer, line)
  person.type(keys.ctrl('c'))
  await person.atPrompt()
}

test('a lone letter answers, after a pause or on Enter, and leaves nothing behind', async (t) => {
  const shared = await openShared(t)
  const { person } = shared
  for (const [letter, sequel] of [['y'], ['Y', keys.enter], ['y', keys.ctrl('j')], ['n'], ['N', keys.enter]]) {
    const { reply } = await ask(shared, '6 * 7')
    await press(person, letter)
    if (sequel) person.type(sequel)
    const isYes = /y/i.test(letter)
    t.like(await reply, isYes ? { result: { accepted: true } } : { error: { code: DECLINED } })
    await person.sees(isYes ? /declines:\nagent> 6 \* 7\n\[1\] 42\nR [\d.]+>$/ : /declines:\n.* Declined.\nR [\d.]+>$/)
  }
})

test('a letter that goes on into more typing declines, and is kept', async (t) => {
  const shared = await openShared(t)
  const { person, agent } = shared
  for (const [letter, rest, line = letter + rest] of [
    ['y', ' <- 5'],
    ['Y', '=1'],
    ['y', 'y'],
    ['y', 'es'],
    ['n', ' <- 3'],
    ['n', 'y'],
    ['y', '語'],
    ['y', paste('[1]'), 'y[1]'],
    ['y', `${keys.left}x`, 'xy'],
    ['y', '\x7fz', 'z'],
    ['y', keys.escape, 'y'],
    ['y', keys.ctrl('d'), 'y'],
  ]) {
    const { reply } = await ask(shared)
    await press(person, letter)
    person.type(rest)
    t.is((await reply).error?.code, DECLINED)
    await assertLine(t, shared, line)
  }
  t.is(await agent.value('exists("ran")'), '[1] FALSE')
})

test('any other typing declines at once, and is kept', async (t) => {
  const shared = await openShared(t)
  const { person, agent } = shared
  await person.enter('zebra <- 1')
  for (const [typed, line = typed] of [
    ['m'],
    ['mean(x)'],
    ['yy'],
    ['n <- 3'],
    ['é'],
    ['🦓'],
    [paste('y'), 'y'],
    [`${paste('plot(x, ')}y`, 'plot(x, y'],
    [keys.up, 'zebra <- 1'],
  ]) {
    const { reply } = await ask(shared)
    person.type(typed)
    t.is((await reply).error?.code, DECLINED)
    // A client that asks again at once must not cost the person a key either.
    t.truthy((await agent.rpc('user_input', { code: 'ran <- TRUE' })).error)
    await assertLine(t, shared, line)
  }
  t.is(await agent.value('exists("ran")'), '[1] FALSE')
})

test('Ctrl+C takes back a y, and Tab completes it', async (t) => {
  const shared = await openShared(t)
  const { person } = shared
  await person.enter('1 -> Yonder')
  for (const [key, screen] of [
    [keys.ctrl('c'), /Declined.\nR [\d.]+>$/],
    [keys.tab, /Declined.\nR [\d.]+> Yonder$/],
  ]) {
    const { reply } = await ask(shared)
    await press(person, 'Y')
    person.type(key)
    t.is((await reply).error?.code, DECLINED)
    await person.sees(screen)
  }
})

test('lines that an editor sends decline, and run unchanged', async (t) => {
  const shared = await openShared(t)
  const { person, agent } = shared
  await person.enter('y <- 41')
  for (const [sent, printed] of [
    ['y\r', '41'],
    ['y\r\ny + 1\r\n', '42'],
    [`nchar("${'x'.repeat(9000)}\t\r\n")\r\n`, '9002'],
  ]) {
    const { reply } = await ask(shared)
    person.type(sent)
    t.is((await reply).error?.code, DECLINED)
    await person.sees(new RegExp(`\\[1\\] ${printed}\nR [\\d.]+>$`))
  }
  t.is(await agent.value('exists("ran")'), '[1] FALSE')
})

test('a change of size neither answers nor declines, and a narrow screen is left clean', async (t) => {
  const shared = await openShared(t)
  const { person } = shared
  const { reply } = await ask(shared, '6 * 7')
  person.resize(30, 30)
  await shared.agent.result('session')
  person.type('y')
  await person.sees(/\ny {2}\(yes/)
  person.resize(31, 30)
  t.like(await reply, { result: { accepted: true } })
  await person.sees(/\nagent> 6 \* 7\n/)
  t.notRegex(person.screen, /yes in/)
})

test('a y that is being held when the client leaves is kept', async (t) => {
  const shared = await openShared(t)
  const { person, agent } = shared
  const { socket } = await agent.enqueue('user_input', { code: 'ran <- TRUE' })
  await person.sees(ASKING)
  await press(person, 'y')
  socket.destroy()
  await person.sees(/withdrawn.\nR [\d.]+> y$/)
  person.type(' <- exists("ran"); y\r')
  t.truthy(await person.sees(/\[1\] FALSE\n/))
})

test('keys from before the question and from while the code runs are kept, in order', async (t) => {
  const shared = await openShared(t)
  const { person, agent } = shared
  person.type('  ')
  await waitFor(() => person.emulator.buffer.active.cursorX === person.screen.split('\n').at(-1).length + 3)
  const { reply } = await ask(shared, 'cat("be", "gun\\n", sep = ""); while (!file.exists("go")) Sys.sleep(0.01)')
  await press(person, 'y')
  person.type(keys.enter)
  await reply
  await person.sees(/begun$/)
  person.type('y <- "é語"')
  await person.sees(/語"$/)
  person.scratch.write('work/go', '')
  await person.sees(/> {3}y <- "é語"$/)
  t.is((await agent.rpc('evaluate', { code: '1' })).error.data.buffer, '  y <- "é語"')
})

test("in vi's insert mode a kept Esc changes the mode", async (t) => {
  const scratch = new Scratch(t)
  const shared = await openShared(
    t,
    ['-c', scratch.write('arf.toml', 'editor.mode = "vi"\nprompt.vi.symbol = { insert = "", normal = "" }')],
    { scratch },
  )
  const { reply } = await ask(shared)
  await press(shared.person, 'y')
  shared.person.type(keys.escape)
  await reply
  await shared.person.sees(/> y$/)
  shared.person.type('Ix')
  await assertLine(t, shared, 'xy')
})

test('typing at the question of :restart keeps the workspace and the keys', async (t) => {
  const person = await openConsole(t)
  await person.enter('x <- 41')
  person.type(':restart\r')
  await person.sees(/\[y\/N\]$/)
  await press(person, 'y')
  person.type(' <- x + 1; y\r')
  t.truthy(await person.sees(/> y <- x \+ 1; y\n\[1\] 42\n/))
})

test('after a crash, typing goes to a fresh R, and lines sent to the old one do not', async (t) => {
  const person = await openConsole(t, ['--no-recover'])
  person.type('tools::pskill(Sys.getpid(), 9L)\rran <- TRUE\r')
  await person.sees(/Start a fresh R\? \[y\/N\]$/)
  person.type('exists("ran")\r')
  t.truthy(await person.sees(/has started.\n.*exists\("ran"\)\n\[1\] FALSE\n/))
})
