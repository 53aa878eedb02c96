import { existsSync, mkdirSync, symlinkSync } from 'node:fs'

import { createPool } from 'arf'
import { createTools } from 'arf/tools'

import { startMcp, WAIT_FOR_GO } from '../helpers/mcp.js'
import { root, Scratch } from '../helpers/scratch.js'
import { forBothWays, placedIn, startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'
import { startShared, useTools } from '../helpers/tools.js'
import { waitFor } from '../helpers/wait.js'

test('the tools and their replies are those of arf mcp, without the other sessions', async (t) => {
  const [mcp, shared] = await Promise.all([startMcp(t), startShared(t, { sandbox: true })])
  const outline = ({ name, inputSchema }) => [name, inputSchema.properties, inputSchema.required ?? []]
  t.deepEqual(
    shared.tools.map(outline),
    mcp.tools.filter(({ name }) => !['r_sessions', 'r_resume'].includes(name)).map(outline),
  )
  for (const { tools } of [mcp, shared]) t.true(tools.map(({ description }) => description).join('').length < 4000)
  t.regex(shared.tools[0].description, /persistent.*empty code.*sandboxed.*install\.packages/)
  for (const [name, input] of [
    ['r_eval', { code: 'd <- head(cars); plot(d); write.csv(d, "d.csv"); log(-1); stop("no")' }],
    ['r_inspect', { name: 'd' }],
    ['r_objects'],
    ['r_undo'],
    ['r_help', { query: 'sum' }],
  ]) {
    const [theirs, ours] = await Promise.all([mcp.call(name, input), shared.call(name, input)])
    t.deepEqual([ours.text, ours.images, ours.isError], [theirs.text, theirs.images, theirs.isError])
  }
})

test('the host gets every plot at its full size, and the files', async (t) => {
  const { run, scratch } = await startShared(t, { sandbox: true, plot: { format: 'svg' } })
  scratch.write('work/old.txt', 'old')
  scratch.write('work/gone.txt', 'old')
  const { images, plots, files } = await run(`
    for (i in 1:10) plot(i)
    cat("new", file = "old.txt"); cat("new", file = "new.txt"); unlink("gone.txt")
    stop("all the same")`)
  t.is(images.length, 8)
  t.deepEqual(
    plots.map(({ data }) => data.toString('latin1', 1, 4)),
    Array(10).fill('PNG'),
  )
  t.deepEqual(files, { made: ['new.txt'], overwritten: ['old.txt'], deleted: ['gone.txt'] })
})

test("long output is cut to the host's limit, and only that session's R can read the rest", async (t) => {
  const scratch = new Scratch(t)
  const pool = createPool({ ...placedIn(scratch), recover: true, sandbox: { isolate: true } })
  t.teardown(() => pool.close())
  const sessions = await Promise.all([pool.acquire(), pool.acquire()])
  const [ann, bob] = sessions.map((session) => useTools(session, { outputChars: 1000 }))
  const { text, data } = await ann.run('for (i in 1:20000) message("row ", i)')
  t.true(text.length < 1300)
  const read = `length(readLines(${JSON.stringify(data.files[0])}))`
  t.is((await ann.run(read)).text, '[1] 20000')
  t.true((await bob.run(read)).isError)
  await Promise.all(sessions.map((session) => session.close()))
  await waitFor(() => !existsSync(data.files[0]))
})

test('the host chooses the tools, and bad options and input are named', async (t) => {
  const { r, tools, instructions, call } = await startShared(t, {}, { tools: ['r_eval', 'r_interrupt'] })
  t.deepEqual(
    tools.map(({ name }) => name),
    ['r_eval', 'r_interrupt'],
  )
  t.notRegex(instructions, /r_undo/)
  t.throws(() => createTools(Promise.resolve(r)), { code: 'INVALID_PARAMS', message: /needs a session/ })
  t.throws(() => createTools(r, { tools: ['r_sessions'] }), { message: /r_eval.*at tools\[0]/s })
  t.throws(() => createTools(r, { waitMS: 1 }), { message: /waitMS/ })
  t.throws(() => createTools(r, { outputChars: 1 }), { message: /200.*outputChars/s })
  t.regex((await call('r_eval', { script: '1' })).text, /^INVALID_PARAMS: .*r_eval.*at code/s)
  t.true((await call('r_eval', '1')).isError)
  t.is((await call('r_eval', { code: '1', wait_ms: null, width: null })).text, '[1] 1')
})

forBothWays(
  'tools made for a later turn know of the code that an earlier one left running',
  async (t, r, { scratch }) => {
    t.is((await useTools(r, { waitMs: 1 }).run(`${WAIT_FOR_GO}; "ended"`)).status, 'running')
    scratch.write('work/go', '')
    t.regex((await useTools(r).run('')).text, /ended/)
  },
)

test('aborting a call interrupts its code', async (t) => {
  const { run, scratch } = await startShared(t)
  const controller = new AbortController()
  const running = run('x <- 1; file.create("begun"); Sys.sleep(600)', { signal: controller.signal })
  await waitFor(() => scratch.has('work/begun'))
  controller.abort(new Error('The user has left'))
  await t.throwsAsync(running, { message: 'The user has left' })
  t.regex((await run('x')).text, /interrupted.*\[1] 1/s)
})

test("the host's `ask` decides on a refusal, and the model hears of it", async (t) => {
  const { r, scratch } = await startOwn(t, { sandbox: { ask: ({ kind }) => kind === 'write' } })
  mkdirSync(scratch.path('elsewhere'))
  const { run } = useTools(r)
  const write = `writeLines("x", ${JSON.stringify(scratch.path('elsewhere/x'))})`
  t.regex((await run(write)).text, /has now allowed R to write/)
  t.false((await run(write)).isError)
})

test('the entry loads no MCP SDK, and a program that never closes its session leaves no output behind', async (t) => {
  const scratch = new Scratch(t)
  mkdirSync(scratch.path('work/node_modules'))
  symlinkSync(root, scratch.path('work/node_modules/arf'))
  scratch.write(
    'work/hooks.mjs',
    `export const resolve = (name, context, next) => next(name.includes('modelcontextprotocol') ? 'refused:' : name)`,
  )
  const program = `
    (await import('node:module')).register('./hooks.mjs', import.meta.url)
    const [{ startSession }, { createTools }] = await Promise.all([import('arf'), import('arf/tools')])
    const { tools } = createTools(await startSession())
    console.log((await tools[0].execute({ code: '1:1e4' })).data.files[0])`
  const { code, stdout } = await scratch.run(process.execPath, [scratch.write('work/main.mjs', program)])
  t.is(code, 0)
  t.regex(stdout, /output-1\.txt/)
  t.false(existsSync(stdout.trim()))
})
