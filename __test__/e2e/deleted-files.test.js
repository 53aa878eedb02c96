import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
} from 'node:fs'
import { dirname } from 'node:path'

import { connect } from 'arf'

import { startUnrestricted } from '../helpers/headless.js'
import { freeze } from '../helpers/processes.js'
import { untilServing } from '../helpers/rpc.js'
import { Scratch } from '../helpers/scratch.js'
import { openShared } from '../helpers/terminal.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const CUSTOM = ['--ipc-bind', 'deep/slot/r.sock', '--ipc-pid-file', 'deep/slot/pid']

const modeOf = (path) => (statSync(path).mode & 0o777).toString(8)
const remove = (path) => rmSync(path, { recursive: true })
const appears = (...paths) => waitFor(() => paths.every((path) => existsSync(path)))
const sessionFileOf = (r) => r.scratch.path(`sessions/${r.info.pid}.json`)
const advertised = (r) => JSON.parse(readFileSync(sessionFileOf(r))).socket_path
const movesFrom = (r, path) => waitFor(() => advertised(r) !== path && advertised(r))
const found = async (r, code) => (await r.scratch.arf(['ipc', 'eval', '--pid', `${r.info.pid}`, code])).json.value

async function startCustom(t, scratch = new Scratch(t)) {
  mkdirSync(scratch.path('work/deep/slot'), { recursive: true })
  return startUnrestricted(t, CUSTOM, { scratch })
}

/** Lets others act before the session can. */
async function whileStopped(r, action) {
  await freeze(r.child.pid)
  try {
    return await action()
  } finally {
    r.child.kill('SIGCONT')
  }
}

/** Returns once the session has checked all of its files, which it does whenever it restores one. */
async function hasLooked(r) {
  for (let round = 0; round < 2; round++) {
    remove(sessionFileOf(r))
    await appears(sessionFileOf(r))
  }
}

async function shutDown(r) {
  await r.scratch.arf(['ipc', 'shutdown', '--pid', `${r.info.pid}`])
  return r.child.done
}

test('the socket is made again in place, as private as before, each time that it or a folder goes', async (t) => {
  const umask = process.umask(0)
  t.teardown(() => process.umask(umask))
  const r = await startUnrestricted(t)
  const run = r.scratch.path('run')
  await r.evaluate('x <- 42')
  for (const lose of [
    () => remove(r.socket),
    () => remove(dirname(r.socket)),
    () => remove(run),
    () => renameSync(run, `${run}.old`),
    () => remove(r.socket),
  ]) {
    lose()
    t.is(await found(r, 'x'), '[1] 42')
    t.is(advertised(r), r.socket)
    t.deepEqual([r.socket, dirname(r.socket), run].map(modeOf), ['600', '700', '700'])
  }
  t.like(await shutDown(r), { code: 0, stderr: '' })
  t.deepEqual(readdirSync(dirname(r.socket)), [])
})

test('a client waits for a socket that has been made again but does not listen yet', async (t) => {
  // strace holds the session up between the two steps. As a daemon, it leaves the session as the test's own child.
  const delay = ['-e', 'trace=listen', '-e', 'inject=listen:delay_enter=300ms']
  const r = await startUnrestricted(t, [], { wrapper: ['strace', '--daemonize', '--output=/dev/null', ...delay] })
  process.env.ARF_IPC_SESSIONS_DIR = r.scratch.env.ARF_IPC_SESSIONS_DIR
  const attached = await connect()
  await attached.eval('n <- 0')
  remove(r.socket)
  await appears(r.socket)
  await Promise.all([attached.eval('n <- n + 1'), found(r, 'n <- n + 1')])
  t.is(await r.value('n'), '[1] 2')
})

test('a socket in the temp folder is made again too', async (t) => {
  const r = await startUnrestricted(t, [], { env: { XDG_RUNTIME_DIR: '' } })
  remove(dirname(r.socket))
  await untilServing(r.socket)
  t.deepEqual([await r.value('1'), modeOf(dirname(r.socket))], ['[1] 1', '700'])
  await shutDown(r)
  t.deepEqual(readdirSync(r.scratch.path('tmp')), [])
})

test('a custom socket, the session file and the PID file come back with their folders', async (t) => {
  const r = await startCustom(t)
  const pidFile = r.scratch.path('work/deep/slot/pid')
  const files = [r.socket, sessionFileOf(r), pidFile]
  await r.result('restart')
  const entry = readFileSync(sessionFileOf(r), 'utf8')
  for (const lost of [...files, r.scratch.path('work/deep'), r.scratch.path('sessions')]) {
    remove(lost)
    await appears(...files)
    await untilServing(r.socket)
    t.is(await r.value('1'), '[1] 1')
    t.deepEqual([readFileSync(sessionFileOf(r), 'utf8'), readFileSync(pidFile, 'utf8')], [entry, `${r.info.pid}`])
  }
  t.deepEqual([...files, ...files.map(dirname)].map(modeOf), ['600', '600', '600', '700', '700', '700'])
  await shutDown(r)
  t.deepEqual(files.filter(existsSync), [])
})

const spoiledFolders = {
  'cannot be made': (scratch) => scratch.write('run', ''),
  'is open to others': (scratch) => {
    mkdirSync(scratch.path('run/arf'), { recursive: true })
    chmodSync(scratch.path('run/arf'), 0o777)
  },
  'is a link': (scratch) => {
    mkdirSync(scratch.path('run'))
    symlinkSync(scratch.path('home'), scratch.path('run/arf'))
  },
}

for (const [name, spoil] of Object.entries(spoiledFolders)) {
  test(`if the socket's folder ${name}, the socket moves, and clients follow`, async (t) => {
    const r = await startUnrestricted(t)
    const { scratch } = r
    process.env.ARF_IPC_SESSIONS_DIR = scratch.env.ARF_IPC_SESSIONS_DIR
    const attached = await connect({ pid: r.info.pid })
    await attached.eval('x <- 42')
    const busy = await r.occupy()
    await whileStopped(r, () => {
      remove(scratch.path('run'))
      spoil(scratch)
    })

    const path = await movesFrom(r, r.socket)
    t.like(await busy.release(), { result: { error: null } })
    t.deepEqual([await found(r, 'x'), (await attached.eval('x')).value], ['[1] 42', '[1] 42'])
    t.is((await scratch.arf(['ipc', 'session'])).json.socket_path, path)
    t.deepEqual([dirname(dirname(path)), modeOf(path), modeOf(dirname(path))], [scratch.path('tmp'), '600', '700'])

    remove(dirname(path))
    await appears(path)
    t.is((await attached.eval('x')).value, '[1] 42')
    t.regex((await shutDown(r)).stderr, /^Warning: the socket has moved to .* cannot be made again: .+\n$/)
    t.deepEqual(readdirSync(scratch.path('tmp')), [])
    await t.throwsAsync(attached.eval('x'), { code: 'TRANSPORT_ERROR' })
  })
}

test('a custom socket that had to move returns when its folder can be made', async (t) => {
  const r = await startCustom(t)
  const deep = r.scratch.path('work/deep')
  await whileStopped(r, () => {
    remove(deep)
    r.scratch.write('work/deep', '')
  })
  const refuge = await movesFrom(r, r.socket)
  t.is(await found(r, '1'), '[1] 1')
  await hasLooked(r)

  remove(deep)
  t.is(await movesFrom(r, refuge), r.socket)
  await appears(`${deep}/slot/pid`)
  t.deepEqual([await r.value('1'), existsSync(refuge)], ['[1] 1', false])
  t.is((await shutDown(r)).stderr.match(/could not make the PID file/g).length, 1)
})

test("a path that another session has taken stays that session's", async (t) => {
  const first = await startCustom(t)
  const { scratch } = first
  const pidFile = scratch.path('work/deep/slot/pid')
  process.env.ARF_IPC_SESSIONS_DIR = scratch.env.ARF_IPC_SESSIONS_DIR
  const attached = await connect()
  await attached.eval('who <- "first"')
  const second = await whileStopped(first, () => {
    remove(dirname(pidFile))
    return startCustom(t, scratch)
  })
  await movesFrom(first, first.socket)
  t.is((await attached.eval('who')).value, '[1] "first"')
  t.is((await second.result('session')).pid, second.info.pid)

  await shutDown(second)
  await hasLooked(first)
  t.deepEqual(readdirSync(dirname(pidFile)), [])

  const third = await startCustom(t, scratch)
  await shutDown(first)
  t.deepEqual([(await third.result('session')).pid, Number(readFileSync(pidFile))], [third.info.pid, third.info.pid])
})

test("a session that ends leaves another's files at its own default paths", async (t) => {
  const first = await startUnrestricted(t)
  const { scratch } = first
  const second = await whileStopped(first, async () => {
    remove(first.socket)
    const started = await startUnrestricted(t, ['--ipc-bind', first.socket], { scratch })
    scratch.write(`sessions/${first.info.pid}.json`, 'from another container')
    first.child.kill('SIGTERM')
    return started
  })
  await first.child.done
  t.is((await second.result('session')).pid, second.info.pid)
  t.is(readFileSync(sessionFileOf(first), 'utf8'), 'from another container')
})

test('nothing is made again once shutdown has begun', async (t) => {
  const r = await startCustom(t)
  const witness = await startUnrestricted(t, [], { scratch: r.scratch })
  const busy = await r.occupy()
  await r.result('shutdown')
  remove(r.scratch.path('work/deep'))
  remove(sessionFileOf(r))
  await hasLooked(witness)
  t.like(await busy.release(), { result: { error: null } })
  t.is((await r.child.done).code, 0)
  t.deepEqual([r.scratch.has('work/deep'), existsSync(sessionFileOf(r))], [false, false])
})

test("a console's server does the same, until it is stopped", async (t) => {
  const { person, agent } = await openShared(t, ['--ipc-pid-file', 'pid'])
  const { scratch } = person
  await person.enter('x <- 42')
  for (const name of ['run', 'sessions', 'work/pid']) remove(scratch.path(name))
  await appears(agent.socket, sessionFileOf(agent), scratch.path('work/pid'))
  t.is(await found(agent, 'x'), '[1] 42')

  chmodSync(dirname(agent.socket), 0o777)
  remove(agent.socket)
  const path = await movesFrom(agent, agent.socket)
  await person.sees(/Warning: the socket has moved/)
  t.is(await person.enter(':ipc status'), `IPC server listening on: ${path}`)

  await person.enter(':ipc stop')
  await hasLooked(await startUnrestricted(t, [], { scratch }))
  t.deepEqual([dirname(path), sessionFileOf(agent), scratch.path('work/pid')].filter(existsSync), [])
})
