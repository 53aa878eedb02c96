import { node, openChild, readAll, sleep } from '../helpers/children.js'
import { Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'

const MiB = 1024 * 1024
const line = (letter, size) => Buffer.alloc(size, letter).fill('\n', size - 1)
const outcomesOf = async (writes) => (await Promise.allSettled(writes)).map(({ reason }) => reason?.code ?? 'written')

/** A child that reads nothing until `release()`, and then echoes the first letter of each line. */
async function openGated(t) {
  const scratch = new Scratch(t)
  const code = `const waiting = setInterval(() => {
    if (!fs.existsSync('gate')) return
    clearInterval(waiting)
    readline.createInterface(process.stdin).on('line', (text) => console.log(text[0]))
  }, 10)`
  const child = await openChild(t, node(code), { cwd: scratch.cwd })
  return { child, release: () => scratch.write('work/gate', '') }
}

test('a write past the limit is refused, and the child goes on', async (t) => {
  const child = await openChild(
    t,
    node('require("stream/consumers").buffer(process.stdin).then(({ length }) => console.log(String(length)))'),
  )
  await t.throwsAsync(child.write('é'.repeat(MiB / 2 + 1)), { code: 'write_too_large' })
  await t.throwsAsync(child.write(42), { code: 'invalid_argument' })
  await child.write(Buffer.alloc(MiB))
  child.endInput()
  await t.throwsAsync(child.write('x'), { code: 'closed' })
  t.is(Number(await child.next()), MiB)
})

test('a child that never reads causes backpressure, by bytes and by count', async (t) => {
  for (const sizes of [Array(4).fill(MiB), [MiB, ...Array(63).fill(1)]]) {
    const child = await openChild(t, sleep)
    const admitted = outcomesOf(sizes.map((size) => child.write(Buffer.alloc(size), { timeout: Infinity })))
    await t.throwsAsync(child.write('x'), { code: 'backpressure' })
    await child.close()
    t.deepEqual(
      await admitted,
      sizes.map(() => 'closed'),
    )
  }
})

test('data is copied when it is admitted', async (t) => {
  const { child, release } = await openGated(t)
  const reused = line('b', 10)
  const writes = [line('a', MiB), reused].map((bytes) => child.write(bytes, { timeout: Infinity }))
  reused.fill('z')
  child.endInput()
  release()
  t.deepEqual(
    [await readAll(child), await outcomesOf(writes)],
    [
      ['a', 'b'],
      ['written', 'written'],
    ],
  )
})

test('a write that timed out is finished if it had started, and never sent if it had not', async (t) => {
  const { child, release } = await openGated(t)
  const writes = [
    child.write(line('a', MiB), { timeout: 10 }),
    child.write('b\n', { timeout: 10 }),
    child.write('c\n', { signal: AbortSignal.timeout(1), timeout: Infinity }),
  ]
  t.like(
    (await Promise.allSettled(writes)).map(({ reason }) => reason),
    [
      { code: 'timeout', started: true },
      { code: 'timeout', started: false },
      { code: 'aborted', started: false },
    ],
  )
  await t.throwsAsync(child.write('d\n', { deadline: performance.now() - 1 }), { code: 'timeout' })
  release()
  await child.write('e\n', { timeout: Infinity })
  child.endInput()
  t.deepEqual(await readAll(child), ['a', 'e'])
})

test('writing to a child that has ended is an error', async (t) => {
  const child = await openChild(t, node('0'))
  await child.exited
  await t.throwsAsync(child.write('x'), { code: 'closed' })
})
