import { readFileSync } from 'node:fs'

import { capture } from 'arf/subprocess'
import fc from 'fast-check'

import { node, sleep, SPAWN_SLEEPER, yes } from '../helpers/children.js'
import { isAlive } from '../helpers/processes.js'
import { Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

test('any bytes come back unchanged', async (t) => {
  const scratch = new Scratch(t)
  const property = fc.asyncProperty(
    fc.uint8Array({ maxLength: 500, size: 'max' }),
    fc.integer({ min: 1, max: 2000 }),
    async (unit, times) => {
      const bytes = Buffer.concat(Array(times).fill(unit))
      t.true(
        (
          await capture(node('process.stdout.write(fs.readFileSync(process.argv[1]))', scratch.write('bytes', bytes)))
        ).output.equals(bytes),
      )
    },
  )
  await fc.assert(property, { seed: 4, numRuns: 20 })
})

test('a failing status is a result, and the input is empty', async (t) => {
  t.deepEqual(
    await capture(
      node('process.stdin.on("end", () => process.stdout.write("a\\r\\n\\nb")).resume(); process.exitCode = 3'),
    ),
    {
      output: Buffer.from('a\r\n\nb'),
      status: 3,
      signal: null,
    },
  )
  await t.throwsAsync(capture(['no-such-command']), { code: 'not_found' })
})

test('output one byte past the limit is an error', async (t) => {
  const zeros = (count) => node(`process.stdout.write(Buffer.alloc(${count}))`)
  t.is((await capture(zeros(1_048_576))).output.length, 1_048_576)
  await t.throwsAsync(capture(zeros(1_048_577)), { code: 'output_too_large' })
  await t.throwsAsync(capture(yes, { maxOutputBytes: 10 }), { code: 'output_too_large' })
})

test('a timeout or an abort is reported only after the family is gone', async (t) => {
  await t.throwsAsync(capture(sleep, { timeout: 50 }), { code: 'timeout' })

  const scratch = new Scratch(t)
  const controller = new AbortController()
  const captured = capture(
    node(`${SPAWN_SLEEPER}; fs.writeFileSync('tmp', String(sleeper.pid)); fs.renameSync('tmp', 'pid')`),
    {
      cwd: scratch.cwd,
      signal: controller.signal,
      timeout: Infinity,
    },
  )
  await waitFor(() => scratch.has('work/pid'))
  controller.abort()
  await t.throwsAsync(captured, { code: 'aborted' })
  t.false(isAlive(Number(readFileSync(scratch.path('work/pid')))))
})

test("without a group, a survivor's output is waited for", async (t) => {
  const { output } = await capture(['sh', '-c', '(sleep 0.1; echo late) & echo early'], { processGroup: false })
  t.is(String(output), 'early\nlate\n')
})

test('a lost guard is a cleanup failure', async (t) => {
  const { receipt } = await t.throwsAsync(
    capture(node('setTimeout(() => process.kill(process.ppid, "SIGKILL"), 200)')),
    { code: 'cleanup_failed' },
  )
  t.is(receipt.reason, 'guard_lost')
})
