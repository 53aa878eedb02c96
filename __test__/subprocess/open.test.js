import { cpSync, symlinkSync } from 'node:fs'
import { dirname } from 'node:path'

import { capture, open } from 'arf/subprocess'

import { cat, node, openChild, readAll } from '../helpers/children.js'
import { root, Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'

const environmentOf = async (options) =>
  JSON.parse((await capture([process.execPath, '-p', 'JSON.stringify(process.env)'], options)).output)

test('arguments are literal', async (t) => {
  const words = ['a b', '$HOME', '*', '"; exit 1', '', 'é語', 'a\\', '\\"']
  t.deepEqual(
    await readAll(await openChild(t, node('console.log(process.argv.slice(1).join("\\n"))', ...words))),
    words,
  )
})

test('the environment is isolated unless inherited, and a value can unset', async (t) => {
  Object.assign(process.env, { API_TOKEN: 'secret', LC_PAPER: 'C', SSL_CERT_DIR: '/certs', TZ: 'UTC' })
  const isolated = await environmentOf({ env: { ADDED: 'yes', TZ: null, HOME: undefined } })
  t.like(isolated, {
    API_TOKEN: undefined,
    TZ: undefined,
    HOME: undefined,
    LC_PAPER: 'C',
    SSL_CERT_DIR: '/certs',
    ADDED: 'yes',
    PATH: process.env.PATH,
  })
  t.like(await environmentOf({ envPolicy: 'inherit', env: { TZ: false } }), { API_TOKEN: 'secret', TZ: undefined })
})

test("the command is looked up on the child's PATH, and runs in its cwd", async (t) => {
  const scratch = new Scratch(t)
  const where = ['node', '-p', 'process.cwd()']
  const options = { cwd: scratch.cwd, env: { PATH: dirname(process.execPath) } }
  t.deepEqual(await readAll(await openChild(t, where, options)), [scratch.cwd])
  await t.throwsAsync(open(where, { env: { PATH: scratch.cwd } }), { code: 'not_found', message: /node/ })
})

test('a file that is not a program is refused', async (t) => {
  const scratch = new Scratch(t)
  await t.throwsAsync(open([scratch.write('plain', '')]), { code: 'spawn_failed', message: /Permission denied/ })
})

test("the handle tells the child's pid and status from the guard's", async (t) => {
  const [child, other] = [
    await openChild(
      t,
      node('console.log(`${process.pid} ${process.ppid}`); process.stdin.resume(); process.exitCode = 7'),
    ),
    await openChild(t, cat),
  ]
  t.is(String(await child.next()), `${child.pid} ${child.guardPid}`)
  t.not(child.generation, other.generation)
  child.endInput()
  t.deepEqual(await child.exited, { status: 7, signal: null })
  t.like(child.cleanupReceipt(), { status: 7, guardStatus: 0, reason: 'exited' })
})

test('stderr joins stdout only on request', async (t) => {
  t.deepEqual(
    await readAll(
      await openChild(
        t,
        node('for (const [to, text] of [[1, "a"], [2, "b"], [1, "c"]]) fs.writeSync(to, text + "\\n")'),
        { stderrToStdout: true },
      ),
    ),
    ['a', 'b', 'c'],
  )
  const script = `import { capture } from 'arf/subprocess'; process.stderr.write(''); console.log(String((await capture(${JSON.stringify(node('console.log("out"); process.stderr.write(Buffer.alloc(3e6))'))})).output))`
  const { stdout, stderr } = await new Scratch(t).run(process.execPath, ['--input-type=module', '-e', script], {
    cwd: root,
  })
  t.deepEqual([stdout, stderr.length], ['out\n\n', 3e6])
})

test('a child inherits no descriptor but its own three, and no ignored signal', async (t) => {
  await openChild(t, ['cat'])
  const { output } = await capture([
    'sh',
    '-c',
    'for n in 3 4 5 6 7 8 9; do (: <&$n) 2>/dev/null && echo $n; done; ls /dev/fd/ | wc -l',
  ])
  t.true(Number(output) <= 5, `${output}`)
  t.like(await capture(['sh', '-c', 'kill -PIPE $$']), { status: 141, signal: 'SIGPIPE' })
})

test('bad options are named', async (t) => {
  for (const [argv, options, message] of [
    [[], {}, /argv/],
    ['cat', {}, /argv/],
    [['cat', 'a\0'], {}, /argv/],
    [['cat'], { cwd: '/no/such/folder' }, /cwd/],
    [['cat'], { env: { 'A=': 'b' } }, /env/],
    [['cat'], { env: { A: 1 } }, /env\.A/],
    [['cat'], { envPolicy: 'all' }, /envPolicy/],
    [['cat'], { maxFrameBytes: 0 }, /maxFrameBytes/],
    [['cat'], { cleanupTimeout: 1.5 }, /cleanupTimeout/],
  ]) {
    await t.throwsAsync(open(argv, options), { code: 'invalid_argument', message })
  }
})

test('without its guard nothing is started, and arf/jsonrpc needs no native code', async (t) => {
  const scratch = new Scratch(t)
  for (const name of ['package.json', 'dist', 'npm']) {
    cpSync(`${root}/${name}`, scratch.path('work', name), {
      recursive: true,
      filter: (path) => !/arf-guard(\.exe)?$/.test(path),
    })
  }
  symlinkSync(`${root}/node_modules`, scratch.path('work/node_modules'))
  const script = `
    await import('arf/jsonrpc')
    console.log(process.report.getReport().sharedObjects.some((path) => path.endsWith('.node')))
    await (await import('arf/subprocess')).open(${JSON.stringify(node('fs.mkdirSync("started")'))}).catch((error) => console.log(error.code))`
  t.is(
    (await scratch.run(process.execPath, ['--input-type=module', '-e', script])).stdout,
    'false\nguard_unavailable\n',
  )
  t.false(scratch.has('work/started'))
})

test('the example runs', async (t) => {
  const result = await new Scratch(t).run(process.execPath, [`${root}/examples/jsonrpc-child.js`])
  t.like(result, { code: 0, stdout: '2 + 3 = 5\ncleanup: confirmed\n' })
})
