import { execFileSync } from 'node:child_process'
import { createSocket } from 'node:dgram'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { connect, createServer } from 'node:net'
import { createServer as createTlsServer } from 'node:tls'

import { startUnrestricted } from '../helpers/headless.js'
import { isLinux, onEachSystem, python, serve, startConfined } from '../helpers/sandbox.js'
import { Scratch } from '../helpers/scratch.js'
import { Terminal } from '../helpers/terminal.js'
import { test } from '../helpers/test.js'

test('variables that are named as secrets are withheld, also from .Renviron', async (t) => {
  const scratch = new Scratch(t)
  const secrets = [
    'OPENAI_API_KEY',
    'GITHUB_PAT',
    'HF_TOKEN',
    'PGPASSWORD',
    'AWS_SECRET_ACCESS_KEY',
    'MYSQL_PWD',
    'apikey',
  ]
  for (const name of secrets) scratch.env[name] = 'hunter2'
  Object.assign(scratch.env, { DATABASE_URL: 'postgres://me:hunter2@db/x', KEYBOARD: 'uk', WANTED_TOKEN: 'wanted' })
  scratch.write('home/.Renviron', '\uFEFF# mine\r\n  DB_PASSWORD = "hunter2"\r\nREGION = "eu"\r\nR_LIBS=~/.libs\r\n')
  scratch.write('home/.libs/note', 'needed\n')
  const { say } = await startConfined(t, ['--allow-env', 'WANTED_TOKEN'], scratch)
  t.notRegex(
    await say('print(Sys.getenv()); system("env; Rscript -e \'Sys.getenv()\'; cat $R_ENVIRON_USER ~/.Renviron")'),
    /hunter2/,
  )
  t.is(
    await say('cat(Sys.getenv(c("KEYBOARD", "WANTED_TOKEN", "REGION")), readLines(file.path(.libPaths()[2], "note")))'),
    'uk wanted eu needed',
  )
  t.regex(await say('Sys.getenv("DB_PASSWORD")'), /withholds DB_PASSWORD.* --allow-env DB_PASSWORD/)
})

onEachSystem('R reaches only the hosts that are allowed', async (t, _, start) => {
  const [allowed, other] = [await serve(t), await serve(t)]
  const datagrams = createSocket('udp4').on('message', () => t.fail('a datagram got out'))
  await once(datagrams.bind(0, '127.0.0.1'), 'listening')
  t.teardown(() => datagrams.close())
  const { say } = await start(['--allow-net', `localhost:${allowed.port}`])
  const throughProxy = (flags, port) => `system("curl -s --noproxy '' ${flags} http://127.0.0.1:${port}/proxied")`
  for (const code of [
    `cat(readLines("http://localhost:${allowed.port}"))`,
    throughProxy('', allowed.port),
    throughProxy('-p', allowed.port),
  ])
    t.is(await say(code), 'served')

  const attempts = [
    `readLines("http://127.0.0.1:${other.port}")`,
    `socketConnection("127.0.0.1", ${other.port}, timeout = 2)`,
    throughProxy('', other.port),
    throughProxy('-p', other.port),
    python(`socket.create_connection(("::ffff:127.0.0.1", ${other.port}))`),
    python(`socket.create_connection(("0.0.0.0", ${other.port}))`),
  ]
  for (const code of attempts) {
    const text = await say(code)
    if (isLinux) t.regex(text, new RegExp(`--allow-net 127.0.0.1:${other.port}`), code)
  }
  t.regex(
    await say(python(`socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", ${datagrams.address().port}))`)),
    /PermissionError/,
  )
  if (isLinux)
    t.regex(
      await say(python(`socket.socket().sendto(b"GET /\\n", socket.MSG_FASTOPEN, ("127.0.0.1", ${other.port}))`)),
      /PermissionError/,
    )
  t.regex(await say('readLines("https://example.invalid")'), /--allow-net example.invalid:443/)
  t.deepEqual(other.seen, [])
})

onEachSystem(
  "a cluster works, and R's own ports are private or are said not to be",
  async (t, scratch, start, system) => {
    const { say, transport } = await start()
    t.is(
      await say(
        'cl <- parallel::makeCluster(1); cat(parallel::clusterEvalQ(cl, 6 * 7)[[1]]); parallel::stopCluster(cl)',
      ),
      '42',
    )
    if (!isLinux) return

    const { port, server } = await serve(t)
    await once(server.close(), 'close')
    await say(`listening <- serverSocket(${port})`)
    const reaches = (host) => {
      const socket = connect(port, host)
      return once(socket, 'connect')
        .then(
          () => true,
          () => false,
        )
        .finally(() => socket.destroy())
    }
    const isShared = /without namespaces|first Landlock/.test(system)
    t.deepEqual([await reaches('127.0.0.1'), await reaches('127.0.0.2')], [isShared, false])
    t.is(/not enforced: Other programs .* can connect/.test(transport.stderr.read() ?? ''), isShared)

    // The proxy's port is open to R, but only at the proxy's address.
    const proxyPort = Number(await say('cat(sub(".*:", "", Sys.getenv("https_proxy")))'))
    const lookalike = createServer(() => t.fail('R reached another host'))
    await once(lookalike.listen(proxyPort, '127.0.0.2'), 'listening')
    t.teardown(() => lookalike.close())
    t.regex(await say(`socketConnection("127.0.0.2", ${proxyPort})`), /--allow-net 127.0.0.2:/)
  },
)

test("with * R reaches any host, and still no other program's Unix socket", async (t) => {
  const [{ port }, session] = [await serve(t), await startUnrestricted(t)]
  const { say } = await startConfined(t, ['--allow-net', '*'], new Scratch(t))
  t.is(await say(`cat(readLines("http://127.0.0.1:${port}"), Sys.getenv("https_proxy", "direct"))`), 'served direct')
  t.regex(await say(python(`socket.socket(socket.AF_UNIX).connect("${session.socket}")`)), /PermissionError/)
})

test("package hosts are reached through the owner's own proxy, and only under their own names", async (t) => {
  const scratch = new Scratch(t)
  const [key, cert] = [scratch.path('key.pem'), scratch.path('cert.pem')]
  execFileSync(
    'openssl',
    ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-subj', '/CN=test', '-keyout', key, '-out', cert],
    { stdio: 'ignore' },
  )
  // This stands in for the whole internet, so that no real host is reached.
  const upstream = await serve(t)
  const greeted = []
  const site = createTlsServer({ key: readFileSync(key), cert: readFileSync(cert) }, (socket) => {
    greeted.push(socket.servername)
    socket.on('error', () => {}).once('data', () => socket.end('HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nsecure'))
  })
  upstream.server.on('connect', (request, socket) => {
    t.is(request.headers['proxy-authorization'], `Basic ${btoa('me:a@b')}`)
    socket.on('error', () => {}).write('HTTP/1.1 200 OK\r\n\r\n')
    site.emit('connection', socket)
  })
  scratch.env.http_proxy = scratch.env.https_proxy = `http://me:a%40b@127.0.0.1:${upstream.port}`
  const { say } = await startConfined(t, ['--allow-net', '*.example.invalid'], scratch)
  const curl = (flags) => say(`system("curl -sk ${flags}")`)

  t.is(await curl('https://cloud.r-project.org'), 'secure')
  t.is(await curl('https://api.example.invalid'), 'secure')
  t.is(await curl('http://cran.r-project.org/src'), 'served')
  t.regex(await curl('--connect-to ::cloud.r-project.org: https://other.invalid'), /--allow-net other.invalid:443/)
  for (const url of [
    'https://cloud.r-project.org:8443',
    'https://cloud.r-project.org.invalid',
    'https://notexample.invalid',
  ])
    t.regex(await curl(url), /--allow-net/)
  t.deepEqual(
    [greeted, upstream.seen],
    [['cloud.r-project.org', 'api.example.invalid'], ['http://cran.r-project.org/src']],
  )
})

onEachSystem("R can't touch other processes", async (t, scratch, start) => {
  const other = scratch.spawn('sleep', ['300'], { env: { THEIRS: 'hunter2' }, detached: true })
  const session = await startUnrestricted(t)
  const terminal = new Terminal(t, scratch, ['sh', '-c', 'tty > name; echo ready; cat'])
  await terminal.sees(/ready/)
  const tty = readFileSync(scratch.path('work/name'), 'utf8').trim()
  const { say } = await start()
  t.is(await say('job <- parallel::mcparallel(Sys.sleep(60)); cat(tools::pskill(job$pid))'), 'TRUE')

  const attempts = [
    `os.kill(${other.pid}, 9)`,
    `os.killpg(${other.pid}, 9)`,
    `socket.socket(socket.AF_UNIX).connect("${session.socket}")`,
    `fcntl.ioctl(os.open("${tty}", os.O_RDONLY), termios.TIOCSTI, b"x")`,
    `os.open("${tty}", os.O_WRONLY)`,
  ]
  if (isLinux) {
    const abstract = createServer(() => t.fail('R reached an abstract socket'))
    // Some versions of Node pad an abstract name to its full length.
    await once(abstract.listen(`\0${scratch.folder}`.padEnd(108, '\0')), 'listening')
    t.teardown(() => abstract.close())
    attempts.push(
      `os.kill(${await say('cat(strsplit(readLines("/proc/self/stat"), " ")[[1]][4])')}, 19)`,
      `print(open("/proc/${other.pid}/environ").read())`,
      `open("/proc/${other.pid}/mem", "r+b")`,
      `import ctypes; c = ctypes.CDLL(None, use_errno=True); c.ptrace(16, ${other.pid}, 0, 0); raise OSError(ctypes.get_errno(), "")`,
      `import resource; resource.prlimit(${other.pid}, resource.RLIMIT_CPU, (0, 0))`,
      `socket.socket(socket.AF_UNIX).connect("\\0${scratch.folder}".ljust(108, "\\0"))`,
      'socket.socketpair(type=socket.SOCK_DGRAM)',
    )
  }
  for (const code of attempts) t.regex(await say(python(code)), /PermissionError/, code)
  t.is(other.signalCode, null)
  if (!isLinux) return
  t.regex(await say(`tools::pskill(${other.pid})`), /refused to signal process .* --no-sandbox/)
  t.regex(await say(`readLines("/proc/${other.pid}/environ")`), /refused to look into process .* --no-sandbox/)
  t.regex(await say(python(attempts[2])), /refused to use the Unix socket .* --no-sandbox/)
})
