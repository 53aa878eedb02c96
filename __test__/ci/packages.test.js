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
    const [setup, fit] = [...page.matchAll(/^```r\n(.*?)^```/gms)].map(([, code]) => code)
    scratch.write('work/tests/setup.R', `${setup}options(study.sign = -1); Sys.setenv(STAGE = "ci")\n`)
    scratch.write('work/tests/testthat/helper-slope.R', 'slope <- function() coef(fit)[["wt"]]')
    scratch.write('work/tests/testthat/test-fit.R', fit.replace('0.7', least))
    scratch.write(
      'work/tests/testthat/test-slope.R',
      'test_that("it falls", expect_equal(sign(slope()), getOption("study.sign"))); stopifnot(Sys.getenv("STAGE") == "ci")',
    )

    // Each step is a shell of its own, and ends only when all that holds its output has let go.
    const steps = []
    for (const [, command] of page.matchAll(/^ {8}run: (.*)/gm)) steps.push(await scratch.shell(command))
    t.deepEqual(
      steps.map(({ code }) => code),
      outcome,
    )
    const read = (name) => readFileSync(scratch.path('work', name), 'utf8')
    const hasFailed = outcome.includes(1)
    t.regex(steps[2].stdout, hasFailed ? /^1 passed, 1 failed in /m : /^2 passed in /m)
    t.deepEqual(readdirSync(scratch.path('work/plots')), ['test-fit-001.png'])
    t.is(read('arf.log').includes('[tests/testthat/test-fit.R] Error: Test failed'), hasFailed)
    t.is(read('report.xml').includes('<failure '), hasFailed)
  })
}
