// What `arf mcp` and `arf agent` keep for a project's next session.
import { mkdirSync, statSync, truncateSync, utimesSync } from 'node:fs'
import { dirname, relative } from 'node:path'

import { agentShell } from '../helpers/agent.js'
import { filesIn, placeStore, sizeOf, SLOW_TO_WRITE } from '../helpers/keep.js'
import { startMcp } from '../helpers/mcp.js'
import { waitUntilGone } from '../helpers/processes.js'
import { isLinux } from '../helpers/sandbox.js'
import { Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

function openProject(t) {
  const scratch = new Scratch(t)
  const store = placeStore(scratch)
  const start = (args, through) => startMcp(t, args, scratch, through)
  const work = async (code, args) => {
    const { run, client } = await start(args)
    const reply = await run(code)
    await client.close()
    return reply
  }
  return { scratch, store, start, work, kept: () => filesIn(store, /workspace$/) }
}

test('work is kept unasked, no call waits for a write, and a kill in mid-write leaves the last good file', async (t) => {
  const { store, start, kept } = openProject(t)
  const drafts = () => filesIn(store, /\.partial$/)
  const first = await start()
  await first.run('library(splines); x <- 1')
  const idleSince = Date.now()
  await waitFor(() => kept().length === 1)
  t.true(Date.now() - idleSince < 10_000)

  await first.run(`x <- ${SLOW_TO_WRITE}`)
  const draft = await waitFor(() => drafts().find((path) => sizeOf(path) > 1e6))
  t.is((await first.run('length(x)')).text, '[1] 5000')
  const { pid } = first.transport
  process.kill(pid, 'SIGKILL')
  await waitUntilGone(pid)
  if (isLinux) t.deepEqual(drafts(), [draft])

  const { client, run, call } = await start()
  t.regex(client.getInstructions(), /kept its workspace a moment ago, with x\. .*call r_resume/)
  t.regex((await run('exists("x")')).text, /call r_resume\.\]\n\[1\] FALSE$/)
  t.regex((await call('r_resume')).text, /^Resumed .* with x\.\nIts steps:\n`library\(splines\); x <- 1`$/)
  t.is((await run('cat(x, exists("ns"))')).text, '1 TRUE')
  await waitFor(() => !drafts().includes(draft))
})

test('no session overwrites work, and only work that has been continued is removed', async (t) => {
  const { start, kept } = openProject(t)
  const [one, other] = await Promise.all([start(), start()])
  await Promise.all([one.run('x <- "one"; a <- 1'), other.run('x <- "other"')])
  await one.client.close()
  await other.client.close()

  const third = await start()
  const [, id] = /another: (\w+) \(a moment ago, with a, x\)/.exec(third.client.getInstructions())
  t.regex((await third.call('r_resume', { id: '../x' })).text, /^NO_CHECKPOINT: .*no kept workspace with the id/)
  await third.call('r_resume')
  t.is((await third.run('x')).text, '[1] "other"')
  await third.call('r_undo', { steps: 2 })
  await third.run('x <- "third"')
  t.like(await third.call('r_resume', { id }), { renamed: [['x', 'x_kept']], lost: [] })
  t.is((await third.run('cat(a, x, x_kept)')).text, '1 third one')
  await third.client.close()

  const { client } = await start()
  t.regex(client.getInstructions(), /with a, x, x_kept\. .*another: \w+ \(a moment ago, with x\)\./)
  t.is(kept().length, 2)
})

test("the store is private and out of a sandbox's reach, and a confined R's work goes only to another", async (t) => {
  const { store, start, work, kept } = openProject(t)
  await work('free <- 1', ['--no-sandbox'])
  const [file] = kept()
  t.deepEqual([statSync(store).mode & 0o777, statSync(file).mode & 0o777], [0o700, 0o600])

  const confined = await start(['--allow-write', dirname(dirname(store))])
  for (const code of [
    `readBin("${file}", "raw")`,
    `cat(1, file = "${file}")`,
    `stopifnot(length(dir("${store}")) > 0)`,
  ])
    t.is((await confined.run(code)).status, 'error', code)
  t.false((await confined.run(`file.rename("${dirname(store)}", "moved")`)).text.includes('TRUE'))
  await confined.call('r_resume')
  await confined.run('bound <- 1')
  await confined.client.close()

  const { client, call, run } = await start(['--no-sandbox'])
  const [, id] = /(\w+) \(a moment ago, with bound, free; it was made in the sandbox/.exec(client.getInstructions())
  t.regex((await call('r_resume', { id })).text, /an R in a sandbox wrote it, and this R has none/)
  await call('r_resume')
  t.is((await run('ls()')).text, '[1] "free"')
  t.regex((await work('1', ['--allow-read', dirname(file)])).text, /since arf keeps workspaces there/)
})

if (isLinux) {
  test('a full disk is reported, and leaves the last good file', async (t) => {
    const { scratch, start } = openProject(t)
    mkdirSync(scratch.path('data'))
    const mount = 'mount -t tmpfs -o size=1m none ../data && exec "$@"'
    const { run, call } = await start([], ['unshare', '-rm', 'sh', '-c', mount, 'sh'])
    const seen = `/proc/${(await run('x <- 1; cat(Sys.getpid())')).output}/root${scratch.path('data')}`
    await waitFor(() => filesIn(seen, /workspace$/).length === 1)
    // The image is small, so it is the steps that meet the end of the disk.
    await run(`x <- 2 # ${'long '.repeat(400_000)}`)
    t.regex((await call('r_restart')).text, /could not be kept for a later session: ENOSPC.*Tell the user/)
    await call('r_resume')
    t.regex((await run('x; big <- runif(1e6)')).text, /^\[1\] 1\n/)
    t.regex((await call('r_restart')).text, /could not be kept .* half of the free disk space/)
  })
}

test('the oldest workspaces go when they are too old, or too large together', async (t) => {
  const { scratch, store, start, kept } = openProject(t)
  const plant = (name, days, gibibytes) => {
    const path = scratch.write(relative(scratch.folder, `${store}/workspaces/${name}/workspace`), '')
    truncateSync(path, gibibytes * 2 ** 30)
    utimesSync(path, new Date(), new Date(Date.now() - days * 86_400_000))
    return path
  }
  const staying = [plant('a', 1, 7), plant('b', 2, 7), plant('c', 29, 0)]
  plant('large', 3, 7)
  plant('old', 31, 0)
  await start()
  await waitFor(() => kept().length === 3)
  t.deepEqual(kept().sort(), staying)
})

test('--no-keep and --no-history keep nothing', async (t) => {
  const { store, start } = openProject(t)
  for (const flag of ['--no-keep', '--no-history']) {
    const { tools, run, client } = await start([flag])
    t.false(tools.some(({ name }) => name === 'r_resume'))
    await run('x <- 1')
    await client.close()
  }
  t.deepEqual(filesIn(store, /./), [])
})

test('arf agent resumes too', async (t) => {
  const { agent } = agentShell(t)
  await agent('eval', 'x <- 7; writeLines("a", note <- tempfile())')
  await agent('stop')
  t.regex((await agent('objects')).stdout, /with note, x\..*r_resume is `arf agent resume`/s)
  t.regex((await agent('resume')).stdout, /^Lost: the file in tempdir\(\) that `note` names$/m)
  t.is((await agent('eval', 'x')).stdout, '[1] 7\n')
})
