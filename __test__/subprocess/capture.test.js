import { readFileSync } from 'node:fs'

import { capture } from 'arf/subprocess'
import fc from 'fast-check'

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
      t.true((await capture(['cat', scratch.write('bytes', bytes)])).output.equals(bytes))
    },
  )
  await fc.assert(property, { seed: 4, numRuns: 50 })
})

test('a failing status is a result, and the input is empty', async (t) => {
  t.deepEqual(await capture(['sh', '-c', 'cat; printf "a\\r\\n\\nb"; exit 3']), {
    output: Buffer.from('a\r\n\nb'),
    status: 3,
    signal: null,
  })
  await t.throwsAsync(capture(['no-such-command']), { code: 'not_found' })
})

test('output one byte past the limit is an error', async (t) => {
  t.is((await capture(['head', '-c', '1048576', '/dev/zero'])).output.length, 1_048_576)
  await t.throwsAsync(capture(['head', '-c', '1048577', '/dev/zero']), { code: 'output_too_large' })
  await t.throwsAsync(capture(['yes'], { maxOutputBytes: 10 }), { code: 'output_too_large' })
})

test('a timeout or an abort is reported only after the family is gone', async (t) => {
  await t.throwsAsync(capture(['sh', '-c', 'exec >&-; sleep 300'], { timeout: 50 }), { code: 'timeout' })

  const scratch = new Scratch(t)
  const controller = new AbortController()
  const captured = capture(['sh', '-c', 'sleep 300 & echo $! > tmp; mv tmp pid; wait'], {
    cwd: scratch.cwd,
    signal: controller.signal,
    timeout: Infinity,
  })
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
  const { receipt } = await t.throwsAsync(capture(['sh', '-c', 'sleep 0.2; kill -9 $PPID']), { code: 'cleanup_failed' })
  t.is(receipt.reason, 'guard_lost')
})
