import { root } from '../helpers/scratch.js'
import { keys, openConfigured, openConsole, paste } from '../helpers/terminal.js'
import { test } from '../helpers/test.js'

test(':help finds pages by mistyped or shortened words, and opens one', async (t) => {
  const person = await openConsole(t, [], { env: { PAGER: 'cat' } })
  for (const [terms, first] of [
    ['shapiro normalty', 'stats::shapiro.test'],
    ['tTitlCase', 'tools::toTitleCase'],
    ['median', 'stats::median'],
  ]) {
    person.type(`:help ${terms}\r`)
    await person.sees(new RegExp(`${terms}\n 1  ${first} .*for none:$`, 's'))
    person.type(terms === 'median' ? '1\r' : '\r')
    await person.atPrompt()
  }
  t.regex(person.screen, /Compute the sample median/)
  t.is(await person.enter(':help qqqxxxzzz'), 'No installed help matches qqqxxxzzz.')
})

test("the shell has R's folder and variables, and a history of its own", async (t) => {
  const env = { SHELL: '/bin/sh' }
  const person = await openConsole(t, [], { env })
  const { scratch } = person
  scratch.write('work/inner/a-file', '')
  await person.enter('Sys.setenv(FROM_R = "it\'s set")')
  t.is(await person.enter(':system echo "$FROM_R" | tr a-z A-Z'), "IT'S SET")
  t.regex(await person.enter(':popd'), /no folder to go back to/)

  person.type(':shell\r')
  for (const [line, printed] of [
    ['cd inner', ''],
    ['PASSWORD=hunter22 ls', 'a-file\n'],
    ['echo $((6 * 7))', '42\n'],
  ]) {
    await person.sees(/\[sh\] \$$/)
    person.type(`${line}\r`)
    await person.sees(new RegExp(`${line.replace(/\W/g, '\\$&')}\n${printed}\\[sh\\] \\$$`))
  }
  person.type('echo be""gun; sleep 300\r')
  await person.sees(/begun$/)
  person.type(keys.ctrl('c'))
  await person.sees(/\[sh\] \$$/)
  person.type(':r\r')
  t.is(await person.enter('basename(getwd())'), '[1] "inner"')
  person.type(keys.ctrl('d'))
  await person.exited

  const next = await openConsole(t, [], { scratch, env })
  next.type(':shell\r')
  await next.sees(/\[sh\] \$$/)
  await next.press(keys.up, keys.up, keys.up)
  await next.sees(/\$ PASSWORD=REDACTED ls$/)
  await next.press(keys.ctrl('c'))
  await next.sees(/\[sh\] \$$/)
  next.type(keys.ctrl('d'))
  t.truthy(await next.atPrompt())
})

test('reprex mode prints output as comments, and takes its own output back', async (t) => {
  const person = await openConsole(t)
  await person.enter(':reprex')
  t.regex(person.screen, /\[reprex\] R [\d.]+>$/)
  t.is(await person.enter('cat("a\\nb"); system("echo c"); stop("d")'), '#> a\n#> bc\n#> Error: d')
  t.regex(await person.enter(paste('1 + 1\n#> [1] 2')), /\n#> \[1\] 2$/)
  await person.enter(':reprex off')
  t.is(await person.enter('1'), '[1] 1')

  const env = { PATH: `${root}target/python/bin:${process.env.PATH}` }
  const tidy = await openConfigured(t, 'startup.reprex = "format"\nreprex.comment = "## "', { env })
  t.is(await tidy.enter('sum( 1,2 )'), 'Formatted: sum(1, 2)\n## [1] 3')
})
