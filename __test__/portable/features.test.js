// One short use of each feature, in a way that needs no sandbox, fork or shell. The other folders test them in depth.
import { readFileSync } from 'node:fs'

import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'
import { createPool, DataFrame, formula, ref, startSession } from 'arf'
import { createTools } from 'arf/tools'
import { z } from 'zod'

import { agentShell } from '../helpers/agent.js'
import { startUnrestricted } from '../helpers/headless.js'
import { runToEnd, startMcp } from '../helpers/mcp.js'
import { isWindows, Scratch } from '../helpers/scratch.js'
import { placedIn, startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

const plain = (r, code) => r.value(code, { as: 'plain' })

test('undo, redo and a crash each leave the workspace that they should', async (t) => {
  const { r } = await startOwn(t, { recover: true })
  await r.eval('x <- 1')
  await r.eval('x <- 2')
  t.like(await r.undo({ files: true }), { undone: ['x <- 2'], files: null })
  t.is(await plain(r, 'x'), 1)
  await r.eval('x <- 3')
  await r.undo()
  await r.redo()
  const crash = 'x <- 4; tools::pskill(Sys.getpid(), tools::SIGTERM); Sys.sleep(60)'
  t.like(await t.throwsAsync(r.eval(crash)), { code: 'R_EXITED', workspace: 'rolledBack' })
  t.is(await plain(r, 'x'), 3)
})

test('a call gives its plot, and the files that it wrote, with forward slashes', async (t) => {
  const { r, scratch } = await startOwn(t)
  scratch.write('work/old/gone.txt', '')
  const code = 'dir.create("out"); writeLines("é", "out/a.txt"); unlink("old/gone.txt"); plot(cars)'
  const { changes, plots } = await r.eval(code, { changes: true })
  t.like(changes, { files: ['out/a.txt'], deleted: ['old/gone.txt'] })
  t.is(plots[0].data.toString('latin1', 1, 4), 'PNG')
  t.deepEqual((await r.eval('1', { changes: true })).changes.files, [])
})

test('a folder with subfolders can be renamed, and each of many files is found', async (t) => {
  const { r, scratch } = await startOwn(t)
  scratch.write('work/out/deep/a.txt', '')
  scratch.write('work/out/deep/.cache/b.txt', '')
  const changesOf = async (code) => (await r.eval(code, { changes: true })).changes
  t.like(await changesOf('cat(1, file = "out/deep/a.txt"); cat(1, file = "out/deep/.cache/b.txt")'), {
    files: ['out/deep/a.txt'],
    overwritten: ['out/deep/a.txt'],
  })
  t.deepEqual((await changesOf('stopifnot(file.rename("out", "old"))')).deleted, ['out/deep/a.txt'])
  t.is((await changesOf('invisible(file.create(paste0("old/", 1:900)))')).files.length, 900)
})

test('sessions that share a folder report no files when no code writes any', async (t) => {
  const { r, scratch } = await startOwn(t)
  const other = await startSession(placedIn(scratch))
  t.teardown(() => other.close())
  for (let round = 0; round < 20; round++)
    for (const { changes } of await Promise.all([r, other].map((each) => each.eval('1', { changes: true }))))
      t.deepEqual([changes.files, changes.deleted], [[], []])
})

test('nested tables travel as Arrow, and a formula reaches a call', async (t) => {
  const { r } = await startOwn(t)
  await r.eval('d <- data.frame(x = 1:3, y = c(2, 4, 6), s = c("é", NA, "")); d$l <- list(1:2, NULL, 3L)')
  await r.set('copy', DataFrame.fromArrow(await r.get('d', { as: 'arrow' })))
  t.true(await plain(r, 'identical(d, copy)'))
  const fit = await r.call('lm', [formula('y ~ x'), ref('d')], { as: 'plain' })
  t.is(Math.round(fit.coefficients.x), 2)
})

test("a branch and a pool's session each start from a copy", async (t) => {
  const { r, scratch } = await startOwn(t, { recover: true })
  await r.eval('n <- 1')
  await (await r.branch('b')).eval('n <- 5; m <- n + 1')
  await r.merge('b', ['m'])
  t.deepEqual(await plain(r, 'c(n, m)'), [1, 6])

  const pool = createPool({ ...placedIn(scratch), setup: 'k <- 7' })
  t.teardown(() => pool.close())
  scratch.write('user/upload.txt', '2\n')
  const place = { cwd: scratch.path('user'), keep: scratch.path('user.kept') }
  const first = await pool.acquire(place)
  await first.eval('k <- k * scan("upload.txt")')
  await first.close()
  const second = await pool.acquire(place)
  t.teardown(() => second.close())
  t.is(await second.value('k', { schema: z.number() }), 14)
})

test('a kept workspace comes back, and its script is proven', async (t) => {
  const scratch = new Scratch(t)
  const options = { ...placedIn(scratch), keep: scratch.path('study.kept') }
  scratch.write('work/in.txt', '4\n')
  const first = await startSession(options)
  await first.eval('a <- scan("in.txt") + runif(1); unused <- 1; b <- a * 2')
  await first.close()
  const r = await startSession(options)
  t.teardown(() => r.close())
  const script = await r.script({ name: 'b', path: 'b.R', check: true })
  t.like(script, { verdict: 'same', statements: { kept: 2, total: 3 } }, script.summary)
  t.is(readFileSync(scratch.path('work/b.R'), 'utf8'), script.text)
})

test('a model has its tools over MCP, and resumes in a later session', async (t) => {
  const scratch = new Scratch(t)
  const { run, call, client } = await startMcp(t, ['--no-sandbox'], scratch)
  t.is((await runToEnd(run, 'd <- mtcars; plot(d$wt)')).images.length, 1)
  await run('d <- NULL')
  t.like(await call('r_undo'), { undone: ['d <- NULL'] })
  await call('r_eval', { branch: 'b', code: 'n <- ncol(d)' })
  await call('r_merge', { branch: 'b', names: ['n'] })
  t.regex((await call('r_objects')).text, /^n\b.*11/m)
  t.regex((await call('r_inspect', { name: 'd' })).text, /mpg/)
  let script = await call('r_script', { name: 'd' })
  while (script.status === 'running') script = await run('')
  t.regex(script.text, /^d <- mtcars$/m)
  // A check that can't be confined runs only when it is asked for.
  if (isWindows) t.is(script.verdict, 'unchecked')
  await call('r_restart')
  await client.close()
  const later = await startMcp(t, ['--no-sandbox'], scratch)
  t.like(await later.call('r_resume'), { names: ['d', 'n'] })
  t.is((await later.run('nrow(d)')).text, '[1] 32')
})

test("a model has its tools in a host's program, and in a shell", async (t) => {
  const { r } = await startOwn(t)
  t.is((await createTools(r).tools[0].execute({ code: '6 * 7' })).content[0].text, '[1] 42')
  const { agent } = agentShell(t)
  t.like(await agent('eval', '--no-sandbox', 'x <- 2'), { code: 0 })
  await agent('eval', 'x <- 0')
  t.like(await agent('undo'), { code: 0 })
  t.like(await agent('eval', 'x + 1'), { code: 0, stdout: '[1] 3\n' })
})

test('the entry that mcp install writes starts a server', async (t) => {
  const scratch = new Scratch(t)
  const { stdout } = await scratch.arf(['mcp', 'install', 'claude', ...(isWindows ? [] : ['--', '--no-sandbox'])], {
    env: { PATH: '' },
  })
  t.is(stdout.includes('Windows has no sandbox'), isWindows)
  const { command, args } = JSON.parse(readFileSync(scratch.path('home/.claude.json'), 'utf8')).mcpServers.r
  const client = new Client({ name: 'test', version: '1' })
  await client.connect(new StdioClientTransport({ command, args, cwd: scratch.cwd, env: scratch.env }))
  t.teardown(() => client.close())
  t.is((await client.callTool({ name: 'r_eval', arguments: { code: '6 * 7' } })).content[0].text, '[1] 42')
})

test('mcp install writes no entry whose flags would stop the server', async (t) => {
  const scratch = new Scratch(t)
  for (const [flags, reason] of [
    [['--no-sandbox', '--isolate'], /--isolate narrows the sandbox/],
    [['--attach', '--keep'], /--keep is for an R that arf mcp starts itself/],
    [['--max-memory', 'plenty'], /--max-memory/],
    ...(isWindows ? [[['--allow-net', 'example.com'], /Windows has no sandbox, .* with --allow-net/]] : []),
  ]) {
    const { code, stderr } = await scratch.arf(['mcp', 'install', 'cursor', '--', ...flags])
    t.is(code, 2)
    t.regex(stderr, reason)
  }
  t.false(scratch.has('home/.cursor/mcp.json'))
})

test('scripts run in copies of a session, with their own input', async (t) => {
  const server = await startUnrestricted(t)
  const { scratch } = server
  await server.evaluate('x <- 1')
  scratch.write('work/tests/a.R', 'x <- x + 1; stopifnot(x == 2)\r\n')
  scratch.write('work/tests/b.R', 'stopifnot(x == 2)\n')
  const { code, stdout } = await scratch.arf(['ipc', 'run-each', '--junit', 'report.xml', 'tests'])
  t.is(code, 1)
  t.regex(stdout, /1 passed, 1 failed/)
  t.regex(readFileSync(scratch.path('work/report.xml'), 'utf8'), /failures="1"/)
  scratch.write('work/read.R', 'cat(x, readLines("stdin"))\n')
  t.like(await scratch.arf(['ipc', 'run', '--fork', 'read.R'], { input: 'piped\n' }), { code: 0, stdout: '1 piped' })
})
