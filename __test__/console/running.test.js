import { readdirSync, readFileSync } from 'node:fs'

import { rHomeArgs } from '../helpers/headless.js'
import { waitUntilGone } from '../helpers/processes.js'
import { Scratch } from '../helpers/scratch.js'
import { arfCommand, keys, openConsole, Terminal } from '../helpers/terminal.js'
import { test } from '../helpers/test.js'

const rPidOf = async (person) => Number((await person.enter('Sys.getpid()')).slice(4))

/** A console started from a shell with job control, which then says whether the terminal's modes were put back. */
async function openFromShell(t, args = []) {
  const scratch = new Scratch(t)
  const shell = new Terminal(t, scratch, ['bash', '--norc', '--noediting', '-i'], { PS1: 'shell$ ', HISTFILE: '' })
  scratch.write(
    'work/run',
    `before=$(stty -g)\n'${arfCommand(args).join("' '")}'\necho "status $? modes $([ "$before" = "$(stty -g)" ] && echo kept)"\n`,
  )
  shell.type('bash run\r')
  await shell.atPrompt()
  return shell
}

test('Ctrl+C interrupts R, or clears the line', async (t) => {
  const person = await openConsole(t)
  // The child speaks for itself, since a Ctrl+C that came before it had started would not reach it.
  for (const code of ['cat("begun\\n"); repeat {}', 'system("echo begun; exec sleep 300")']) {
    person.type(`x <- 1; ${code}\r`)
    await person.sees(/\nbegun$/)
    person.type(keys.ctrl('c'))
    await person.atPrompt()
  }
  person.type('x <- 2')
  await person.sees(/x <- 2$/)
  person.type(keys.ctrl('c'))
  t.is(await person.enter('x'), '[1] 1')
})

test('readline(), menu() and browser() ask the person, and only code is remembered', async (t) => {
  const person = await openConsole(t)
  person.type(
    'f <- function(a) { b <- readline("word? "); n <- menu(c("one", "two")); browser(); paste(a, b, n) }; f(1)\r',
  )
  for (const [prompt, answer] of [
    [/word\?$/, 'private'],
    [/Selection:$/, '2'],
    [/Browse\[1\]>$/, 'a <- c('],
    [/\+$/, '7)'],
    [/Browse\[1\]>$/, 'c'],
  ]) {
    await person.sees(prompt)
    person.type(`${answer}\r`)
  }
  await person.sees(/"7 private 2"\nR/)

  person.type('readline("stop me? "); "not reached"\r')
  await person.sees(/\nstop me\?$/)
  person.type(keys.ctrl('c'))
  await person.atPrompt()
  t.notRegex(person.screen, /\[1\] "not reached"/)
  person.type(`${keys.ctrl('r')}private`)
  t.truthy(await person.sees(/\(search\) private\nPage 1.*total: 0/))
})

test('a password is not shown', async (t) => {
  const person = await openConsole(t)
  person.type('{ system("stty -echo"); p <- readline("secret: "); system("stty echo"); nchar(p) }\r')
  await person.sees(/\nsecret:$/)
  person.type('hunter22\x7f\r')
  await person.sees(/\[1\] 7\n/)
  t.false(person.raw.includes('hunter'))
})

test('a pager and an editor have the real terminal', async (t) => {
  const person = await openConsole(t, [], { env: { PAGER: 'less' } })
  person.type('?median\r')
  await person.sees(/Median Value/)
  person.type('q')
  await person.atPrompt()
  person.type('system("vi -u NONE -n note"); readLines("note")\r')
  await person.sees(/^~\n~/m)
  person.type(`ifrom vi${keys.escape}:wq\r`)
  t.truthy(await person.sees(/\[1\] "from vi"/))
})

for (const [how, more] of Object.entries({ alone: '', 'ahead of more code': '"more"\r' })) {
  test(`a program that is sent ${how} gets the terminal's modes that it expects`, async (t) => {
    const person = await openConsole(t)
    await person.enter('invisible(system("true"))')
    const untilLines = "until stty -a | grep -Eq '(^| )icanon'; do sleep 0.01; done"
    // The first part stands for a pager, and stays for longer than the editor ever holds the line mode off. The second stands
    // for a password prompt.
    person.scratch.write(
      'work/program',
      `before=$(stty -g); stty -icanon -echo min 1 time 0; sleep 1.2; stty -a > modes; stty "$before"
       stty -echo; ${untilLines}; stty echo; echo finished`,
    )
    person.type(`system("sh program")\r${more}`)
    await person.sees(more ? /finished[^]*\[1\] "more"/ : /finished/)
    t.regex(readFileSync(person.scratch.path('work/modes'), 'utf8'), /-icanon/)
  })
}

test('idle callbacks run, and print above what is being typed', async (t) => {
  const person = await openConsole(t)
  const library = person.scratch.compileNative()
  await person.enter(
    `dyn.load("${library}"); invisible(.Call("when_idle", quote({ while (!file.exists("go")) Sys.sleep(0.01); cat("ti", "ck", sep = "") })))`,
  )
  person.type('typing')
  await person.sees(/typing$/)
  person.scratch.write('work/go', '')
  t.truthy(await person.sees(/\ntick\nR [\d.]+> typing$/))
})

test('a profile can prompt', async (t) => {
  const scratch = new Scratch(t)
  scratch.write('work/.Rprofile', 'agreed <- readline("agree? ")\n')
  const person = await openConsole(t, [], { scratch, ready: /agree\?$/ })
  person.type('yes\r')
  t.is(await person.enter('agreed'), '[1] "yes"')
})

test('Ctrl+Z and fg work, at the prompt and while R runs', async (t) => {
  const shell = await openFromShell(t)
  shell.type(`40 + ${keys.ctrl('z')}`)
  await shell.sees(/Stopped.*\nshell\$$/)
  shell.type('fg\r')
  await shell.sees(/> 40 \+$/)
  shell.type('2\r')
  await shell.sees(/\[1\] 42\n/)

  shell.type('cat("wai", "ting\\n", sep = ""); while (!file.exists("go")) Sys.sleep(0.01); 43\r')
  await shell.sees(/waiting$/)
  shell.type(keys.ctrl('z'))
  await shell.sees(/Stopped.*\nshell\$$/)
  shell.type('touch go; fg\r')
  t.truthy(await shell.sees(/\[1\] 43\nR/))
})

test('with no shell to resume it, Ctrl+Z does nothing', async (t) => {
  const person = await openConsole(t)
  person.type(`1${keys.ctrl('z')}2\r`)
  t.truthy(await person.sees(/\[1\] 12\n/))
})

const exits = {
  'Ctrl+D': [0, (shell) => shell.type(keys.ctrl('d'))],
  'q()': [5, (shell) => shell.type('system("stty raw -echo"); q(status = 5)\r')],
  ':quit': [0, (shell) => shell.type(':quit\r')],
  SIGTERM: [0, async (shell) => process.kill(Number(/pid (\d+)/.exec(await shell.enter(':info'))[1]))],
}

for (const [name, [status, leave]] of Object.entries(exits)) {
  test(`${name} runs .Last, and leaves the terminal as it was`, async (t) => {
    const shell = await openFromShell(t)
    await shell.enter('.Last <- function() cat("good", "bye\\n", sep = "")')
    await leave(shell)
    await shell.sees(new RegExp(`goodbye\\s+status ${status} modes kept`))
    t.false(shell.emulator.modes.bracketedPasteMode)
    t.deepEqual(readdirSync(shell.scratch.path('tmp')), [])
  })
}

test('after a crash the person is told, and offered a fresh R', async (t) => {
  const shell = await openFromShell(t, ['--no-recover'])
  shell.type('x <- 1; system("stty raw -echo"); tools::pskill(Sys.getpid(), 11L)\r')
  await shell.sees(/killed by SIGSEGV.*\nStart a fresh R\? \[y\/N\]$/)
  shell.type('y')
  t.is(await shell.enter('exists("x")'), '[1] FALSE')

  process.kill(await rPidOf(shell), 'SIGKILL')
  await shell.sees(/killed by SIGKILL.*\nStart a fresh R\? \[y\/N\]$/)
  shell.type('n')
  t.truthy(await shell.sees(/status 137 modes kept/))
})

test('closing the terminal ends R', async (t) => {
  const person = await openConsole(t)
  const pid = await rPidOf(person)
  person.pty.destroy()
  await waitUntilGone(pid, person.pty.pid)
  t.deepEqual(readdirSync(person.scratch.path('tmp')), [])
})

test('--save and --restore carry the workspace over', async (t) => {
  const first = await openConsole(t, ['--save'])
  first.type('kept <- 3\r:quit\r')
  await first.exited
  t.is(await (await openConsole(t, ['--restore'], { scratch: first.scratch })).enter('kept'), '[1] 3')
})

test('-e, -f and a pipe run without the editor, and fail on an R error', async (t) => {
  const scratch = new Scratch(t)
  const run = (args, input) => scratch.arf([...rHomeArgs, ...args], { input })
  const script = '\uFEFFf <- function() {\r\n  interactive()\r\n}\r\nf()\r\nstop("halt")\r\ncat("after")\r\n'
  for (const result of [
    await run(['-e', script]),
    await run(['-f', scratch.write('s.R', script)]),
    await run([], script),
  ]) {
    t.like(result, { code: 1, stdout: '[1] FALSE\n' })
    t.regex(result.stderr, /halt/)
  }
  t.like(await run(['-e', 'readLines("stdin")', '-e', 'commandArgs(TRUE)', '--args', '--help'], 'piped\n'), {
    code: 0,
    stdout: '[1] "piped"\n[1] "--help"\n',
    stderr: '',
  })
  t.like(await run([], 'quit(status = 4)\n1\n'), { code: 4, stdout: '' })
  t.like(await run([], '1\nc(1,\n'), {
    code: 1,
    stdout: '[1] 1\n',
    stderr: 'Error: unexpected end of input\nExecution halted\n',
  })
  t.like(await run(['-e', '1 2']), { code: 1 })
  for (const args of [['--with-ipc'], ['--ipc-bind', 's'], ['--no-banner', 'headless']])
    t.like(await run(args), { code: 2 })
})

test('Ctrl+C drops the lines that were sent after the one that it stops', async (t) => {
  const person = await openConsole(t)
  person.type('cat("be", "gun\\n", sep = ""); Sys.sleep(300)\rran <- TRUE\r')
  await person.sees(/begun$/)
  person.type(keys.ctrl('c'))
  t.is(await person.enter('exists("ran")'), '[1] FALSE')
})

test('a program started by sent text can read a line', async (t) => {
  const person = await openConsole(t)
  person.type('system("until stty -a | grep -q \' icrnl\'; do :; done; echo ready$?; read x; echo got:$x")\r\n')
  await person.sees(/ready0$/)
  person.type('typed\r')
  t.truthy(await person.sees(/got:typed\n/))
})

test("Ctrl+C drops the browser's unfinished code, and stays in the browser", async (t) => {
  const person = await openConsole(t)
  for (const [typed, prompt] of [
    ['(function(a) browser())(7)\r', /Browse\[1\]>$/],
    ['c(1,\r', /\+$/],
    [keys.ctrl('c'), /Browse\[1\]>$/],
  ]) {
    person.type(typed)
    await person.sees(prompt)
  }
  person.type('a\r')
  t.truthy(await person.sees(/\[1\] 7\nBrowse/))
})

test('a script stops when its reader goes, reads its own lines, and finds its file', async (t) => {
  const scratch = new Scratch(t)
  scratch.write('work/s.R', 'cat(grep("^--file", commandArgs(), value = TRUE))')
  const { stdout } = await scratch.shell(
    `(arf -e 'repeat cat(1, "\\n")' || true) | head -1; printf 'x <- scan(quiet = TRUE)\\n1 2\\n\\nsum(x)\\n' | arf; arf -f s.R`,
  )
  t.is(stdout, '1 \n[1] 3\n--file=s.R')
})

test("an error from inside R's parser is shown once", async (t) => {
  const person = await openConsole(t)
  t.regex(await person.enter('x <- "\\d"'), /^Error: '\\d' is an unrecognized escape[^\n]*$/)
})

test("R's history functions reach the arrow keys, and a task callback sees what was typed", async (t) => {
  const person = await openConsole(t)
  await person.enter(
    'id <- addTaskCallback(function(expr, value, ok, shown) !length(cat(deparse(expr)[1], shown, "\\n")))',
  )
  t.is(await person.enter('1 + 1'), '[1] 2\n1 + 1 TRUE')
  await person.enter('done <- removeTaskCallback(id)')
  t.regex(await person.enter('savehistory("h"); writeLines(readLines("h"))'), /\n1 \+ 1\ndone <- /)

  person.scratch.write('work/old', 'from_file <- 1\n')
  await person.enter('loadhistory("old")')
  person.type(keys.up)
  await person.sees(/> from_file <- 1$/)
})

test('with no display, View() and file.show() of an image print text', async (t) => {
  const person = await openConsole(t)
  t.regex(await person.enter('View(mtcars)'), /^Data: mtcars \(32 rows.*Mazda RX4/s)
  t.regex(await person.enter('png("a.png"); plot(1); x <- dev.off(); file.show("a.png")'), /^a.png is a PNG image/)
})
