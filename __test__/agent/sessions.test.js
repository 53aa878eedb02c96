import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'

import { agentShell } from '../helpers/agent.js'
import { WAIT_FOR_GO } from '../helpers/mcp.js'
import { isAlive, waitUntilGone } from '../helpers/processes.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const COUNT = 'n <- get0("n", ifnotfound = 0) + 1; cat(n)'
const edit = ({ file }, changes) =>
  writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, 'utf8')), ...changes }))

test('calls that race share one session, even after a kill, and no other folder gets it', async (t) => {
  const { scratch, agent, records } = agentShell(t)
  const race = async () => {
    const results = await Promise.all([1, 2, 3].map(() => agent('eval', COUNT)))
    t.deepEqual(results.map(({ stdout }) => stdout[0]).sort(), ['1', '2', '3'])
    return results.map(({ stderr }) => stderr).join('')
  }
  t.is((await race()).match(/Started a new R session/g).length, 1)
  const [killed] = records()
  process.kill(killed.pid, 'SIGKILL')
  await waitUntilGone(killed.pid)
  t.regex(await race(), /has ended, because it was killed/)

  symlinkSync(scratch.cwd, scratch.path('link'))
  t.regex((await agent('eval', COUNT, '--project', '../link')).stdout, /^4/)
  mkdirSync(scratch.path('work/inner'))
  t.regex((await agent('eval', COUNT, '--project', 'inner')).stdout, /^1/)

  // A dead session's socket has the path of a later one, as when a pid is used again.
  const [outer, inner] = records().sort((one, other) => one.folder.length - other.folder.length)
  process.kill(inner.pid, 'SIGKILL')
  await waitUntilGone(inner.pid)
  edit(inner, { socket: outer.socket })
  t.regex((await agent('eval', COUNT, '--project', 'inner')).stdout, /^1/)

  const moved = records().find(({ folder }) => folder === inner.folder)
  renameSync(inner.folder, scratch.path('moved'))
  mkdirSync(inner.folder)
  t.regex((await agent('eval', COUNT, '--project', 'inner')).stdout, /^1/)
  const remade = records().find(({ folder, id }) => folder === inner.folder && id !== moved.id)
  rmSync(inner.folder, { recursive: true })
  await waitUntilGone(remade.pid)
  process.kill(moved.pid, 'SIGTERM')
  await waitUntilGone(moved.pid)
})

test('flags are never ignored, and outlast an idle end, which waits for running code', async (t) => {
  const { scratch, agent, spawn, records } = agentShell(t)
  const failed = await agent('eval', '1', '--allow-write', 'missing')
  t.deepEqual([failed.code, records()], [4, []])
  t.regex(failed.stderr, /R did not start: .*missing, which does not exist/)

  const code = `Sys.sleep(2.5); invisible(file.create("slept")); ${WAIT_FOR_GO}`
  t.like(await agent('eval', code, '--wait-ms', '0', '--no-net', '--idle', '2'), { code: 3 })
  const [{ pid }] = records()
  await waitFor(() => scratch.has('work/slept'))
  t.true(isAlive(pid))
  t.like(await agent('start', '--idle=2', '--no-net'), { code: 0 })
  for (const [args, env] of [[['--net']], [['--no-sandbox']], [[], { ARF_CONFIG: 'other.toml' }]]) {
    const { code: status, stderr } = await spawn(['eval', '1', ...args], { env }).done
    t.is(status, 2)
    t.regex(stderr, /Nothing was run.*started with .*--no-net --idle=2, and this command asks for/)
  }

  scratch.write('work/go', '')
  await waitUntilGone(pid)
  const { stdout, stderr } = await agent('start')
  t.regex(stderr, /because it had no call for 2 seconds.]\n\[Started .*, with --no-net --idle=2/)
  t.regex(stdout, /It can reach no host/)
})

test("R can't reach the session's socket or files, which come back if they are deleted", async (t) => {
  const { scratch, agent, records } = agentShell(t)
  await agent('eval', 'x <- 1', '--allow-write', scratch.folder)
  const [{ file, socket, id }] = records()
  const connect = `python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\\"${socket}\\")'`
  const attempts = `c(file.create("../free"), file.remove("${socket}"), file.create("${file}"), system("${connect}") == 0)`
  const { stdout } = await agent('eval', attempts)
  t.regex(stdout, /\[1]  TRUE FALSE FALSE FALSE/)
  t.regex(stdout, /PermissionError/)

  for (const name of readdirSync(scratch.path('sessions/agents'))) rmSync(scratch.path('sessions/agents', name))
  rmSync(socket)
  await waitFor(() => existsSync(file) && existsSync(socket))
  t.is(records()[0].id, id)

  // After an upgrade the workspace can still be reached, and so be saved.
  edit({ file }, { version: '0.0.1' })
  const older = await agent('eval', 'x')
  t.like(older, { code: 0, stdout: '[1] 1\n' })
  t.regex(older.stderr, /the session runs arf 0.0.1 until `arf agent stop`/)
})

test('a session whose R is still starting can be stopped', async (t) => {
  const { scratch, agent, records } = agentShell(t)
  scratch.write('work/.Rprofile', `invisible(file.create("begun")); ${WAIT_FOR_GO}\n`)
  const starting = agent('eval', 'file.create("ran")')
  await waitFor(() => scratch.has('work/begun'))
  const [{ pid }] = records()
  t.like(await agent('stop'), { code: 0 })
  t.like(await starting, { code: 4, stderr: 'arf: R did not start: the session was stopped first\n' })
  await waitUntilGone(pid)
  t.deepEqual([records(), scratch.has('work/ran')], [[], false])
})

test('a later session resumes what a stopped one kept', async (t) => {
  const { agent } = agentShell(t)
  await agent('eval', 'total <- 42')
  await agent('stop')
  t.regex((await agent('resume')).stdout, /Resumed the workspace .* with total/)
  t.like(await agent('eval', 'total'), { code: 0, stdout: '[1] 42\n' })
})
