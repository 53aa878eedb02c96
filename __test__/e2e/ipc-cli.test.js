import { basename, join } from 'node:path'
import { createServer } from 'node:net'

import { rHomeArgs, startHeadless, startUnrestricted } from '../helpers/headless.js'
import { root, Scratch, isWindows } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'

test('a script can start a session in the background and use it', async (t) => {
  const { stdout, stderr, code } = await new Scratch(t).shell(`
    arf headless ${rHomeArgs.join(' ')} --ipc-eval-allow-function length --ipc-eval-allow-function '$' >shown &
    until arf ipc session >/dev/null 2>&1; do :; done
    arf ipc eval 'length("abc")' | jq -r .value
    arf ipc eval --pid $! --timeout 10000 'cars$speed' | jq -r '.value[:10]'
    echo 'cat("hello\\n")' | arf ipc eval --visible | jq .stdout
    arf ipc send 'print(1)'
    arf ipc list | jq -r '.sessions[].session_type'
    arf ipc shutdown
    wait $!
    cat shown`)
  t.is(stdout, '[1] 1\n [1]  4  4\n"hello\\n"\n{"accepted":true}\nheadless\n{"accepted":true}\nhello\n[1] 1\n')
  t.regex(stderr, /^IPC server listening on: .*\.sock\nHeadless mode ready\n$/)
  t.is(code, 0)
})

test('an R error exits with 0, unless --fail-on-error', async (t) => {
  const { scratch } = await startUnrestricted(t)
  const result = { stdout: '', stderr: '', value: null, error: 'no' }
  t.like(await scratch.arf(['ipc', 'eval', 'stop("no")']), { code: 0, json: result })
  t.like(await scratch.arf(['ipc', 'eval', '--fail-on-error', 'stop("no")']), { code: 1, json: result })
  t.like(await scratch.arf(['ipc', 'eval', '--fail-on-error', '--', '-1']), { code: 0, json: { value: '[1] -1' } })
  t.like(await scratch.arf(['ipc', 'send', 'stop("no")']), { code: 0, json: { accepted: false } })
})

test('a refusal names the construct, and its hint the way round it', async (t) => {
  const { scratch } = await startHeadless(t)
  const call = await scratch.arf(['ipc', 'eval', 'mean(x$y)'])
  t.like(call, { code: 4, stdout: '', error: { code: 'R_EVAL_NOT_ALLOWED', data: { functions: ['mean', '$'] } } })
  t.regex(call.error.hint, /--ipc-eval-allow-function mean --ipc-eval-allow-function '\$'.*--visible/)

  const { error } = await scratch.arf(['ipc', 'eval', 'x <- 1'])
  t.regex(error.message, /assignment with `<-`/)
  t.regex(error.hint, /--ipc-eval-unrestricted.*--visible/)
  for (const code of ['mean(', 'x$'])
    t.like(await scratch.arf(['ipc', 'eval', code]), { code: 4, error: { code: 'INCOMPLETE_INPUT' } })
})

test('the policy is advertised, sorted', async (t) => {
  const r = await startHeadless(
    t,
    ['mean', '-', '+', 'mean'].flatMap((name) => ['--ipc-eval-allow-function', name]),
  )
  const policy = {
    silent: { mode: 'restricted', allowed_functions: ['+', '-', 'mean'] },
    visible: { mode: 'approval_not_required' },
  }
  t.deepEqual(r.info.ipc_policy, policy)
  t.deepEqual((await r.result('session')).ipc_policy, policy)
  t.deepEqual((await startUnrestricted(t)).info.ipc_policy.silent, { mode: 'unrestricted' })
})

test('a timeout, an interrupt and an oversized request exit with 4', async (t) => {
  const { scratch } = await startUnrestricted(t, ['--max-request-bytes', '2000'])
  const timedOut = await scratch.arf(['ipc', 'eval', '--timeout', '100', 'repeat {}'])
  t.like(timedOut, { code: 4, error: { code: 'INTERNAL_ERROR' } })
  t.deepEqual(Object.keys(timedOut.error), ['code', 'message', 'hint', 'data'])
  t.like(await scratch.arf(['ipc', 'interrupt']), { code: 0, json: { interrupted: true } })
  t.like(await scratch.arf(['ipc', 'eval'], { input: '1;'.repeat(2e6) }), {
    code: 4,
    error: { code: 'INVALID_REQUEST' },
  })
  t.like(await scratch.arf(['ipc', 'eval'], { input: Buffer.from([0xff]) }), {
    code: 2,
    error: { code: 'STDIN_READ_ERROR' },
  })
})

test('with several sessions, one has to be chosen', async (t) => {
  const scratch = new Scratch(t)
  t.like(await scratch.arf(['ipc', 'session']), { code: 3, error: { code: 'SESSION_NOT_FOUND', data: null } })
  const first = await startHeadless(t, [], { scratch })
  const second = await startHeadless(t, [], { scratch, cwd: scratch.path('home') })

  const { code, error } = await scratch.arf(['ipc', 'eval', '1'])
  t.deepEqual([code, error.code], [3, 'SESSION_AMBIGUOUS'])
  t.like(error.data.sessions, [
    { pid: first.child.pid, cwd: scratch.cwd },
    { pid: second.child.pid, cwd: join(scratch.folder, 'home') },
  ])
  t.is((await scratch.arf(['ipc', 'session', '--pid', `${second.child.pid}`])).json.pid, second.child.pid)
  t.is((await scratch.arf(['ipc', 'session', '--socket', first.socket])).json.pid, first.child.pid)
  t.like(await scratch.arf(['ipc', 'session', '--pid', '2147483647']), {
    code: 3,
    error: { code: 'SESSION_NOT_FOUND' },
  })
})

test('a missing or confused server is told apart', async (t) => {
  const scratch = new Scratch(t)
  const path = isWindows ? `//./pipe/${basename(scratch.folder)}` : scratch.path('fake.sock')
  const ask = () => scratch.arf(['ipc', 'session', '--socket', path])
  t.like(await ask(), { code: 2, error: { code: 'TRANSPORT_ERROR' } })

  let body
  const server = createServer((socket) =>
    socket.once('data', () => socket.end(`HTTP/1.1 200 OK\r\n\r\n${body}`)),
  ).listen(path)
  t.teardown(() => server.close())
  for (const [reply, code] of [
    ['', 'PROTOCOL_ERROR'],
    ['{"jsonrpc":"2.0","id":1,"res', 'PROTOCOL_ERROR'],
    ['{"jsonrpc":"2.0","id":1,"error":{"code":7,"message":"new"}}', 'PROTOCOL_ERROR'],
    ['{"jsonrpc":"2.0","id":1,"result":null}', 'EMPTY_RESPONSE'],
  ]) {
    body = reply
    t.like(await ask(), { code: 4, error: { code } })
  }
})

test('usage errors exit with 2, and help has examples', async (t) => {
  const scratch = new Scratch(t)
  for (const args of [
    ['ipc', 'nope'],
    ['ipc', 'eval', '--timeout', 'soon', '1'],
    ['headless', '--nope'],
    ['ipc', 'session', '--socket', ''],
    ['ipc', 'session', '--pid', '1', '--socket', 's'],
  ]) {
    const { code, stdout, stderr } = await scratch.arf(args)
    t.deepEqual([code, stdout], [2, ''])
    t.regex(stderr, /^arf: /)
  }
  t.is((await scratch.arf(['ipc', 'eval', '1', '+', '1'])).stderr, 'arf: Extraneous positional argument ("+").\n')
  t.regex((await scratch.arf(['ipc', '--help'])).stdout, /arf ipc eval/)
  const { stdout } = await scratch.arf(['ipc', 'eval', '--help'])
  t.regex(stdout, /Examples/)
  t.false(stdout.includes('\x1b'))
})

test('the demo runs', async (t) => {
  const { stdout, code } = await new Scratch(t).run(process.execPath, [`${root}/scripts/demo.js`])
  t.regex(stdout, /-5\.344.*arf-headless-plot-.*\.png.*object 'no_such_object' not found/s)
  t.is(code, 0)
})
