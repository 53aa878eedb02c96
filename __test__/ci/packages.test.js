import { readdirSync, readFileSync } from 'node:fs'

import { root, Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'

const page = readFileSync(`${root}docs/ci.md`, 'utf8')

for (const [least, outcome] of [
  [0.7, [0, 0, 0, 0]],
  [0.9, [0, 0, 1, 0]],
]) {
  test(`the job in docs/ci.md ends with ${outcome} for a test that wants ${least}`, async (t) => {
    const scratch = new Scratch(t)
    const [fit, check] = [...page.matchAll(/^```r\n(.*?)^```/gms)].map(([, code]) => code)
    scratch.write('work/fit.R', fit)
    scratch.write('work/check.R', check)
    scratch.write('work/tests/test-fit.R', `test_that("it fits", expect_gt(summary(fit)$r.squared, ${least}))`)

    // Each step is a shell of its own, and ends only when all that holds its output has let go.
    const steps = []
    for (const [, command] of page.matchAll(/^ {8}run: (.*)/gm)) steps.push(await scratch.shell(command))
    t.deepEqual(
      steps.map(({ code }) => code),
      outcome,
    )
    t.regex(steps[1].stdout, /-5.344/)
    t.deepEqual(readdirSync(scratch.path('work/plots')), ['fit-001.png'])
    t.is(readFileSync(scratch.path('work/arf.log'), 'utf8').includes('Error: Test failures'), outcome.includes(1))
  })
}
