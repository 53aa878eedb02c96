import { text } from '../helpers/checkpoints.js'
import { startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

const DAEMONS = "mirai's daemons, which `daemons()` starts again"
const withoutProcesses = (lost) => lost.filter((entry) => !entry.startsWith('the child process'))

for (const sandbox of [false, true]) {
  const where = sandbox ? 'in the sandbox' : 'with no sandbox'

  test(`mirai keeps its results, and starts its daemons again, in each kind of copy (${where})`, async (t) => {
    const { r } = await startOwn(t, { sandbox, recover: true })
    const startsAgain = async (session) => t.is(await text(session, 'done$data, { daemons(1); mirai(5)[] }'), '2 5')
    await r.eval('library(mirai); daemons(1); done <- call_mirai(mirai(1 + 1))')
    const checkpoint = await r.checkpoint()
    t.is(checkpoint.kind, 'fork')

    const fork = await r.fork()
    t.teardown(() => fork.close())
    await startsAgain(fork)
    await fork.close()
    t.is(await text(r, 'mirai(4)[], info()[["connections"]]'), '4 1')

    await r.eval('done <- NULL')
    t.deepEqual(withoutProcesses((await r.undo()).lost), [DAEMONS])
    await startsAgain(r)

    t.deepEqual(withoutProcesses((await r.rollback(checkpoint)).lost), [DAEMONS])
    await startsAgain(r)

    const crash = await t.throwsAsync(r.eval('tools::pskill(Sys.getpid(), tools::SIGKILL)'))
    t.like(crash, { code: 'R_EXITED', rolledBack: true })
    t.regex(crash.message, /mirai's daemons/)
    await startsAgain(r)
  })
}

test('processx runs a program on a terminal in the sandbox', async (t) => {
  const { r } = await startOwn(t, { sandbox: true })
  t.regex(await text(r, 'processx::run("tty", pty = TRUE)$stdout'), /^\/dev\/pts\/\d+/)
})
