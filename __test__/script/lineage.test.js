// The record of all that made a workspace, which a script is written from.
import { Lineage } from '../../dist/workspace/lineage/lineage.js'
import { loadLineage, storeLineage } from '../../dist/workspace/lineage/stored.js'
import { text } from '../helpers/checkpoints.js'
import { startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'
import { startShared } from '../helpers/tools.js'

const describe = (entry) => entry.code ?? (entry.name ? `${entry.kind} ${entry.name}` : entry.kind)
const listed = (r) => r.ownWorkspace.lineage.entries.map(describe)

test('a lineage follows undo, redo, rollback, recovery, atomic failure, fork and restart', async (t) => {
  const { r } = await startOwn(t, { recover: true })
  await r.eval('a <- 1')
  const checkpoint = await r.checkpoint()
  await r.set('b', 2)
  await r.call('sum', [1])
  await r.get('b')
  await r.undo()
  t.deepEqual(listed(r), ['a <- 1', 'set b'])
  await r.redo()
  await t.throwsAsync(r.eval('d <- 1; stop("no")', { atomic: true }))
  await t.throwsAsync(r.eval('tools::pskill(Sys.getpid(), 9); Sys.sleep(60)'))
  await t.throwsAsync(r.eval('1 +* 2'))
  t.deepEqual(listed(r), ['a <- 1', 'set b', 'call sum'])
  await r.rollback(checkpoint)
  await t.throwsAsync(r.eval('e <- 1; stop("no"); f <- 1'))
  t.like(r.ownWorkspace.lineage.entries, [{ code: 'a <- 1' }, { stop: { statement: 1, reason: 'failed' } }])

  const fork = await r.fork()
  t.teardown(() => fork.close())
  await fork.eval('g <- 1')
  await r.eval('h <- 1')
  const merge = r.ownWorkspace.lineage.addCopy(['g'], fork.ownWorkspace.lineage).entries.at(-1)
  t.like(merge, { kind: 'copy', names: ['g'], back: 1, entries: [{ kind: 'seed' }, { code: 'g <- 1' }] })
  await r.restart()
  t.deepEqual(listed(r), [])
})

test("what an undo keeps of the host's is a copy from the steps that were undone", async (t) => {
  const { r, run, call } = await startShared(t)
  await run('a <- 1')
  await r.set('upload', [1, 2])
  await call('r_undo')
  t.like(r.ownWorkspace.lineage.entries.at(-1), {
    names: ['upload'],
    back: 0,
    entries: [{ code: 'a <- 1' }, { kind: 'set', name: 'upload' }],
  })
})

test('arf chooses the seed of code that sets none, and leaves none behind code that draws nothing', async (t) => {
  const { r } = await startOwn(t)
  await r.eval('a <- 1; RNGkind()')
  t.is(await text(r, 'exists(".Random.seed"), ls(all.names = TRUE)'), 'FALSE a')
  await r.eval('b <- runif(1); rm(list = ".Random.seed"); d <- runif(1)')
  const [first, second] = r.ownWorkspace.lineage.entries.at(-1).seeds
  t.deepEqual([first.statement, second.statement], [0, 2])
  t.not(first.seed, second.seed)
  const drawn = (name, { seed }) => `{ set.seed(${seed}); runif(1) == ${name} }`
  t.is(await text(r, `${drawn('b', first)}, ${drawn('d', second)}`), 'TRUE TRUE')
})

test('a lineage is stored as JSON and blobs, with its secrets masked', async (t) => {
  const { r, scratch } = await startOwn(t)
  await r.set('b', [1, 2])
  await r.set('large', new Float64Array(1e6))
  await r.eval('password <- "hunter2hunter2"')
  const { json, blobs } = await storeLineage(Lineage.empty.addCopy(['b'], r.ownWorkspace.lineage))
  const [{ entries }] = (await loadLineage(JSON.parse(JSON.stringify(json)), blobs)).entries
  t.deepEqual(entries.map(describe), ['set b', 'set large', 'password <- "REDACTED"'])
  t.deepEqual([entries[0].data, entries[1].data], [r.ownWorkspace.lineage.entries[0].data, undefined])
  await t.throwsAsync(loadLineage({ ...json, version: 2 }, blobs), { message: /not of version 1/ })

  await r.save(scratch.path('image.arf'))
  const { r: restored } = await startOwn(t, { restore: scratch.path('image.arf') })
  t.deepEqual(restored.ownWorkspace.lineage.entries, [{ kind: 'unknown', reason: 'image' }])
})

test('past its limit a lineage drops the oldest data, and then the oldest code', (t) => {
  const data = new Uint8Array(2 ** 22)
  const sets = Lineage.of(Array.from({ length: 8 }, () => ({ kind: 'set', name: 'x', data }))).entries
  t.deepEqual(
    sets.map((entry) => Boolean(entry.data)),
    [false, false, false, false, false, true, true, true],
  )
  const code = '1'.repeat(2 ** 22)
  const kinds = Lineage.of(Array.from({ length: 8 }, () => ({ kind: 'code', code }))).entries.map(({ kind }) => kind)
  t.deepEqual(kinds, ['unknown', 'code', 'code', 'code'])
  const many = Lineage.of(Array.from({ length: 25_000 }, (_, at) => ({ kind: 'code', code: `${at}` }))).entries
  t.deepEqual([many[0].kind, many.at(-1).code, many.length <= 20_000], ['unknown', '24999', true])
})
