import { readdirSync, readFileSync } from 'node:fs'

import { keys, openConfigured, openConsole, paste } from '../helpers/terminal.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const NO_HINTS = 'editor.auto_suggestions = "none"\n'

/** Waits until this is what has been typed at the last prompt, and then drops it. */
async function assertTyped(t, person, code) {
  const typed = () => person.screen.replace(/^.*R [\d.]+> ?/s, '').replace(/\n\+ {0,2}/g, '\n')
  await waitFor(
    () => typed() === code,
    () => `${JSON.stringify(code)} on this screen:\n${person.screen}`,
  )
  person.type(keys.ctrl('c'))
  t.truthy(await person.atPrompt())
}

test('Alt+- and Alt+P type operators, and key_map replaces them', async (t) => {
  const pressed = ['x', keys.alt('-'), 'y', keys.alt('p'), 'f']
  const person = await openConsole(t)
  await person.press(...pressed)
  await assertTyped(t, person, 'x <- y |> f')

  const mapped = await openConfigured(t, '[editor.key_map]\nalt-m = " %>% "\nalt-shift-i = " %in% "')
  mapped.type(keys.alt('-'))
  await mapped.press('x', keys.alt('m'), 'y', keys.alt('I'), 'z')
  await assertTyped(t, mapped, 'x %>% y %in% z')
})

test('brackets and quotes close themselves, and typing the closers gives the same code', async (t) => {
  const person = await openConfigured(t, NO_HINTS)
  for (const [typed, code = typed] of [
    ['f(x["a', 'f(x["a"])'],
    [`f(x["a\\"(", 'it', \`b\`])`],
    ["x # it's (fine"],
    ['r"(a)"'],
    ["1 %'% 2"],
    ['list(\ra = 1\r)', 'list(\n  a = 1\n)'],
    ['Map(function(i)\ri, 1', 'Map(function(i)\n  i, 1)'],
    [`f(${keys.backspace}g`, 'fg'],
    ['f <- function(x) {\rif (x) {\rg(1)\r2', 'f <- function(x) {\n  if (x) {\n    g(1)\n    2\n  }\n}'],
    ['{\rif (x) {\r1\r}\r2\r}', '{\n  if (x) {\n    1\n  }\n  2\n}'],
    ['c(1,\r2) +\r3', 'c(1,\n  2) +\n  3'],
  ]) {
    await person.press(typed)
    await assertTyped(t, person, code)
  }
  await person.press('mean(x)', keys.left, keys.left, 'abs(', keys.right, ')')
  await assertTyped(t, person, 'mean(abs(x))')
  await person.press('cars[1,\r')
  await person.sees(/speed dist\n.*\nR [\d.]+>$/)
  await person.press('{\r6 * 7\r}\r')
  await person.sees(/\[1\] 42\n/)
})

test('sent and pasted code stays as it is, even when a bracket of it comes alone', async (t) => {
  const person = await openConfigured(t, NO_HINTS)
  for (const [sent, code] of [
    ['f(g("', 'f(g("'],
    ['f(\r1,\r  2', 'f(\n1,\n  2'],
    [paste('{\n('), '{\n('],
  ]) {
    person.type(sent)
    await assertTyped(t, person, code)
  }
  await person.press('{\r')
  person.type('x <- c(1,\r2)\rsum(x)\r}\r')
  await person.sees(/\[1\] 3\nR [\d.]+>$/)

  for (const options of [{ args: ['--no-auto-match'] }, {}]) {
    const literal = await openConfigured(t, options.args ? '' : 'editor.auto_match = false', options)
    await literal.press('f(\r"')
    await assertTyped(t, literal, 'f(\n"')
  }
})

test('a hint takes the place of the waiting closers, and can be limited to the folder', async (t) => {
  const person = await openConfigured(t, 'editor.auto_suggestions = "cwd"')
  for (const line of ['nchar("here")', ':pushd ..', 'nchar("elsewhere")', ':popd']) await person.enter(line)
  await person.press('nchar("')
  await person.sees(/> nchar\("here"\)$/)
  await person.press(keys.right, '\r')
  t.truthy(await person.sees(/"here"\)\n\[1\] 4\nR [\d.]+>$/))
})

test('Tab completes packages, folders and the variables of a debugged frame, in a menu of 10 rows', async (t) => {
  const person = await openConfigured(t, NO_HINTS)
  person.scratch.write('work/my data/sub/file', '')
  person.scratch.write('work/my file', '')
  for (const [typed, completed] of [
    ['library(splin', 'library(splines'],
    [':cd my', ':cd my data/'],
    [':pushd my data/', ':pushd my data/sub/'],
  ]) {
    person.type(`${typed}\t`)
    await assertTyped(t, person, completed)
  }
  await person.enter('as.a_variable <- 1')
  person.type('as.\t')
  await person.sees(/> as\.\n *as\.a_variable\n( *as\.\S+\(\)\n){8} *as\.\S+\(\)$/)
  person.type(keys.ctrl('c'))
  await person.atPrompt()

  person.type('(function(only_here) browser())(42)\r')
  await person.sees(/Browse\[1\]>$/)
  person.type('only_h\t')
  await person.sees(/> only_here$/)
  person.type('\r')
  t.truthy(await person.sees(/\[1\] 42\nBrowse/))
})

test("the prompt has its placeholders and colours, and follows R's options", async (t) => {
  const person = await openConfigured(
    t,
    `prompt.format = "{status}{cwd_short} {shell} {cwd} {duration}{nope} R {version}> "
    prompt.status.symbol.success = "ok "
    editor.highlight_matching_bracket = true
    [colors]
    prompt = { main = "LightBlue", status.success = { Fixed = 99 } }
    r = { identifier = { Rgb = [0, 255, 128] }, matching_bracket = "Red" }`,
    { env: { SHELL: '/bin/dash' } },
  )
  t.true(person.screen.includes(`\nok work dash ${person.scratch.cwd} {nope} R`))
  t.deepEqual([person.colorOf('ok '), person.colorOf('work dash')], [99, 12])
  await person.enter('setwd(".."); Sys.sleep(2)')
  t.regex(person.screen, new RegExp(` dash ${person.scratch.folder} \\d+s\\{nope\\} R [\\d.]+>$`))
  person.type('zebra[1]')
  await person.sees(/zebra\[1\]$/)
  t.deepEqual([person.colorOf('zebra'), person.colorOf('[1]')], [0x00ff80, 1])

  person.type(`${keys.ctrl('u')}options(prompt = "{mine}$ ", continue = "... ")\rc(\r`)
  t.truthy(await person.sees(/\n\{mine\}\$ c\(\n\.\.\.$/))
})

// Only Linux counts how often a thread wakes.
if (process.platform === 'linux') {
  test('an idle prompt sleeps until a key comes', async (t) => {
    const person = await openConsole(t)
    const folder = `/proc/${person.pty.pid}/task`
    const wakes = () =>
      readdirSync(folder).map((id) => /^voluntary_ctxt_switches:.*/m.exec(readFileSync(`${folder}/${id}/status`))[0])
    const isStill = async () => {
      const before = wakes().join()
      await person.scratch.run('sleep', ['0.2'])
      return wakes().join() === before
    }
    t.true(await waitFor(isStill))
  })
}
