// Does one job at one size in a process of its own, and prints its time and the memory that it added.
// Usage: node scaling.js JOB TIMES
import { fileURLToPath } from 'node:url'

import { time } from './measure.js'
import { mebibytes } from './proc.js'
import { Rig } from './rig.js'

export const jobs = {
  code: {
    size: '2,000 function definitions',
    run: (r, times) => r.eval('f <- function(x) { x + 1 } # why\n'.repeat(2000 * times)),
  },
  output: { size: '5 MB of text', run: (r, times) => r.eval(`for (i in 1:${5000 * times}) cat(strrep("x", 1000))`) },
  numbers: {
    size: '2 million doubles, there and back',
    run: (r, times) => r.set('x', new Float64Array(2e6 * times).fill(1)).then(() => r.get('x')),
  },
  strings: {
    size: '100,000 strings, there and back',
    run: (r, times) =>
      r
        .set(
          'x',
          Array.from({ length: 1e5 * times }, (_, index) => `s${index}`),
        )
        .then(() => r.get('x')),
  },
  queue: {
    size: '100 queued calls',
    run: (r, times) => Promise.all(Array.from({ length: 100 * times }, () => r.eval('1'))),
  },
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const rig = new Rig()
  const r = await rig.session()
  const peak = () => (process.platform === 'linux' ? mebibytes(process.pid, 'VmHWM') + mebibytes(r.pid, 'VmHWM') : NaN)
  const before = peak()
  const ms = await time(() => jobs[process.argv[2]].run(r, Number(process.argv[3])))
  console.log(JSON.stringify({ ms, mebibytes: peak() - before }))
  await rig.end()
}
