// The work that is done for the next step while R is idle.
import { existsSync, readFileSync, writeFileSync } from 'node:fs'

import { roomToPrefault } from '../../dist/workspace/checkpoints/memory.js'
import { forceImages, stepAndRest, text } from '../helpers/checkpoints.js'
import { waitUntilGone } from '../helpers/processes.js'
import { startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const MiB = 2 ** 20

function bytesOf(pid, field) {
  return 1024 * new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8'))[1]
}

/** The fifth argument of `pselect` is its timeout. */
function waitUntilAsleep(pid) {
  return waitFor(() => /^\d+( 0x\w+){2}( 0x0){3} /.test(readFileSync(`/proc/${pid}/syscall`, 'utf8')))
}

test('a step uses the checkpoint that was made while R was idle', async (t) => {
  const { r } = await startOwn(t, { recover: true })
  const checkpoint = await stepAndRest(r, 'x <- 1')
  await r.eval('x <- 2')
  process.kill(checkpoint, 'SIGKILL')
  await waitUntilGone(checkpoint)
  await t.throwsAsync(r.undo(), { code: 'NO_CHECKPOINT', message: /has been killed/ })

  await stepAndRest(r, 'x <- 3')
  await r.eval('x <- 4')
  await r.undo()
  t.is(await text(r, 'x'), '3')
})

test('an undo keeps what a promise did after that checkpoint', async (t) => {
  const { r } = await startOwn(t, { recover: true })
  await stepAndRest(r, 'x <- 1; delayedAssign("lazy", x <- 2)')
  await r.get('lazy')
  await r.eval('x <- 0')
  await r.undo()
  t.is(await text(r, 'x'), '2')
})

for (const sandbox of [false, true]) {
  test(`an idle R copies the pages that steps write, and then sleeps${sandbox ? ', in the sandbox' : ''}`, async (t) => {
    const { r } = await startOwn(t, { recover: true, sandbox })
    await r.eval('read <- rep(1, 2^24); written <- rep(0, 2^22 + 1); count <- 0')
    // A busy machine may leave R no time to see what one step wrote, so the step is repeated until R has.
    await waitFor(async () => {
      const checkpoint = await stepAndRest(r, 'written[seq(1, length(written), 256)] <- count <- count + read[1]')
      const isCopied = () => bytesOf(checkpoint, 'Private_Dirty') > 32 * MiB
      const giveUpAt = Date.now() + 300
      await waitFor(() => isCopied() || Date.now() > giveUpAt)
      return isCopied()
    })
    await waitUntilAsleep(r.pid)
    t.true(bytesOf(r.pid, 'Shared_Dirty') >= 124 * MiB, 'the vector that is only read is still shared')

    const count = await r.get('count', { unbox: true })
    await r.eval('written[] <- -1; read[] <- -1')
    await r.undo()
    t.is(await text(r, 'sum(written) / 16385, sum(read) == 2^24'), `${count} TRUE`)
    await r.undo({ steps: 2 })
    t.is(await text(r, 'sum(written) / 16385'), `${count - 1}`)
  })
}

test('nothing is copied for an R that is at its memory cap', async (t) => {
  const { r } = await startOwn(t, { recover: true })
  const checkpoint = await stepAndRest(r, 'x <- 1')
  t.true((await roomToPrefault(r.pid, [checkpoint])) > 0)
  t.is(await roomToPrefault(r.pid, [checkpoint], bytesOf(r.pid, 'Anonymous') / 2), 0)
})

test('an image is written after the reply, and requests that arrive meanwhile wait their turn', async (t) => {
  const { r, scratch } = await startOwn(t, { recover: true })
  await forceImages(r, scratch)
  const [begun, go] = [scratch.path('begun'), scratch.path('go')]
  // R calls `serialize()` to write an image, so this holds the next one up.
  await r.eval(`x <- 1
    invisible(trace("serialize", print = FALSE, where = baseenv(), quote({
      cat("image\\n", file = "${begun}", append = TRUE)
      while (!file.exists("${go}")) Sys.sleep(0.01)
    })))`)
  await waitFor(() => existsSync(begun))
  const replies = [r.eval('x <- x + 1'), r.eval('x <- x * 10'), r.get('x', { unbox: true })]
  writeFileSync(go, '')
  t.is((await Promise.all(replies))[2], 20)
  t.deepEqual((await r.undo({ steps: 2 })).undone, ['x <- x * 10', 'x <- x + 1'])
  t.is(await text(r, 'x'), '1')
})
