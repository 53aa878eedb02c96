import { readFileSync } from 'node:fs'

import { runToEnd, startMcp } from '../helpers/mcp.js'
import { test } from '../helpers/test.js'

test('with the tidyverse loaded, code that wrote a file and killed R is never said to be unrun', async (t) => {
  const { run, scratch } = await startMcp(t)
  await runToEnd(run, 'library(tidyverse)')
  for (let count = 1; count <= 15; count++) {
    await runToEnd(run, '1')
    const { status, text } = await runToEnd(run, 'cat("x", file = "f", append = TRUE); tools::pskill(Sys.getpid(), 9)')
    t.is(status, 'recovered')
    t.notRegex(text, /not run/)
    t.is(readFileSync(scratch.path('work/f'), 'utf8').length, count)
  }
})
