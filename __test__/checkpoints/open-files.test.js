import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { gunzipSync } from 'node:zlib'

import { text } from '../helpers/checkpoints.js'
import { isAlive, waitUntilGone } from '../helpers/processes.js'
import { startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

const LOST = { code: 'R_ERROR', message: /was lost when the workspace went back or was copied/ }

test('a file that is being read goes on from its place, in every branch', async (t) => {
  const { r } = await startOwn(t)
  await r.eval(`writeLines(as.character(1:1e5), "a"); z <- gzfile("a.gz", "w"); writeLines(as.character(1:1e5), z); close(z)
    plain <- file("a", "r"); packed <- gzfile("a.gz", "r")
    skip <- function(n) c(readLines(plain, n)[n], readLines(packed, n)[n]); invisible(skip(10)); unlink(c("a", "a.gz"))`)
  const checkpoint = await r.checkpoint()
  const fork = await r.fork()
  t.teardown(() => fork.close())
  t.is(await text(r, 'skip(50000)'), '50010 50010')
  t.is(await text(fork, 'skip(70000)'), '70010 70010')
  t.is(await text(r, 'skip(20000)'), '70010 70010')
  t.deepEqual(await r.rollback(checkpoint), { lost: [] })
  t.is(await text(r, 'skip(30000)'), '30010 30010')
})

test('a file that is being written is lost, loudly, and keeps what was written', async (t) => {
  const { r, scratch } = await startOwn(t)
  await r.eval('log <- file("log", "w"); z <- gzfile("z.gz", "w"); writeLines("before", log); writeLines("before", z)')
  const checkpoint = await r.checkpoint()
  const fork = await r.fork()
  await t.throwsAsync(fork.eval('writeLines("fork", log)'), LOST)
  await fork.close()
  await r.eval('writeLines("after", log); writeLines("after", z)')

  const expected = ['log', 'z.gz'].map((name) => `the file ${scratch.path('work', name)}, which was open for writing`)
  t.deepEqual([(await r.rollback(checkpoint)).lost, fork.lost], [expected, expected])
  for (const use of ['cat("x", file = log)', 'writeLines("x", z)', 'flush(log)']) await t.throwsAsync(r.eval(use), LOST)
  await r.eval('close(log); close(z); other <- file("other", "w"); writeLines("new", other); close(other)')
  await r.close()
  t.is(readFileSync(scratch.path('work/log'), 'utf8'), 'before\nafter\n')
  t.is(gunzipSync(readFileSync(scratch.path('work/z.gz'))).toString(), 'before\nafter\n')
})

test("a sink and a device of the user's are lost, and printing goes on", async (t) => {
  const { r, scratch } = await startOwn(t)
  await r.eval('pdf("mine.pdf"); plot(1); sink("sunk")')
  const { lost } = await r.rollback(await r.checkpoint())
  t.regex(lost.join(), /mine\.pdf.*sunk/)
  t.is(await text(r, '"printed"'), 'printed')
  for (const use of ['abline(h = 1)', 'plot(2)']) await t.throwsAsync(r.eval(use), LOST)
  t.is((await r.eval('dev.off(); plot(3)')).plots.length, 1)
  t.regex(readFileSync(scratch.path('work/mine.pdf'), 'latin1'), /%%EOF/)
})

test('a socket is never shared, and a checkpoint does not keep it open', async (t) => {
  const { r } = await startOwn(t)
  const server = createServer().listen(0, '127.0.0.1')
  t.teardown(() => server.close())
  await once(server, 'listening')
  const connected = once(server, 'connection')
  await r.eval(`s <- socketConnection("127.0.0.1", ${server.address().port}, open = "r+", blocking = TRUE)`)
  const [socket] = await connected
  const received = socket.toArray()

  const checkpoint = await r.checkpoint()
  const fork = await r.fork()
  t.teardown(() => fork.close())
  for (const use of ['writeLines("fork", s)', 'readLines(s, 1)']) await t.throwsAsync(fork.eval(use), LOST)
  await r.eval('writeLines("original", s); close(s)')
  t.is(Buffer.concat(await received).toString(), 'original\n')
  t.regex((await r.rollback(checkpoint)).lost.join('\n'), /^the connection ->127.0.0.1:\d+ \(sockconn\)$/)
})

test('a cluster and a pipe are lost, and their processes end with the R that had them', async (t) => {
  const { r } = await startOwn(t)
  await r.eval('cluster <- parallel::makeCluster(1); p <- pipe("exec cat", "w")')
  const worker = Number(await text(r, 'parallel::clusterCall(cluster, Sys.getpid)[[1]]'))
  const { lost } = await r.rollback(await r.checkpoint())
  for (const name of [
    /sockconn/,
    /exec cat \(pipe\)/,
    // The pipe's process may not have become `cat` yet. Until it becomes the shell, it has R's name.
    new RegExp(`child process (arf-r|sh|cat) \\(pid (?!${worker}\\))`),
    new RegExp(`child process R \\(pid ${worker}\\)`),
  ])
    t.regex(lost.join('\n'), name)
  await t.throwsAsync(r.eval('parallel::clusterCall(cluster, Sys.getpid)'), LOST)
  await t.throwsAsync(r.eval('writeLines("x", p)'), LOST)
  await waitUntilGone(worker)
})

for (const sandbox of [false, true]) {
  test(`a child that has finished is not lost, and one that was cut short is${sandbox ? ', in the sandbox' : ''}`, async (t) => {
    const { r } = await startOwn(t, { sandbox })
    const start = async () => Number(await text(r, 'system("sleep 300 >/dev/null & echo $!", intern = TRUE)'))
    const [finishing, running] = [await start(), await start()]
    const checkpoint = await r.checkpoint()
    process.kill(finishing)
    await waitUntilGone(finishing)
    // By the second time, both children and the R that had them are gone.
    for (let round = 0; round < 2; round++) {
      t.regex((await r.rollback(checkpoint)).lost.join(), new RegExp(`^the child process \\S+ \\(pid ${running}\\)$`))
      await waitUntilGone(running)
    }
  })
}

test('a child that a crash has ended is lost', async (t) => {
  const { r } = await startOwn(t)
  const child = Number(await text(r, 'system("sleep 300 >/dev/null & echo $!", intern = TRUE)'))
  const checkpoint = await r.checkpoint()
  await t.throwsAsync(r.eval('tools::pskill(Sys.getpid(), tools::SIGKILL)'), { code: 'R_EXITED' })
  await waitUntilGone(child)
  t.regex((await r.rollback(checkpoint)).lost.join(), new RegExp(`\\(pid ${child}\\)$`))
})

test("closing a fork ends what it started, even outside its group, and nothing of its parent's", async (t) => {
  const { r } = await startOwn(t)
  const startDaemon = async (session) =>
    Number(await text(session, `system("setsid sh -c 'echo $$; exec sleep 300 >/dev/null' &", intern = TRUE)`))
  const fork = await r.fork()
  const [parents, forks] = [await startDaemon(r), await startDaemon(fork)]
  await fork.close()
  t.deepEqual([isAlive(parents), isAlive(forks)], [true, false])
  await r.close()
  t.false(isAlive(parents))
})

test("closing a fork ends a daemon that is in the middle of an exec, when its environment can't be read", async (t) => {
  const { r, scratch } = await startOwn(t)
  scratch.write('work/again', 'exec sh again')
  for (let round = 0; round < 5; round++) {
    const fork = await r.fork()
    const daemon = await text(fork, `system("setsid sh -c 'echo $$; exec sh again >/dev/null' &", intern = TRUE)`)
    await fork.close()
    t.false(isAlive(Number(daemon)))
  }
})

test('what went into a slow pipe reaches its file, and a device or a terminal is named as lost', async (t) => {
  const { r, scratch } = await startOwn(t)
  await r.eval('png("mine.png"); terminal <- file("/dev/ptmx", "rb", raw = TRUE)')
  const checkpoint = await r.checkpoint()
  await r.eval('p <- pipe("gzip > p; sleep 1.2; mv p p.gz", "w"); writeLines("piped", p)')
  // The worker inherits the pipe.
  await r.eval('cluster <- parallel::makeCluster(1)')
  t.deepEqual((await r.rollback(checkpoint)).lost, ['the graphics device for mine.png', 'the device /dev/ptmx'])
  t.is(gunzipSync(readFileSync(scratch.path('work/p.gz'))).toString(), 'piped\n')
})
