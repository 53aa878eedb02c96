// Collecting any object of better-sqlite3 aborts some versions of Node. These tests show, on any version, that none is
// ever collected, and that their number doesn't grow with use.
import { mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { pathToFileURL } from 'node:url'

import { startUnrestricted } from '../helpers/headless.js'
import { root, Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

function watchedScratch(t) {
  const scratch = new Scratch(t)
  mkdirSync(scratch.path('reports'))
  scratch.env.DRIVER_REPORTS = scratch.path('reports')
  scratch.env.NODE_OPTIONS = `--require "${root}/__test__/fixtures/watch-driver.cjs"`
  return scratch
}

/** What has become of a thread's objects, after a collection that began later than this call. */
async function inspect(scratch, file) {
  await waitFor(() => scratch.has('reports', file))
  const read = () => JSON.parse(readFileSync(scratch.path('reports', file), 'utf8'))
  const { rounds } = read()
  await waitFor(() => read().rounds >= rounds + 2)
  const { made, collected } = read()
  return { made, collected }
}

test('a server leaves nothing to the collector, and makes nothing more for further commands and queries', async (t) => {
  const scratch = watchedScratch(t)
  const r = await startUnrestricted(t, ['--history-dir', scratch.path('history')], { scratch })
  const use = async (round) => {
    await r.evaluate(`${round}`)
    const filters = [{ all_sessions: true }, { cwd: `/${round}` }, { grep: `${round}` }, { since: `200${round}-01-01` }]
    for (let subset = 0; subset < 2 ** filters.length; subset++) {
      const chosen = filters.filter((_, index) => subset & (1 << index))
      await r.result('history', Object.assign({ limit: round + subset }, ...chosen))
    }
  }
  await use(1)
  const threads = await waitFor(() => {
    const files = readdirSync(scratch.path('reports')).filter((name) => name.endsWith('.json'))
    return files.length === 2 && files
  })
  const first = await Promise.all(threads.map((file) => inspect(scratch, file)))
  for (const { made, collected } of first) {
    t.true(made > 1)
    t.deepEqual(collected, [])
  }

  for (const round of [2, 3, 4]) await use(round)
  t.deepEqual(await Promise.all(threads.map((file) => inspect(scratch, file))), first)

  rmSync(scratch.path('history'), { recursive: true })
  await use(5)
  t.like(await inspect(scratch, '0.json'), { collected: [] })
})

test('sessions that close, or fail to open their file, leave nothing to the collector and use no more', async (t) => {
  const scratch = watchedScratch(t)
  scratch.write('work/corrupt.db', 'not a database '.repeat(100))
  scratch.write('work/read-only.db', readFileSync(`${root}/__test__/fixtures/history-0.1.0.db`).fill(3, 18, 19))
  const script = `
    import { History } from '${pathToFileURL(`${root}/dist/history/history.js`)}'
    let count = 0
    process.on('message', async (rounds) => {
      const states = new Set()
      for (let round = 0; round < rounds; round++) {
        const paths = ['shared.db', 'new-' + count++ + '.db', 'corrupt.db', 'read-only.db']
        const sessions = paths.map((path) => new History({ path }, () => {}))
        for (const session of sessions) {
          await session.record({ command: '1', startedAt: 0, cwd: null, durationMs: 0, exitStatus: 0 })
        }
        states.add(sessions.map(({ runtime }) => runtime.state).join())
        for (const session of [...sessions, ...sessions]) await session.close()
      }
      process.send([...states])
    })`
  const child = scratch.spawn(process.execPath, [scratch.write('sessions.mjs', script)], {
    stdio: ['ignore', 'pipe', 'inherit', 'ipc'],
  })
  const run = async (rounds) => {
    child.send(rounds)
    const states = await new Promise((resolve) => child.once('message', resolve))
    t.deepEqual(states, ['persistent,persistent,volatile,volatile'])
    return inspect(scratch, '0.json')
  }
  const first = await run(5)
  t.deepEqual(first.collected, [])
  t.deepEqual(await run(30), first)
  t.deepEqual(
    readdirSync(scratch.cwd).filter((name) => /^(shared|new).*-wal$/.test(name)),
    [],
    'SQLite removes the log of a file that it has closed',
  )
})
