import { openShared } from '../helpers/terminal.js'
import { test } from '../helpers/test.js'

test("cli's output for an agent has colour on the screen only", async (t) => {
  const { person, agent } = await openShared(t)
  await person.enter(':ipc send-policy allow')
  const code = 'cat(cli::col_red(toupper("warm")), nchar(capture.output(cat(cli::col_red("ab")))), "\\n")'
  t.like(await agent.evaluate(code, { visible: true }), { stdout: 'WARM 2 \n' })
  await person.sees(/WARM 2\nR/)
  t.is(person.colorOf('WARM'), 1)
})
