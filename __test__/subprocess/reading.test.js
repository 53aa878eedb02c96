import { readdirSync } from 'node:fs'
import { setImmediate } from 'node:timers/promises'

import { cat, node, openChild, printf, readAll, yes } from '../helpers/children.js'
import { isWindows, Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

test('frames are bytes, with CR, empty lines and the unfinished last line kept', async (t) => {
  const child = await openChild(t, printf('a\r\n\n\xff\nlast'))
  await child.exited
  const frames = []
  for await (const frame of child) frames.push(frame.toString('latin1'))
  t.deepEqual([frames, child.endedMidFrame, await child.next()], [['a\r', '', '\xff', 'last'], true, null])
})

test('far more frames than the queue holds arrive in order', async (t) => {
  const frames = await readAll(
    await openChild(t, node('console.log(Array.from({ length: 200000 }, (_, n) => n + 1).join("\\n"))')),
  )
  t.true(frames.length === 200_000 && frames.every((frame, index) => Number(frame) === index + 1))
})

test('a wait that ends loses no frame', async (t) => {
  const child = await openChild(t, cat)
  const controller = new AbortController()
  const waits = [
    child.next({ timeout: 0 }),
    child.next({ timeout: 10 }),
    child.next({ deadline: performance.now() + 10 }),
    child.next({ signal: controller.signal }),
  ]
  controller.abort()
  t.deepEqual(
    (await Promise.allSettled(waits)).map(({ reason }) => reason.code),
    ['timeout', 'timeout', 'timeout', 'aborted'],
  )

  const both = Promise.all([child.next(), child.next()])
  await child.write('1\n2\n3\n')
  t.is(String(await both), '1,2')
  t.is(String(await child.next({ timeout: 0 })), '3')
  await t.throwsAsync(child.next({ deadline: Date.now() }), { code: 'invalid_argument', message: /performance\.now/ })
})

test('one deadline ends a loop that a flood keeps fed, and timers still run', async (t) => {
  const child = await openChild(t, yes)
  const deadline = performance.now() + 50
  await t.throwsAsync(
    async () => {
      for (;;) await child.next({ deadline })
    },
    { code: 'timeout' },
  )
  const signal = AbortSignal.timeout(50)
  await t.throwsAsync(
    async () => {
      for (;;) await child.next({ signal })
    },
    { code: 'aborted' },
  )
})

test('frames before an oversized one are delivered, and then the child is closed', async (t) => {
  const child = await openChild(
    t,
    node(
      'process.stdout.write(["first", "x".repeat(2 ** 20), "x".repeat(2 ** 20 + 1)].join("\\n")); setInterval(() => {}, 1000)',
    ),
  )
  t.deepEqual([(await child.next()).length, (await child.next()).length], [5, 1_048_576])
  for (const attempt of [1, 2]) await t.throwsAsync(child.next(), { code: 'frame_too_large' }, `attempt ${attempt}`)
  t.like(await child.exited, { signal: isWindows ? null : 'SIGTERM' })
})

for (const [limit, lineBytes, most] of [
  ['frame', 1000, 1024 * 1000],
  ['byte', 100_000, 4 * 1024 * 1024],
]) {
  test(`a stalled reader stops the child at the ${limit} limit, and close still works`, async (t) => {
    const scratch = new Scratch(t)
    // It writes until the pipe has been full for a while, then says how much went in.
    const writer = `use Fcntl; fcntl(STDOUT, F_SETFL, O_NONBLOCK); vec($out, 1, 1) = 1; $line = "x" x ${lineBytes - 1} . "\\n";
      while (select(undef, $ready = $out, undef, 0.5)) { $total += syswrite(STDOUT, $line, ${lineBytes}, $total % ${lineBytes}) }
      mkdir "wrote-$total"; sleep 300`
    const child = await openChild(t, ['perl', '-e', writer], { cwd: scratch.cwd })
    const total = Number((await waitFor(() => readdirSync(scratch.cwd)[0])).slice('wrote-'.length))
    t.true(total < most + 300_000, `${total} bytes`)
    t.like(await child.close(), { outcome: 'confirmed' })
  })
}

test('a subscriber gets no more than its window until it acknowledges', async (t) => {
  const child = await openChild(t, printf('1\n2\n3\n4\n5'))
  await child.exited
  const [seen, acks] = [[], []]
  const done = child.subscribe((frame, ack) => seen.push(String(frame)) && acks.push(ack), { window: 2 })
  for (const [acknowledged, expected] of [
    [[], '1,2'],
    [[0, 0], '1,2,3'],
    [[1, 2], '1,2,3,4,5'],
  ]) {
    for (const index of acknowledged) acks[index]()
    await setImmediate()
    t.is(seen.join(), expected)
  }
  acks[3]()
  await done
})

test('unacknowledged frames count against the queue', async (t) => {
  const child = await openChild(t, yes, { maxQueuedFrames: 10 })
  let count = 0
  const done = child.subscribe(() => count++, { window: 1000 })
  await waitFor(() => count >= 10)
  await Promise.all([child.close(), t.throwsAsync(done, { code: 'closed' })])
  t.is(count, 10)
})

test('pulling and pushing exclude each other', async (t) => {
  const child = await openChild(t, cat)
  const pulled = child.next()
  await t.throwsAsync(
    child.subscribe(() => {}),
    { code: 'reader_conflict' },
  )
  await child.write('1\n2\n3\n')
  await pulled

  const controller = new AbortController()
  const done = child.subscribe(() => controller.abort(), { signal: controller.signal })
  const rivals = await Promise.allSettled([child.next(), child.subscribe(() => {}), done])
  t.deepEqual(
    rivals.map(({ reason }) => reason.code),
    ['reader_conflict', 'reader_conflict', 'aborted'],
  )
  t.is(String(await child.next()), '3')
})

test("a listener's failure ends its subscription", async (t) => {
  const child = await openChild(t, yes)
  await t.throwsAsync(
    child.subscribe(() => JSON.parse('{')),
    { instanceOf: SyntaxError },
  )
  await t.throwsAsync(
    child.subscribe(async () => JSON.parse('{'), { window: 5 }),
    { instanceOf: SyntaxError },
  )
})

test('endedMidFrame marks the unfinished line and no earlier one', async (t) => {
  const child = await openChild(t, printf('a\nb'))
  await child.exited
  const marks = []
  while (await child.next()) marks.push(child.endedMidFrame)
  t.deepEqual(marks, [false, true])
})
