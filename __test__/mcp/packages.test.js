import test from 'ava'

import { startMcp } from '../helpers/mcp.js'

for (const ansi of ['TRUE', 'FALSE']) {
  test(`cli's progress bar leaves nothing behind, with cli.ansi = ${ansi}`, async (t) => {
    const { run } = await startMcp(t)
    await run(`options(cli.dynamic = TRUE, cli.ansi = ${ansi})`)
    const { text } = await run(`local({
      cli::cli_progress_bar("Fitting many models", total = 50)
      for (i in 1:50) {
        cli::cli_progress_update(force = TRUE)
        if (i == 25) cli::cli_progress_output("half")
      }
    })
    cat("ok")`)
    t.is(text, 'half\nok')
  })
}
