import { Scratch } from '../helpers/scratch.js'
import { arfCommand, keys, openConsole, paste, RESPONSIVE_FLAGS, Terminal } from '../helpers/terminal.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

test('a line goes on until R finds it complete', async (t) => {
  const person = await openConsole(t)
  person.type('f <- function(x) {\r')
  await person.sees(/\{\n\+$/)
  person.type('x + "}\r" }\r')
  await person.atPrompt()
  t.regex(await person.enter('1 + )'), /^Error: .*unexpected '\)'/s)
  t.regex(person.screen, /✗ R [\d.]+>$/)
  t.is(await person.enter('body(f)[[2]][[3]]'), '[1] "}\\n"')
  t.regex(person.screen, /\nR [\d.]+>$/)
})

test('code is coloured by its syntax, unless NO_COLOR is set', async (t) => {
  for (const [env, count] of [
    [{}, 4],
    [{ NO_COLOR: '1' }, 1],
  ]) {
    const person = await openConsole(t, [], { env })
    person.type('if (x) "s" else 1')
    await person.sees(/else 1$/)
    const { active } = person.emulator.buffer
    const line = active.getLine(active.cursorY)
    const colours = ['if', 'x', '"s"', 'e 1'].map((word) =>
      line.getCell(line.translateToString().indexOf(word) + word.length - 1).getFgColor(),
    )
    t.is(new Set(colours).size, count)
  }
})

test('Tab completes objects, members, packages, arguments, paths and commands', async (t) => {
  const person = await openConsole(t)
  person.scratch.write('work/measurements.csv', '')
  await person.enter('zebra_count <- 1')
  for (const [typed, completed] of [
    ['é <- zeb', 'zebra_count'],
    ['cars$sp', 'cars$speed'],
    ['tools::toTi', 'tools::toTitleCase'],
    ['sort(decr', 'decreasing='],
    ['"meas', '"measurements.csv'],
    [':rest', ':restart'],
  ]) {
    person.type(`${typed}\t`)
    await waitFor(
      () => person.screen.endsWith(completed),
      () => person.screen,
    )
    person.type(keys.ctrl('c'))
    await person.atPrompt()
  }
  person.type('colM\t')
  await person.sees(/colMeans$/)
  person.type(`${keys.ctrl('u')}rowS\b\t`)
  t.truthy(await person.sees(/row\(\).*rowMeans\(\)/s))
})

test('a completion that never ends freezes nothing', async (t) => {
  const person = await openConsole(t)
  await person.enter(
    'x <- structure(list(), class = "slow"); .S3method(".DollarNames", "slow", function(...) { file.create("asked"); repeat {} })',
  )
  person.type('x$\t')
  await waitFor(() => person.scratch.has('work/asked'))
  person.type('typed')
  await person.sees(/x\$typed/)
  person.type(keys.ctrl('c'))
  await person.atPrompt()
  person.type('c(1,\r')
  await person.sees(/c\(1,\n\+$/)
  person.type('2)\r')
  t.truthy(await person.sees(/\[1\] 1 2\n/))
})

test('history lasts between sessions, for the arrow, the hint and the search', async (t) => {
  const first = await openConsole(t)
  for (const line of ['nchar("remembered")', 'sqrt(81)']) await first.enter(line)
  first.type(keys.ctrl('d'))
  t.is((await first.exited).exitCode, 0)

  const person = await openConsole(t, [], { scratch: first.scratch })
  t.is(await person.enter(keys.up), '[1] 9')
  person.type('nch')
  await person.sees(/> nchar\("remembered"\)$/)
  person.type(`${keys.right}\r`)
  await person.sees(/\[1\] 10\nR/)
  person.type(`${keys.ctrl('r')}81`)
  await person.sees(/\(search\) 81\n0: sqrt\(81\)\n/)
  await person.press(keys.ctrl('c'))
  await person.atPrompt()
  await person.press(keys.ctrl('r'), 'nchrmb')
  await person.sees(/nchrmb\n0: nchar\("remembered"\)\n/)
  person.type('\r')
  t.truthy(await person.sees(/> nchar\("remembered"\)$/))
})

test('the config sets the prompt, the banner and vi mode', async (t) => {
  const scratch = new Scratch(t)
  const config =
    'startup.show_banner = false\neditor.mode = "vi"\n[prompt]\nformat = "{status}mine> "\ncontinuation = "... "\nstatus.symbol.error = "!"'
  const person = await openConsole(t, ['-c', scratch.write('arf.toml', config)], { scratch, ready: /^mine> \[I\]$/ })
  person.type('stop(\r')
  await person.sees(/\n\.\.\.$/)
  person.type(')\r')
  await person.sees(/!mine> \[I\]$/)
  person.type('912')
  await person.sees(/912$/)
  person.type(keys.escape)
  await person.sees(/!mine> \[N\] 912$/)
  person.type('0x\r')
  t.truthy(await person.sees(/\[1\] 12\nmine> \[I\]$/))
})

test('a paste waits for Enter, and arrives unchanged', async (t) => {
  const person = await openConsole(t)
  person.type(paste('x <- "a\tb\r\nc"\r\nutf8ToInt(x)\r\n'))
  await person.sees(/utf8ToInt\(x\)\n\+$/)
  person.type('\r')
  t.truthy(await person.sees(/\[1\] 97  9 98 10 99\n/))
})

for (const [name, end] of Object.entries({ LF: '\n', CR: '\r', CRLF: '\r\n' })) {
  test(`lines sent with ${name} arrive unchanged`, async (t) => {
    const person = await openConsole(t, RESPONSIVE_FLAGS)
    const counting = Array.from({ length: 100 }, (_, index) => `n <- c(n, ${index})`)
    const lines = [
      'n <- NULL',
      'f <- function() {',
      '\t"tab\there (',
      '語"',
      '}',
      ...counting,
      `long <- "${'x'.repeat(9000)}"`,
      'cat(utf8ToInt(f()), identical(n, 0:99 + 0), nchar(long), "\\n")',
    ]
    person.type(lines.join(end) + end)
    t.truthy(await person.sees(/116 97 98 9 104 101 114 101 32 40 10 35486 TRUE 9000\n/))
  })
}

test("code sent before the first prompt runs, with an editor's flags", async (t) => {
  const flags = [
    '--quiet',
    '--no-save',
    '--no-restore',
    '--interactive',
    '--encoding=UTF-8',
    '-g',
    'X11',
    '--args',
    'mine',
  ]
  const person = new Terminal(t, new Scratch(t), arfCommand(flags))
  person.type('x <- "a\tb"\nwho <- readline()\nearly\ncat(nchar(x), who, commandArgs(TRUE), "\\n")\n')
  t.truthy(await person.sees(/\n3 early mine\n/))
})

test('the width follows the terminal', async (t) => {
  const person = await openConsole(t)
  t.is(await person.enter('getOption("width")'), '[1] 100')
  await person.enter('options(width = 50)')
  t.is(await person.enter('getOption("width")'), '[1] 50')
  person.resize(120, 30)
  t.true(await waitFor(async () => (await person.enter('getOption("width")')) === '[1] 120'))
})
