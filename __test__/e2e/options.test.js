import { readdirSync, readFileSync, statSync, symlinkSync, utimesSync } from 'node:fs'

import { rHomeArgs, startHeadless, startUnrestricted } from '../helpers/headless.js'
import { isAlive, waitUntilGone } from '../helpers/processes.js'
import { Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const failToStart = (scratch, ...args) => scratch.arf(['headless', ...rHomeArgs, ...args])

test('the readiness line has every key, in order', async (t) => {
  const { info } = await startHeadless(t)
  t.is(
    Object.keys(info).join(),
    'pid,r_version,r_home,socket_path,cwd,started_at,log_file,history_session_id,ipc_policy,history_runtime,r_source_override,warnings',
  )
  t.deepEqual(info.warnings, [])
})

test('relative paths are fixed at start, whatever the profile does', async (t) => {
  const scratch = new Scratch(t)
  scratch.write(
    'work/.Rprofile',
    'setwd(".."); cat("from the profile"); system("echo from its child"); x <- 1; readline("ok? "); x <- 2\n',
  )
  const r = await startUnrestricted(t, ['--ipc-bind', 's', '--ipc-pid-file', 'pid', '--history-dir', 'h'], { scratch })
  t.like(r.info, {
    cwd: scratch.cwd,
    socket_path: scratch.path('work/s'),
    history_runtime: { path: scratch.path('work/h/r.db') },
  })
  t.is(readFileSync(scratch.path('work/pid'), 'utf8'), String(r.child.pid))
  t.deepEqual(
    ['s', 'pid'].map((name) => statSync(scratch.path('work', name)).mode & 0o777),
    [0o600, 0o600],
  )
  t.deepEqual(await r.evaluate('cat(x, getwd())'), {
    stdout: `1 ${scratch.folder}`,
    stderr: '',
    value: null,
    error: null,
  })

  t.regex(r.info.warnings[0], /start-up printed an error.*ok\?/)

  await r.result('shutdown')
  const { stdout, stderr } = await r.child.done
  t.is(stdout.split('\n').length, 2)
  t.regex(stderr, /from the profilefrom its child\n.*ok\?/s)
  t.deepEqual(readdirSync(scratch.cwd).sort(), ['.Rprofile', 'h'])
})

test("R's start-up flags reach it", async (t) => {
  const scratch = new Scratch(t)
  scratch.write('work/.Rprofile', 'profiled <- TRUE; globalCallingHandlers(message = function(m) cat("handled"))\n')
  scratch.write('work/.Renviron', `SET=yes\nTMPDIR=${scratch.path('home')}`)
  const seen = async (...flags) =>
    (await startUnrestricted(t, flags, { scratch })).text(
      'exists("profiled"), Sys.getenv("SET", "no"), basename(dirname(tempdir())), message()',
    )
  t.is(await seen(), 'handledTRUE yes home')
  t.is(await seen('--no-init-file', '--max-ppsize', '100000'), 'FALSE yes home')
  t.is(await seen('--no-environ'), 'handledTRUE no tmp')
  t.is(await seen('--vanilla'), 'FALSE no tmp')
})

test('a profile that quits is a failure to start, and one that hangs can be stopped', async (t) => {
  const scratch = new Scratch(t)
  scratch.write('work/.Rprofile', 'message("leaving"); quit("no", 7)\n')
  const { code, stdout, stderr } = await failToStart(scratch, '--json')
  t.deepEqual([code, stdout], [1, ''])
  t.regex(stderr, /leaving\n.*R failed to start: R exited with status 7/s)

  scratch.write('work/.Rprofile', 'repeat Sys.sleep(1)\n')
  const hanging = failToStart(scratch)
  const session = await waitFor(async () => (await scratch.arf(['ipc', 'session'])).stdout)
  t.like(JSON.parse(session), { r: null, r_unavailable_reason: 'R is still starting' })
  await scratch.arf(['ipc', 'shutdown', '--force'])
  t.is((await hanging).code, 0)
  t.deepEqual(readdirSync(scratch.path('tmp')), [])
})

test("a dead owner's socket and PID file are replaced, and a live one's are not", async (t) => {
  const scratch = new Scratch(t)
  const flags = ['--ipc-bind', 's', '--ipc-pid-file', 'pid']
  const first = await startHeadless(t, flags, { scratch })
  t.regex((await failToStart(scratch, '--ipc-bind', 's')).stderr, /already in use/)
  t.regex(
    (await failToStart(scratch, '--ipc-pid-file', 'pid')).stderr,
    new RegExp(`running process ${first.child.pid}`),
  )
  t.deepEqual(readdirSync(scratch.path('sessions')), [`${first.child.pid}.json`])
  t.is(await first.value('1'), '[1] 1')

  first.child.kill('SIGKILL')
  await first.child.done
  const second = await startHeadless(t, flags, { scratch })
  t.is(readFileSync(scratch.path('work/pid'), 'utf8'), String(second.child.pid))
})

test('a PID file older than the process that it names is stale', async (t) => {
  const scratch = new Scratch(t)
  utimesSync(scratch.write('work/pid', String(process.pid)), 1e9, 1e9)
  const r = await startHeadless(t, ['--ipc-pid-file', 'pid'], { scratch })
  t.is(readFileSync(scratch.path('work/pid'), 'utf8'), String(r.child.pid))
})

test('a path that cannot be used is a clear error, and no file is harmed', async (t) => {
  const scratch = new Scratch(t)
  const precious = scratch.write('work/precious', 'data')
  for (const [args, message] of [
    [['--ipc-bind', 'x'.repeat(200)], /too long for a socket/],
    [['--ipc-bind', 'precious'], /not a socket/],
    [['--ipc-bind', 'missing/s'], /missing\/s: No such file/],
    [['--ipc-pid-file', 'precious'], /not a PID file/],
    [['--config', 'missing.toml'], /missing.toml does not exist/],
  ]) {
    const { code, stderr } = await failToStart(scratch, ...args)
    t.is(code, 1)
    t.regex(stderr, message)
  }
  t.is(readFileSync(precious, 'utf8'), 'data')
  t.deepEqual([...readdirSync(scratch.path('tmp')), ...readdirSync(scratch.path('run/arf'))], [])
})

test('the log file takes all of stderr, privately, and is never a link', async (t) => {
  const scratch = new Scratch(t)
  const log = scratch.write('work/log', 'earlier\n', 0o666)
  const r = await startHeadless(t, ['--log-file', 'log'], { scratch })
  await r.result('user_input', { code: 'message("from R"); system("echo from a child >&2"); cat("out")' })
  await r.result('shutdown')
  const { stdout, stderr } = await r.child.done
  t.deepEqual([r.info.log_file, stderr, stdout.endsWith('\nout'), statSync(log).mode & 0o777], [log, '', true, 0o600])
  t.is(readFileSync(log, 'utf8'), 'earlier\nfrom R\nfrom a child\n')

  symlinkSync(log, scratch.path('work/link'))
  const { info } = await startHeadless(t, ['--log-file', 'link'], { scratch })
  t.is(info.log_file, null)
  t.regex(info.warnings[0], /link cannot be opened/)
})

test('--quiet prints nothing', async (t) => {
  const result = await new Scratch(t).shell(
    `arf headless --quiet ${rHomeArgs.join(' ')} & until arf ipc send 'x <- 1' >/dev/null 2>&1; do :; done; kill $!; wait $!`,
  )
  t.like(result, { code: 0, stdout: '', stderr: '' })
})

test('the session outlives the reader of its stdout', async (t) => {
  const r = await startUnrestricted(t)
  r.child.stdout.destroy()
  r.child.stderr.destroy()
  for (const code of ['cat(strrep("x", 2e7))', 'message("y")', '1'])
    t.deepEqual(await r.result('user_input', { code }), { accepted: true })
})

test('a stalled reader of stdout holds R back, but not an interrupt or a stop', async (t) => {
  const r = await startUnrestricted(t)
  r.child.stdout.pause()
  const { reply } = await r.begin('repeat cat(strrep("x", 1e6))', { visible: true })
  await r.result('interrupt')
  t.like((await reply).error, { code: -32011 })
  r.child.kill('SIGTERM')
  t.is(await waitFor(() => r.child.exitCode !== null && `${r.child.exitCode}`), '0')
})

test('a failure to start is in the log file too', async (t) => {
  const scratch = new Scratch(t)
  const { code } = await scratch.arf(['headless', ...rHomeArgs, '--log-file', 'log', '--ipc-bind', 'no/such/socket'])
  t.is(code, 1)
  t.regex(readFileSync(scratch.path('work/log'), 'utf8'), /^arf: cannot listen on/m)
})

test("R's variables and paper size are those of plain R", async (t) => {
  const r = await startUnrestricted(t)
  const shown = 'getOption("papersize"), grep("^(R_|ARF_WORKER|.*INPUTS)", names(Sys.getenv()), value = TRUE)'
  const plain = await r.scratch.run(`${r.info.r_home}/bin/Rscript`, ['-e', `cat(${shown})`])
  t.is(await r.text(shown), plain.stdout)
})

test('restart gives a fresh R behind the same socket, and no request lands in it unawares', async (t) => {
  const r = await startUnrestricted(t)
  await r.evaluate('x <- 1; setwd("..")')
  const old = [await r.rPid(), Number(await r.text('parallel::mcparallel(Sys.sleep(300))$pid'))]
  const running = await r.begin('repeat {}')
  const queued = await r.enqueue('evaluate', { code: 'x' })

  const { json } = await r.scratch.arf(['ipc', 'restart'])
  t.like((await running.reply).error, { code: -32011 })
  t.like((await queued.reply).error, { code: -32010, data: { started: false } })
  t.false(old.some(isAlive))
  t.is(await r.text('exists("x"), getwd()'), `FALSE ${r.scratch.cwd}`)
  t.true(json.accepted && json.started_at > r.info.started_at)
  t.like(await r.result('session'), { started_at: json.started_at, pid: r.child.pid })
  t.like((await r.scratch.arf(['ipc', 'list'])).json.sessions, [{ started_at: json.started_at }])

  const pid = await r.rPid()
  await r.enqueue('restart')
  r.child.kill('SIGTERM')
  t.is((await r.child.done).code, 0)
  await waitUntilGone(pid)
  t.deepEqual(readdirSync(r.scratch.path('tmp')), [])
})

test('restart gets past a profile that hangs', async (t) => {
  const scratch = new Scratch(t)
  scratch.write('work/.Rprofile', 'if (dir.create("once", FALSE)) repeat Sys.sleep(1)\n')
  const starting = startHeadless(t, [], { scratch })
  await waitFor(() => scratch.has('work/once'))
  t.like(await scratch.arf(['ipc', 'restart']), { code: 0 })
  t.is(await (await starting).value('1'), '[1] 1')
})
