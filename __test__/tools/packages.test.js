import { test } from '../helpers/test.js'
import { startShared } from '../helpers/tools.js'

test('the host gets the widgets, even of code that then fails', async (t) => {
  const { run } = await startShared(t, { sandbox: true })
  const { widgets, data } = await run('htmltools::browsable(htmltools::p("A page")); stop("all the same")')
  t.regex(widgets[0].html, /<p>A page<\/p>/)
  t.false('widgets' in data)
})
