import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, statSync, symlinkSync } from 'node:fs'
import { dirname } from 'node:path'

import { startHeadless } from '../helpers/headless.js'
import { freeze } from '../helpers/processes.js'
import { Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'

const modeOf = (path) => (statSync(path).mode & 0o777).toString(8)

test('the socket and the session file are private, whatever the umask', async (t) => {
  const umask = process.umask(0)
  t.teardown(() => process.umask(umask))
  const r = await startHeadless(t)
  const file = r.scratch.path(`sessions/${r.child.pid}.json`)
  t.is(r.socket, r.scratch.path(`run/arf/${r.child.pid}.sock`))
  t.deepEqual([r.socket, dirname(r.socket), file, dirname(file)].map(modeOf), ['600', '700', '600', '700'])
})

test('list shows a session as it announced itself', async (t) => {
  const r = await startHeadless(t, [], { env: { TZ: 'Asia/Kolkata' } })
  const [{ session_type, ...listed }] = (await r.scratch.arf(['ipc', 'list'])).json.sessions
  t.is(session_type, 'headless')
  t.deepEqual(Object.keys(listed), [
    'pid',
    'r_version',
    'r_home',
    'socket_path',
    'cwd',
    'started_at',
    'log_file',
    'history_session_id',
  ])
  t.like(r.info, listed)
  t.regex(listed.started_at, /\+05:30$/)
  t.true(Math.abs(Date.parse(listed.started_at) - Date.now()) < 600_000)
})

const unsafeFolders = {
  'a link': (scratch) => symlinkSync(scratch.path('home'), scratch.path('run/arf')),
  'open to others': (scratch) => chmodSync(mkdirSync(scratch.path('run/arf'), { recursive: true }), 0o777),
  'a file': (scratch) => scratch.write('run/arf', ''),
}

for (const [name, prepare] of Object.entries(unsafeFolders)) {
  test(`a runtime folder that is ${name} gives way to a private one, removed at the end`, async (t) => {
    const scratch = new Scratch(t)
    prepare(scratch)
    const r = await startHeadless(t, [], { scratch })
    t.is(dirname(dirname(r.socket)), scratch.path('tmp'))
    t.is(modeOf(dirname(r.socket)), '700')
    await r.result('shutdown')
    await r.child.done
    t.false(existsSync(dirname(r.socket)))
  })
}

test('a reused pid is not a live session, and foreign files are left alone', async (t) => {
  const r = await startHeadless(t)
  const { scratch } = r
  const file = JSON.parse(readFileSync(scratch.path(`sessions/${r.child.pid}.json`)))
  const socket_path = scratch.path('gone.sock')
  scratch.write(`sessions/${process.pid}.json`, JSON.stringify({ ...file, pid: process.pid, socket_path }))
  scratch.write(
    `sessions/${process.ppid}.json`,
    JSON.stringify({ ...file, pid: process.ppid, socket_path, process_identity: undefined }),
  )
  scratch.write('sessions/2147483647.json', 'not JSON')
  scratch.write('sessions/notes.txt', '')

  t.deepEqual(
    (await scratch.arf(['ipc', 'list'])).json.sessions.map(({ pid }) => pid),
    [r.child.pid],
  )
  t.deepEqual(
    readdirSync(scratch.path('sessions')).sort(),
    [`${r.child.pid}.json`, '2147483647.json', 'notes.txt'].sort(),
  )
})

test('list clears the socket and the draft of a session that was killed before it was listed', async (t) => {
  const r = await startHeadless(t)
  const file = r.scratch.path(`sessions/${r.child.pid}.json`)
  // A running session would write its file again.
  await freeze(r.child.pid)
  renameSync(file, `${file}.draft`)
  const leftovers = () => ['sessions', 'run/arf'].flatMap((name) => readdirSync(r.scratch.path(name)))
  await r.scratch.arf(['ipc', 'list'])
  t.is(leftovers().length, 2)

  r.child.kill('SIGKILL')
  await r.child.done
  await r.scratch.arf(['ipc', 'list'])
  t.deepEqual(leftovers(), [])
})

test('a session file with only the required keys is listed with nulls', async (t) => {
  const r = await startHeadless(t)
  const required = {
    pid: r.child.pid,
    socket_path: r.socket,
    cwd: '/',
    started_at: '2026-03-22T10:00:00+09:00',
    session_type: 'interactive',
  }
  r.scratch.write(`sessions/${r.child.pid}.json`, JSON.stringify(required))
  const nulls = { r_version: null, r_home: null, log_file: null, history_session_id: null }
  t.deepEqual((await r.scratch.arf(['ipc', 'list'])).json.sessions, [{ ...required, ...nulls }])
})

test('a session that cannot write its file still serves', async (t) => {
  const scratch = new Scratch(t)
  scratch.write('sessions', 'a file where the folder should be')
  t.is(await (await startHeadless(t, [], { scratch })).value('1'), '[1] 1')
})
