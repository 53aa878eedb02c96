import { chmodSync, readFileSync } from 'node:fs'

import { Client } from '../helpers/headless.js'
import { root, Scratch } from '../helpers/scratch.js'
import { arfCommand, keys, openConsole } from '../helpers/terminal.js'
import { test } from '../helpers/test.js'

test('ESS starts it, sends a region, completes and interrupts', async (t) => {
  const scratch = new Scratch(t)
  const program = scratch.write('arf', `#!/bin/sh\nexec '${arfCommand([]).join("' '")}' "$@"\n`)
  chmodSync(program, 0o700)
  const emacs = await scratch.run('emacs', ['--batch', '--load', `${root}__test__/fixtures/ess.el`], {
    env: { ARF_PROGRAM: program },
  })
  t.is(emacs.code, 0, emacs.stderr)
  t.regex(emacs.stdout, /^completions: \("zebra_c" "zebra_count.*\nafter the interrupt: 7 ?\n+escapes: nil\n$/)
})

for (const [name, args, env] of [
  ['TERM=dumb', [], { TERM: 'dumb' }],
  ['--no-readline', ['--no-readline'], {}],
]) {
  test(`with ${name} it is plain R, and can be shared`, async (t) => {
    const person = await openConsole(t, ['--with-ipc', '--no-banner', ...args], { env, ready: /^>$/ })
    const agent = new Client(person.scratch, (await person.scratch.arf(['ipc', 'list'])).json.sessions[0])
    const exchange = async (steps) => {
      for (const [line, screen] of steps) {
        person.type(line)
        await person.sees(screen)
      }
    }
    await exchange([
      ['x <- c(1,\r', /^> x <- c\(1,\n\+$/],
      [keys.ctrl('c'), /\n>$/],
      ['y <- nchar(readline("word? "))\r', /\nword\?$/],
      ['four\r', /four\n>$/],
      ['(function(a) browser())(7)\r', /Browse\[1\]>$/],
      [keys.ctrl('c'), /C\nBrowse\[1\]>$/],
      ['a\r', /\[1\] 7\nBrowse\[1\]>$/],
      ['c\r', /\n>$/],
      ['options(prompt = "R> ")\r', /\nR>$/],
    ])
    for (const [line, reply, screen] of [
      ['y\r', { error: { code: -32006 } }, /Declined.\nR> \[1\] 4\nR>$/],
      ['yes\r', { result: { stdout: '[1] 8\n' } }, /agent> y \* 2\n\[1\] 8\nR>$/],
    ]) {
      const asked = agent.rpc('evaluate', { code: 'y * 2', visible: true })
      await person.sees(/Type yes to approve, any other line declines:$/)
      person.type(line)
      t.like(await asked, reply)
      await person.sees(screen)
    }
    person.type(keys.ctrl('d'))
    t.is((await person.exited).exitCode, 0)
    t.false(person.raw.includes('\x1b'))
  })
}

test('a session watcher that works as the one of vscode-R does is told the new pid after an undo', async (t) => {
  const scratch = new Scratch(t)
  const profile = scratch.write(
    'profile.R',
    `.First <- function() {
      state <- list2env(list(pid = Sys.getpid(), dir_session = file.path(tempdir(), "vscode-R")))
      announce <- function() writeLines(as.character(state$pid), "request.log")
      attach(list(.vsc = state, .vsc.attach = announce), name = "tools:vscode")
      announce()
    }\n`,
  )
  const person = await openConsole(t, ['--no-save', '--no-restore'], { scratch, env: { R_PROFILE_USER: profile } })
  const announced = () => `[1] ${readFileSync(scratch.path('work/request.log'), 'utf8').trim()}`
  const first = await person.enter('Sys.getpid()')
  t.is(announced(), first)
  await person.enter(':undo')
  t.not(announced(), first)
  t.is(await person.enter('Sys.getpid()'), announced())
})
