import { existsSync, readFileSync } from 'node:fs'

import { fakeRig } from '../helpers/installations.js'
import { Scratch } from '../helpers/scratch.js'
import { openConsole, openShared, RESPONSIVE_FLAGS } from '../helpers/terminal.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

test('the server can be started and stopped, and :info shows the live policy', async (t) => {
  const person = await openConsole(t, ['--ipc-eval-allow-function', 'mean', '--ipc-eval-allow-function', '+'])
  const sessions = async () => (await person.scratch.arf(['ipc', 'list'])).json.sessions
  t.regex(await person.enter(':info'), /IPC server: not running$/)
  const [, socket] = /listening on: (.*)/.exec(await person.enter(':ipc start'))
  t.like(await sessions(), [{ socket_path: socket, session_type: 'interactive' }])
  t.regex(await person.enter(':ipc status'), /listening/)
  t.regex(
    await person.enter(':info'),
    /Silent evaluation: restricted\n {2}\+\n {2}mean\nVisible requests: approval required$/,
  )
  await person.enter(':ipc send-policy allow')
  t.regex(await person.enter(':info'), /approval not required$/)
  t.is(await person.enter(':ipc stop'), 'IPC server: not running')
  t.deepEqual([await sessions(), existsSync(socket)], [[], false])
})

test('help lists the commands, mistakes are explained, and commands are recorded', async (t) => {
  const { person, agent } = await openShared(t)
  t.regex(await person.enter(':help'), /Ctrl\+R.*:switch/s)
  t.regex(await person.enter(':commands'), /^:help.*:quit/s)
  t.regex(await person.enter(':nope'), /no command :nope/)
  t.regex(await person.enter(':ipc send-policy'), /^Error: use :ipc/)
  t.regex(await person.enter(':cd missing'), /^Error: cannot change/)
  person.scratch.write('work/a "b"); q(/file', '')
  t.is(await person.enter(':cd a "b"); q('), person.scratch.path('work/a "b"); q('))
  t.is(await person.enter(':cd'), person.scratch.path('home'))
  t.like((await agent.result('history')).entries, [{ command: ':cd', exit_status: null }])
})

test('a restart keeps the pid, the socket, the folder and the environment, and changes started_at', async (t) => {
  const { person, agent } = await openShared(t, ['--ipc-bind', 'r.sock', '--ipc-pid-file', 'pid'], {
    env: { DROPPED: 'yes' },
  })
  await person.enter('x <- 1; setwd(".."); Sys.setenv(ADDED = "yes"); Sys.unsetenv("DROPPED")')
  await person.enter(':ipc send-policy allow')
  for (const [answer, sequel] of [
    ['n', /\[y\/N\]\nR/],
    ['y', /has started/],
  ]) {
    await person.atPrompt()
    person.type(':restart\r')
    await person.sees(/\[y\/N\]$/)
    person.type(answer)
    await person.sees(sequel)
  }

  t.is(
    await person.enter('cat(exists("x"), getwd(), Sys.getenv(c("ADDED", "DROPPED"), "no"), getOption("width"))'),
    `FALSE ${person.scratch.folder} yes no 100`,
  )
  const session = await agent.result('session')
  t.like(session, { pid: agent.info.pid, ipc_policy: { visible: { mode: 'approval_required' } } })
  t.true(session.started_at > agent.info.started_at)
  t.is(readFileSync(person.scratch.path('work/pid'), 'utf8'), String(agent.info.pid))
  person.type(':quit\r')
  await person.exited
  t.false(person.scratch.has('work/pid') || person.scratch.has('work/r.sock'))
})

test(':switch starts the version named, and a bad one costs nothing', async (t) => {
  const scratch = new Scratch(t)
  const { r_home, resolved_version } = (await scratch.arf(['r', 'resolve'])).json
  fakeRig(scratch, [{ version: resolved_version, path: r_home, aliases: ['other'] }])
  const { person, agent } = await openShared(t, RESPONSIVE_FLAGS, { scratch })
  await person.enter('x <- 1; setwd(tempdir())')
  t.regex(await person.enter(':switch! 3.1'), /no installed R matches/)
  t.is(await person.enter('x'), '[1] 1')
  t.is(await person.enter(':switch! other'), `R ${resolved_version} has started.`)
  t.is(await person.enter('cat(exists("x"), R.home())'), `FALSE ${r_home}`)
  // R can't describe itself while it is making a checkpoint.
  const described = await waitFor(() => agent.result('session').then((session) => session.r && session))
  t.like(described, { r_home, r: { version: resolved_version } })
})
