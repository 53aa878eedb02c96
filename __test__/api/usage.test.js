import { createPool, startSession } from 'arf'

import { isAlive } from '../helpers/processes.js'
import { isLinux } from '../helpers/sandbox.js'
import { Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const MB = 1e6
/** Uses 400 ms of CPU time and writes 20 MB, however busy the machine is. */
const WORK = `import time
while time.process_time() < 0.4: pass
open("written", "wb").write(bytes(20_000_000))`

async function growth(r, work) {
  const before = await r.usage()
  await work()
  const after = await r.usage()
  return Object.fromEntries(Object.keys(after).map((name) => [name, after[name] - before[name]]))
}

if (isLinux) {
  test('usage counts R and its children, and outlasts a rollback, a restart and the end', async (t) => {
    const scratch = new Scratch(t)
    scratch.write('work/work.py', WORK)
    const r = await startSession({ cwd: scratch.cwd, env: scratch.env })
    t.teardown(() => r.close())
    const checkpoint = await r.checkpoint()
    const { memoryBytes } = await growth(r, () => r.eval('x <- runif(1e7)'))
    t.true(memoryBytes > 75 * MB && memoryBytes < 150 * MB, `${memoryBytes}`)
    const { cpuMs, writtenBytes } = await growth(r, () => r.eval('system("/usr/bin/python3 work.py")'))
    t.true(cpuMs >= 350 && writtenBytes >= 20 * MB && writtenBytes < 30 * MB, `${cpuMs}, ${writtenBytes}`)

    for (const change of [() => r.rollback(checkpoint), () => r.restart(), () => r.close()]) {
      const grown = await growth(r, change)
      t.true(grown.cpuMs >= 0 && grown.writtenBytes >= 0 && grown.writtenBytes < 5 * MB, JSON.stringify(grown))
    }
    t.is((await r.usage()).memoryBytes, 0)
  })

  test('an orphan counts for its own session of a pool, and usage answers while R is busy', async (t) => {
    const scratch = new Scratch(t)
    scratch.write('work/work.py', WORK)
    const pool = createPool({ cwd: scratch.cwd, env: scratch.env, sandbox: true })
    const [ann, bob] = [await pool.acquire(), await pool.acquire()]
    t.teardown(() => Promise.all([pool, ann, bob].map((each) => each.close())))
    const bobsBefore = await bob.usage()
    const { cpuMs, writtenBytes } = await growth(ann, async () => {
      const { stdout } = await ann.eval('system("env -i setsid /usr/bin/python3 work.py & echo $!")')
      await waitFor(() => !isAlive(Number(stdout)))
    })
    t.true(cpuMs >= 350 && writtenBytes >= 20 * MB, `${cpuMs}, ${writtenBytes}`)
    const bobsAfter = await bob.usage()
    t.true(bobsAfter.cpuMs - bobsBefore.cpuMs < 300 && bobsAfter.writtenBytes < MB)

    const spinning = t.throwsAsync(bob.eval('repeat {}'))
    await waitFor(async () => (await bob.usage()).cpuMs > bobsAfter.cpuMs + 100)
    await bob.interrupt()
    await spinning
  })
} else {
  test('usage says that it needs Linux', async (t) => {
    const r = await startSession({ env: new Scratch(t).env })
    t.teardown(() => r.close())
    await t.throwsAsync(r.usage(), { message: /only on Linux/ })
  })
}
