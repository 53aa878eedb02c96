import { startMcp } from '../helpers/mcp.js'
import { test } from '../helpers/test.js'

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

test('a mistyped ggplot column costs a few lines, and what ggsave() wrote comes back', async (t) => {
  const { run } = await startMcp(t)
  await run('library(ggplot2)')
  const { text, error } = await run('ggplot(mtcars, aes(wt, mpgg)) + geom_point()')
  t.regex(text, /object 'mpgg' not found\n\(\d+ hidden calls\)\n/)
  t.true(text.length < 335 && error.traceback.length > 10)
  const saved = await run('ggsave("p.png", ggplot(mtcars, aes(wt, mpg)) + geom_point(), width = 3, height = 2)')
  t.like(saved, { text: '[files made: p.png]', images: { length: 1 } })
  t.is((await run('knitr::include_graphics("p.png")')).images[0].data, saved.images[0].data)
})

test('help never opens a menu, and a vignette is text', async (t) => {
  const { run, call } = await startMcp(t)
  t.regex((await run('?filter')).text, /^filter {stats}/)
  await run('library(dplyr)')
  for (const { text } of [await run('?filter'), await call('r_help', { query: 'filter' })])
    t.regex(text, /^filter {dplyr}\n.*\nAlso under this name: stats::filter$/s)
  t.regex((await run('vignette("dplyr")')).text, /^Introduction to dplyr {dplyr}\n.*characters left out/s)
  t.regex((await call('r_help', { query: 'vignette:Rcpp::Rcpp-introduction' })).text, /Extending R with C\+\+/)
})
