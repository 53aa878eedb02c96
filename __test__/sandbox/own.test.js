// What confined processes make among themselves is theirs to use, and nothing outside becomes reachable.
import { once } from 'node:events'
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { connect, createServer } from 'node:net'
import { basename } from 'node:path'

import { onEachSystem, python, serve, startConfined } from '../helpers/sandbox.js'
import { Scratch } from '../helpers/scratch.js'
import { Terminal } from '../helpers/terminal.js'
import { test } from '../helpers/test.js'

/** R code that runs Python code, in which `failure(f, ...)` gives the name of the error that a call ends with. */
const script = (code) =>
  python(`import errno, struct, sys, threading
def failure(call, *arguments):
  try: call(*arguments)
  except OSError as error: return errno.errorcode[error.errno]
def unix(kind=socket.SOCK_STREAM): return socket.socket(socket.AF_UNIX, kind)
def listener(name, kind=socket.SOCK_STREAM, backlog=8):
  server = unix(kind); server.bind(name); server.listen(backlog); return server
${code}`)

async function listenOutside(t, name) {
  const server = createServer(() => t.fail(`R reached ${name}`))
  await once(server.listen(name), 'listening')
  t.teardown(() => server.close())
}

const TALK = `
for kind in socket.SOCK_STREAM, socket.SOCK_SEQPACKET:
  for name in b"\\0own", "own.sock", os.environ["TMPDIR"] + "/s":
    server = listener(name, kind)
    assert server.getsockname() == name and failure(unix(kind).bind, name) == "EADDRINUSE"
    if os.fork() == 0:
      client = unix(kind); client.connect(name)
      reader, writer = os.pipe(); os.write(writer, b"passed")
      socket.send_fds(client, [b"%d" % (client.getpeername() == name)], [reader]); os._exit(0)
    peer = server.accept()[0]
    said, [reader], *_ = socket.recv_fds(peer, 1, 1)
    user = struct.unpack("3i", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[1]
    assert (said, os.read(reader, 9), user, peer.recv(1)) == (b"1", b"passed", os.getuid(), b"")
    os.wait(); server.close()
    assert failure(unix(kind).connect, name) == "ECONNREFUSED"
    if name[0]: os.unlink(name)
print("talked")`

if (process.platform === 'linux') {
  onEachSystem('Unix sockets work among confined processes, and reach no other', async (t, scratch, start) => {
    await listenOutside(t, scratch.path('work/theirs.sock'))
    // Some versions of Node pad an abstract name to its full length.
    await listenOutside(t, `\0${scratch.folder}`.padEnd(108, '\0'))
    const { say } = await start()
    t.is(await say(script(TALK)), 'talked')

    const reached = await say(
      script(`os.symlink("theirs.sock", "soft"); os.link("theirs.sock", "hard")
mine = listener("mine"); os.rename("mine", "moved"); os.link("theirs.sock", "mine")
print(*(failure(unix().connect, name) for name in ["moved", "theirs.sock", "soft", "hard", "mine", "none"]))
print(failure(unix().bind, ".hidden"), failure(unix().bind, "../outside"), failure(unix, socket.SOCK_DGRAM))`),
    )
    t.regex(reached, /^None EACCES EACCES EACCES EACCES ENOENT\nEACCES EACCES EACCES$/m)
    t.regex(reached, /refused to use the Unix socket theirs.sock, which R did not make/)
    // The sandbox has abstract names of its own.
    t.is(
      await say(
        script(
          `name = "\\0${scratch.folder}".ljust(108, "\\0")\nmine = listener(name); unix().connect(name); print("own")`,
        ),
      ),
      'own',
    )
  })

  test('sockets that are closed free their names, however many there have been', async (t) => {
    const { say } = await startConfined(t, [], new Scratch(t))
    const code = `for _ in range(300):
  unix().bind("\\0lock"); failure(unix().connect, "none"); listener("").close()
print("freed")`
    t.is(await say(script(code)), 'freed')
  })

  test('a connection that waits for a full backlog holds up no other call', async (t) => {
    const { say } = await startConfined(t, [], new Scratch(t))
    const code = `server = listener("full", backlog=0); first, second, third = unix(), unix(), unix()
first.connect("full"); third.setblocking(False); print(failure(third.connect, "full"))
waiting = threading.Thread(target=second.connect, args=["full"]); waiting.start()
while "%#x" % second.fileno() not in open(f"/proc/self/task/{waiting.native_id}/syscall").read().split()[1:2]: pass
open("written", "w").close(); print(waiting.is_alive())
server.accept(); waiting.join(); second.send(b"x"); print(server.accept()[0].recv(1))`
    t.is(await say(script(code)), "EAGAIN\nTrue\nb'x'")
  })

  test("a sandbox's socket is out of reach of other programs and sessions in the project", async (t) => {
    const scratch = new Scratch(t)
    const [one, other] = [await startConfined(t, [], scratch), await startConfined(t, [], scratch)]
    const code = 'server = listener("s")\nif os.fork() == 0: os.closerange(0, 3); server.accept()'
    await one.say(script(code))
    t.is(await other.say(script('print(failure(unix().connect, "s"))')), 'ECONNREFUSED')
    await t.throwsAsync(once(connect(scratch.path('work/s')), 'connect'), { code: 'ECONNREFUSED' })
    t.is(await one.say(script('print(failure(unix().connect, "s"))')), 'None')
  })

  test('with * Unix sockets work as well as the network', async (t) => {
    const { port } = await serve(t)
    const { say } = await startConfined(t, ['--allow-net', '*'], new Scratch(t))
    t.is(await say(script(TALK)), 'talked')
    const code = `socket.create_connection(("127.0.0.1", ${port})); server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname()); socket.socket(type=socket.SOCK_DGRAM).connect(("127.0.0.1", ${port}))
print(server.accept()[1][0])`
    t.is(await say(script(code)), '127.0.0.1')
  })

  onEachSystem('confined processes can make terminals, and open no other', async (t, scratch, start) => {
    const { say } = await start()
    const code = `import pty
pid, master = pty.fork()
if pid == 0: os.execlp("sh", "sh", "-c", "echo one > /dev/tty; echo two > $(tty); echo three > /dev/stdout; read x")
seen = b""
while b"three" not in seen: seen += os.read(master, 99)
os.write(master, b"\\n"); os.wait(); print(*seen.decode().split())`
    t.is(await say(script(code)), 'one two three')

    // This terminal is likely to get the number of the one that has just been closed.
    await new Terminal(t, scratch, ['sh', '-c', 'tty > name; echo ready; cat']).sees(/ready/)
    const theirs = readFileSync(scratch.path('work/name'), 'utf8').trim()
    const opened = `mine = os.openpty(); print(*(failure(os.open, "${theirs}", mode) for mode in range(3)))`
    t.regex(await say(script(opened)), /^EACCES EACCES EACCES$/m)
  })

  onEachSystem("shared memory works, and is the sandbox's own", async (t, scratch, start) => {
    const name = basename(scratch.folder)
    writeFileSync(`/dev/shm/${name}`, 'theirs')
    t.teardown(() => rmSync(`/dev/shm/${name}`))
    const { say } = await start()
    const code = `import multiprocessing, _posixshmem as shm
with multiprocessing.Pool(1) as pool, multiprocessing.Manager() as manager: print(pool.map(abs, [-1]), manager.list([2]))
print(os.listdir("/dev/shm"), failure(shm.shm_open, "/${name}", os.O_RDWR))
for name in "/${name}", "/${name}-left": os.write(shm.shm_open(name, os.O_RDWR | os.O_CREAT | os.O_EXCL), b"mine")
print(failure(shm.shm_open, name, os.O_CREAT | os.O_EXCL), os.read(shm.shm_open("/${name}", os.O_RDONLY), 9))
shm.shm_unlink("/${name}"); print(failure(shm.shm_open, "/${name}", os.O_RDWR))`
    t.is(await say(script(code)), "[1] [2]\n[] ENOENT\nEEXIST b'mine'\nENOENT")
    t.regex(await say(`readLines("/dev/shm/${name}")`), /refused to read/)
    t.regex(await say(`file.remove("/dev/shm/${name}")`), /refused to write/)
    t.is(readFileSync(`/dev/shm/${name}`, 'utf8'), 'theirs')
    // What is left goes with the temp folder, however the session ends.
    t.false(existsSync(`/dev/shm/${name}-left`))
    t.true(readdirSync(await say('cat(Sys.getenv("TMPDIR"))')).includes(`arf-shm-${name}-left`))
  })
}
