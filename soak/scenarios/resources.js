// The machine runs out of disk, descriptors or memory, or someone deletes or tampers with a session's files.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { chmodSync, mkdirSync, readdirSync, rmSync, symlinkSync } from 'node:fs'
import { connect } from 'node:net'

import { untilServing } from '../../__test__/helpers/rpc.js'
import { waitFor } from '../../__test__/helpers/wait.js'
import { mebibytes } from '../../bench/proc.js'
import { openIdle } from '../idle.js'

const NOBODY = 65534

const after = (command) => ['bash', '--norc', '-c', `${command}; exec "$@"`, '-']

export async function fullDisk(trial) {
  const disk = trial.scratch.path('disk')
  mkdirSync(disk)
  const wrapper = ['unshare', '--map-root-user', '--mount', ...after(`mount -t tmpfs -o size=1m small ${disk}`)]
  const env = { TMPDIR: disk, ARF_IPC_SESSIONS_DIR: `${disk}/sessions` }
  const r = await trial.start(['--history-dir', disk, '--log-file', `${disk}/log`], { wrapper, env })
  await r.evaluate(`system("head -c 2000000 /dev/zero > ${disk}/filler")`)
  for (let count = 0; count < 200; count++) {
    const work = count % 50 === 0 ? 'try({ plot(1); dev.off() })' : 'message(strrep("x", 999))'
    assert.equal((await trial.ledger.ask(r, work, { visible: true })).result.error, null)
  }
  const { entries } = await r.result('history', { limit: 200 })
  assert.deepEqual(entries.map(({ command }) => command).reverse(), trial.ledger.takeAnswered())

  await r.evaluate(`unlink("${disk}/filler")`)
  await r.result('restart')
  await trial.finish(r)
  trial.ledger.takeAnswered()
}

export async function deletedWorkingFolder(trial) {
  const r = await trial.start()
  rmSync(trial.scratch.cwd, { recursive: true })
  assert.ok((await trial.ledger.ask(r, 'getwd()')).result)
  assert.equal((await r.result('session')).r.cwd, '')
  await r.result('restart')
  await trial.finish(r)

  const { code, stderr } = await trial.scratch.shell('mkdir gone; cd gone; rmdir ../gone; arf headless', {
    cwd: trial.scratch.folder,
  })
  assert.equal(code, 1)
  assert.match(stderr, /^arf: .*working folder/m)
}

export async function deletedRuntimeFolders(trial) {
  const r = await trial.start()
  for (const name of readdirSync(trial.scratch.path('tmp')))
    rmSync(trial.scratch.path('tmp', name), { recursive: true })
  assert.equal((await trial.ledger.ask(r, 'plot(1)', { details: true })).result.plots.length, 1)

  rmSync(trial.scratch.path('run'), { recursive: true })
  await untilServing(r.socket)
  await trial.finish(r)
}

export async function fewDescriptors(trial) {
  // R itself refuses to start with fewer than about 170.
  const r = await trial.start([], { wrapper: after('ulimit -n 200') })
  const close = await openIdle(r, 500)
  assert.ok((await trial.ledger.ask(r)).result)
  assert.equal((await r.result('history', {})).entries.length, 1)
  await r.result('restart')
  await trial.finish(r)
  close()
}

export async function endlessOutput(trial) {
  // This caps each process's heap, so output that piled up would end the session.
  const r = await trial.start([], { wrapper: after('ulimit -d 1000000') })
  const timeout_ms = trial.isShort ? 2000 : 20_000
  for (const flood of ['repeat cat(strrep("x", 1e5))', 'repeat message(strrep("x", 99))', 'system("yes")']) {
    const { error } = await trial.ledger.ask(r, flood, { timeout_ms, interrupt_on_timeout: true })
    assert.equal(error.data.timeout_ms, timeout_ms)
    await waitFor(async () => (await r.result('session')).r)
  }
  const peak = mebibytes(r.child.pid, 'VmHWM')
  await trial.finish(r)
  return `peak ${Math.round(peak)} MiB`
}

export async function plantedLinks(trial) {
  const { scratch } = trial
  const bait = scratch.path('bait')
  mkdirSync(bait, { mode: 0o700 })
  mkdirSync(scratch.path('sessions'))
  mkdirSync(scratch.path('history'))
  symlinkSync(bait, scratch.path('run/arf'))
  for (const name of ['log', 'history/r.db']) symlinkSync(`${bait}/${name.replace('/', '-')}`, scratch.path(name))
  // The shell execs arf, so `$$` is the pid in the name of arf's session file.
  const wrapper = after(`for end in json json.draft; do ln -s ${bait}/$end ${scratch.path('sessions')}/$$.$end; done`)
  const r = await trial.start(['--log-file', scratch.path('log'), '--history-dir', scratch.path('history')], {
    wrapper,
  })
  await trial.ledger.ask(r, 'NULL', { visible: true })
  assert.deepEqual(readdirSync(bait), [])
  await trial.finish(r)
  assert.deepEqual(readdirSync(bait), [])
  trial.ledger.takeAnswered()
}

export async function anotherUser(trial) {
  assert.equal(process.getuid(), 0, 'only root can act as another user')
  const { scratch } = trial
  // The scratch folder is opened to everyone, so that only the permissions that arf sets can keep the other user out.
  const wrapper = after(`umask 0; chmod -R 777 ${scratch.folder}`)
  const r = await trial.start(['--log-file', scratch.path('log'), '--ipc-bind', scratch.path('socket')], { wrapper })
  const { plots } = (await trial.ledger.ask(r, 'plot(1)', { details: true, visible: true })).result
  const history = r.info.history_runtime.path
  for (const path of [
    scratch.path(`sessions/${r.child.pid}.json`),
    scratch.path('log'),
    history,
    `${history}-wal`,
    plots[0].path,
  ])
    assert.match((await scratch.run('cat', [path], { uid: NOBODY, gid: NOBODY })).stderr, /Permission denied/, path)

  await assert.rejects(connectAsNobody(r.socket), { code: 'EACCES' })

  // With the file's permissions out of the way, only arf's check of the peer is left.
  chmodSync(r.socket, 0o777)
  const socket = await connectAsNobody(r.socket)
  const received = []
  // arf may hang up before or after the request is sent, so the connection ends in any of several errors, or in none.
  socket.on('error', () => {}).on('data', (bytes) => received.push(String(bytes)))
  await new Promise((resolve) => socket.on('close', resolve).end(trial.ledger.request('intruded <- TRUE').body))
  assert.deepEqual(received, [])
  assert.equal((await r.evaluate('exists("intruded")')).value, '[1] FALSE')
  await trial.finish(r)
}

/** A connection belongs to the user who made it, and Node makes it before `connect` returns. */
async function connectAsNobody(path) {
  process.seteuid(NOBODY)
  const socket = connect({ path })
  process.seteuid(0)
  await once(socket, 'connect')
  return socket
}
