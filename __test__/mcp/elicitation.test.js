import { mkdirSync, readFileSync } from 'node:fs'

import { Client } from '@modelcontextprotocol/client'
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio'

import { rHomeArgs } from '../helpers/headless.js'
import { startMcp } from '../helpers/mcp.js'
import { arfBin, Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const YES = { action: 'accept', content: { allow: true } }
/** Each run leaves a line in `runs`. */
const writeIn = (folder) =>
  `cat("ran\\n", file = "runs", append = TRUE); cat("printed\\n"); writeLines("x", "../${folder}/x")`

/** `person.answer` answers each question, and `person.asked` collects them. */
async function start(t, options) {
  const scratch = new Scratch(t)
  for (const name of ['a', 'b', 'c', 'd']) mkdirSync(scratch.path(name))
  const env = { ...scratch.env, MY_TOKEN: 'secret' }
  const person = { asked: [], answer: () => YES }
  const client = new Client({ name: 'test', version: '1' }, { ...options, capabilities: { elicitation: {} } })
  client.setRequestHandler('elicitation/create', ({ params }) => person.asked.push(params) && person.answer())
  t.teardown(() => client.close())
  const args = [arfBin, 'mcp', ...rHomeArgs]
  await client.connect(new StdioClientTransport({ command: process.execPath, args, cwd: scratch.cwd, env }))
  const call = async (name, input, callOptions) =>
    (await client.callTool({ name, arguments: input }, callOptions)).content[0].text
  const run = (code, callOptions) => call('r_eval', { code }, callOptions)
  const countRuns = () => readFileSync(scratch.path('work/runs'), 'utf8').split('\n').length - 1
  return { scratch, client, person, call, run, countRuns }
}

const MODERN = { versionNegotiation: { mode: { pin: '2026-07-28' } } }
for (const [version, options] of [
  ['2025-06-18', { supportedProtocolVersions: ['2025-06-18'] }],
  ['2026-07-28', MODERN],
]) {
  test(`the person's yes widens the sandbox for this R and later ones (${version})`, async (t) => {
    const { scratch, person, call, run, countRuns } = await start(t, options)
    await run('kept <- 42')
    const refused = await run(writeIn('a'))
    t.regex(refused, /^printed\n.*\[The user has now allowed R to write `.*\/a` .* you may try again\.]\n\[error/s)
    t.is(countRuns(), 1)
    t.true(person.asked[0].message.endsWith(`everything in this folder?\n\n\`${scratch.path('a')}\``))
    t.regex(await run('Sys.getenv("MY_TOKEN")'), /has now allowed R to have the variable `MY_TOKEN`/)
    const use = 'writeLines("x", "../a/x"); Sys.getenv("MY_TOKEN")'
    t.regex(await run(`${use}; kept`), /^\[1] "secret"\n\[1] 42/)
    // A folder like this one would no longer be offered, but it has been allowed.
    await run('file.create("../a/pyvenv.cfg")')
    await call('r_restart', {})
    t.regex(await run(use), /^\[1] "secret"/)

    // An accepted form is no yes unless its field says so.
    const others = { b: { action: 'accept', content: {} }, c: { ...YES, action: 'decline' }, d: { action: 'cancel' } }
    for (const [folder, answer] of Object.entries(others)) {
      person.answer = () => answer
      t.regex(await run(writeIn(folder)), /was asked for and not given/)
      t.notRegex(await run(writeIn(folder)), /asked|has now allowed/)
      t.false(scratch.has(folder, 'x'))
    }
    t.is(person.asked.length, 5)
  })

  test(`a call that is cut off while the person thinks loses no output, and its code runs once (${version})`, async (t) => {
    const { person, call, run, countRuns } = await start(t, options)
    const controller = new AbortController()
    let answer
    person.answer = () => new Promise((resolve) => (answer = resolve))
    const cutOff = t.throwsAsync(run(writeIn('a'), { signal: controller.signal }))
    await waitFor(() => answer)
    controller.abort('Request timed out')
    answer(YES)
    await cutOff
    t.regex(await call('r_eval', { code: writeIn('a'), wait_ms: 100 }), /^printed\n.*It was not run again/s)
    t.is(countRuns(), 1)
  })
}

test("a call ends before the client's timeout, and a later one has the answer", async (t) => {
  const { person, call, run } = await start(t, { supportedProtocolVersions: ['2025-06-18'] })
  let answer
  person.answer = () => new Promise((resolve) => (answer = resolve))
  let text = await call('r_eval', { code: writeIn('a'), wait_ms: 100 })
  while (!text.includes('[error')) text += await call('r_eval', { code: '', wait_ms: 100 })
  t.regex(text, /printed\n.*\[The user is being asked whether R may write `.*\/a`/s)
  // R is free meanwhile, and a second question is not put on top of the first.
  t.regex(await run(writeIn('b')), /is being asked whether R may write `.*\/a`/)
  const waiting = run('')
  await waitFor(() => answer)
  answer(YES)
  t.regex(await waiting, /^\[The user has now allowed R to write `.*\/a`[^\n]*$/)
  t.is(person.asked.length, 1)
})

test('nothing but the answer to the open question counts, and a call that is made again runs no code', async (t) => {
  const { scratch, client, countRuns } = await start(t, { ...MODERN, inputRequired: { autoFulfill: false } })
  const send = (input, more) =>
    client.callTool(
      { name: 'r_eval', arguments: { code: writeIn('a'), ...input }, ...more },
      { allowInputRequired: true },
    )
  const inputResponses = { allow: YES }
  const { requestState } = await send({ inputResponses, allow: true }, { inputResponses })
  const guessed = await send({ wait_ms: 0 }, { inputResponses, requestState: 'guess' })
  t.regex(guessed.content[0].text, /^printed\n.*is being asked/s)
  const answered = await send({}, { inputResponses: { allow: { action: 'decline' } }, requestState })
  t.regex(answered.content[0].text, /not given.*It was not run again/s)
  await send({}, { inputResponses, requestState })
  t.is(countRuns(), 1)
  t.true((await send()).isError)
  t.false(scratch.has('a/x'))
})

test("a client that can't ask is told the flag", async (t) => {
  const { scratch, run, protocolErrors } = await startMcp(t)
  mkdirSync(scratch.path('a'))
  const { text, permissions } = await run(writeIn('a'))
  t.regex(text, /--allow-write/)
  t.deepEqual([permissions, protocolErrors], [undefined, []])
})
