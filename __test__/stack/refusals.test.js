// Real packages and programs try many things that the sandbox refuses. A reply tells only of those that mattered.
import { once } from 'node:events'

import { runToEnd } from '../helpers/mcp.js'
import { serve, startConfined } from '../helpers/sandbox.js'
import { Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'

test('what packages and programs shrug off is not told', async (t) => {
  const scratch = new Scratch(t)
  const page = '---\ntitle: Cars\n---\n\n```{r}\nplot(cars)\n```\n'
  for (const path of ['report.qmd', 'report.Rmd']) scratch.write(`work/${path}`, page)
  scratch.write('home/lib/helper.py', '')
  const activate = ['quarto', 'deno_dom'].map(
    (name) => `. ${process.env.ARF_TEST_STACK}/etc/conda/activate.d/${name}.sh`,
  )
  const { run } = await startConfined(t, [], scratch)
  for (const code of [
    'library(tidyverse)',
    'ggplot(cars, aes(speed, dist)) + geom_smooth()',
    'systemfonts::match_fonts("serif")$path',
    'rmarkdown::render("report.Rmd")',
    `system("${activate.join('; ')}; quarto render report.qmd")`,
    'system("PYTHONPATH=~/lib /usr/bin/python3 -c \'import helper\'")',
    'system("git --version; git config --list")',
    'usethis::create_package("tiny", open = FALSE); devtools::document("tiny"); devtools::load_all("tiny")',
    'DBI::dbGetQuery(DBI::dbConnect(duckdb::duckdb()), "select 42")',
  ]) {
    const { status, text } = await runToEnd(run, code)
    t.is(status, 'done', text)
    t.notRegex(text, /The sandbox/, code)
  }
})

test("Shiny's address comes with advice, after which a browser can open it", async (t) => {
  const scratch = new Scratch(t)
  const { port, server } = await serve(t)
  await once(server.close(), 'close')
  scratch.write('work/app.R', 'shiny::shinyApp(shiny::fluidPage("Old Faithful"), function(input, output) NULL)\n')
  const runUntil = async (flags, code, expected) => {
    const { run } = await startConfined(t, ['--wait', '300', ...flags], scratch)
    let { output } = await run(code)
    while (!expected.test(output)) output += (await run('')).output
    return expected.exec(output)
  }
  const hint = /Listening on http:\/\/127.0.0.1:(\d+)\nNothing outside the sandbox can reach port \1\..* with (.*)\./
  const [, , flags] = await runUntil([], 'shiny::runApp()', hint)
  await runUntil(flags.split(' '), `shiny::runApp(port = ${port}, launch.browser = \\(url) message("up"))`, /^up$/m)
  t.regex(await (await fetch(`http://127.0.0.1:${port}`)).text(), /Old Faithful/)
})
