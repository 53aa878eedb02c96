import { once } from 'node:events'
import { Worker } from 'node:worker_threads'

import { cat, nextPid, node, openChild, readAll, sleep, SPAWN_SLEEPER, yes } from '../helpers/children.js'
import { freeze, isAlive, waitUntilGone, waitUntilReaped } from '../helpers/processes.js'
import { isWindows, Scratch, root } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'
import { SLOWDOWN, waitFor } from '../helpers/wait.js'

const STUBBORN_FAMILY = node(`process.on('SIGTERM', () => {}); setInterval(() => {}, 1000); ${SPAWN_SLEEPER}`)
/** Windows has no TERM, so a child that doesn't end when its stdin does is killed. */
const CLOSED = isWindows ? { status: 1, signal: null } : { status: 143, signal: 'SIGTERM' }
const runScript = (t, script, flags = []) =>
  new Scratch(t).spawn(process.execPath, [...flags, '--input-type=module', '-e', script], { cwd: root })

test('close ends the child with TERM, and can be repeated', async (t) => {
  const child = await openChild(t, sleep)
  t.like(child.cleanupReceipt(), { outcome: 'pending', childReaped: false })
  const receipt = {
    outcome: 'confirmed',
    reason: 'closed',
    childReaped: true,
    group: 'absent',
    status: CLOSED.status,
    guardStatus: 0,
  }
  t.deepEqual(await Promise.all([child.close(), child.close()]), [receipt, receipt])
  t.deepEqual([await child.close(), child.cleanupReceipt()], [receipt, receipt])
  t.throws(() => process.kill(child.guardPid, 0), { code: 'ESRCH' })
})

test('a family that ignores TERM is killed', async (t) => {
  const child = await openChild(t, STUBBORN_FAMILY)
  const grandchild = await nextPid(child)
  t.like(await child.close(), { status: isWindows ? 1 : 137, group: 'absent' })
  t.false(isAlive(grandchild))
})

test('a grandchild keeps its grace when its parent ends at once', async (t) => {
  const child = await openChild(
    t,
    `sh -c 'trap "sleep 0.2; echo tidied; exit" TERM; echo ready; while :; do sleep 0.01; done' 2>/dev/null & wait`,
    { termGrace: 20_000 },
  )
  await child.next()
  await child.close()
  t.deepEqual(await readAll(child), ['tidied'])
})

test('when the child exits by itself, its group goes too', async (t) => {
  const child = await openChild(t, node(`${SPAWN_SLEEPER}; sleeper.unref()`))
  const [grandchild] = await readAll(child)
  await child.exited
  t.like(child.cleanupReceipt(), { outcome: 'confirmed', reason: 'exited', status: 0 })
  t.false(isAlive(Number(grandchild)))
})

test('a process that leaves the group, or has none, is outside the contract', async (t) => {
  for (const [script, options, group] of [
    [`perl -MPOSIX -e '$| = 1; setsid; print "$$\\n"; sleep 300' & wait`, {}, 'absent'],
    ['sleep 300 & echo $!; wait', { processGroup: false }, 'none'],
  ]) {
    const child = await openChild(t, script, options)
    const survivor = await nextPid(child)
    t.like(await child.close(), { outcome: 'confirmed', group })
    t.is(await child.next(), null)
    t.true(isAlive(survivor))
    process.kill(survivor)
  }
})

test('a killed guard is never success', async (t) => {
  const child = await openChild(t, cat)
  process.kill(child.guardPid, 'SIGKILL')
  t.deepEqual(await child.exited, { status: null, signal: null })
  const { receipt } = await t.throwsAsync(child.close(), { code: 'cleanup_failed' })
  t.deepEqual(receipt, {
    outcome: 'unconfirmed',
    reason: 'guard_lost',
    childReaped: false,
    group: 'unconfirmed',
    status: null,
    guardStatus: isWindows ? 1 : 137,
  })
  await waitUntilGone(child.pid)
})

test('close works on a stopped child under a stopped guard', async (t) => {
  const child = await openChild(t, sleep)
  for (const pid of [child.pid, child.guardPid]) await freeze(pid)
  t.like(await child.close(), { outcome: 'confirmed' })
})

test('an expired receipt is unavailable', async (t) => {
  const child = await openChild(t, node('0'), { receiptRetention: 1 })
  await waitFor(() => child.cleanupReceipt().outcome === 'unavailable')
  t.like((await t.throwsAsync(child.close(), { code: 'cleanup_failed' })).receipt, {
    reason: 'expired',
    childReaped: false,
  })
})

test('an aborted signal and disposal each close the child', async (t) => {
  const controller = new AbortController()
  const [first, second] = [await openChild(t, sleep, { signal: controller.signal }), await openChild(t, sleep)]
  controller.abort()
  await second[Symbol.asyncDispose]()
  t.like(await Promise.all([first.exited, second.exited]), [CLOSED, CLOSED])
  await t.throwsAsync(openChild(t, cat, { signal: controller.signal }), { code: 'aborted' })
})

const OPEN_FAMILY = `const child = await (await import('arf/subprocess')).open(${JSON.stringify(STUBBORN_FAMILY)})
  const pids = [child.guardPid, child.pid, Number(await child.next())]`

test("the owner's death cleans up", async (t) => {
  const owner = runScript(t, `${OPEN_FAMILY}; console.log(JSON.stringify(pids))`)
  const pids = JSON.parse(await waitFor(() => owner.out))
  t.true(pids.every(isAlive))
  owner.kill('SIGKILL')
  await waitUntilGone(...pids)
})

test('terminating the worker thread that owns a child cleans up, and leaves no zombie', async (t) => {
  const source = `(async () => { ${OPEN_FAMILY.replace('arf/subprocess', import.meta.resolve('arf/subprocess'))}
    require('node:worker_threads').parentPort.postMessage(pids) })()`
  const thread = new Worker(source, { eval: true })
  const [pids] = await once(thread, 'message')
  await thread.terminate()
  await waitUntilGone(...pids)
  await waitUntilReaped(pids[0])
  t.like(await (await openChild(t, cat)).close(), { outcome: 'confirmed' })
})

test('a child that is closed or has ended does not keep Node alive', async (t) => {
  const script = `const { open } = await import('arf/subprocess')
    await (await open(${JSON.stringify(yes)})).close()
    await open(${JSON.stringify(node('console.log("1\\n".repeat(5000))'))})`
  t.like(await runScript(t, script).done, { code: 0, stderr: '' })
})

test('2,000 cycles leak no descriptor, thread, zombie or memory', async (t) => {
  const script = `import { execFileSync } from 'node:child_process'
    import { readdirSync } from 'node:fs'
    import { open } from 'arf/subprocess'
    async function measureAfter(cycles) {
      for (let count = 0; count < cycles; count++) {
        const child = await open(['cat'])
        await child.write('x\\n')
        await child.next()
        await child.close()
      }
      for (let round = 0; round < 3; round++) await new Promise((resolve) => setImmediate(resolve, gc()))
      const parents = execFileSync('ps', ['-A', '-o', 'ppid='], { encoding: 'utf8' }).split(/\\s+/)
      const { heapUsed, external, rss } = process.memoryUsage()
      const threads = process.platform === 'linux' ? readdirSync('/proc/self/task').length : 0
      const counts = { descriptors: readdirSync('/dev/fd').length, threads, children: parents.filter((pid) => pid === String(process.pid)).length }
      return { counts, held: heapUsed + external, rss }
    }
    console.log(JSON.stringify([await measureAfter(300), await measureAfter(2000)]))`
  t.timeout(180_000 * SLOWDOWN)
  const [before, after] = JSON.parse((await runScript(t, script, ['--expose-gc']).done).stdout)
  t.deepEqual(after.counts, before.counts)
  t.is(after.counts.children, 1, 'only ps itself')
  t.true(after.held - before.held < 1e6 && after.rss - before.rss < 40e6, JSON.stringify([before, after]))
})
