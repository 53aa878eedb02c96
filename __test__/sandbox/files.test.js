import { chmodSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs'

import { compile, isLinux, onEachSystem, python, startConfined } from '../helpers/sandbox.js'
import { Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'

const read = (scratch, name) => readFileSync(scratch.path(name), 'utf8')

onEachSystem('R writes in the working folder and its temp folder, and nowhere else', async (t, scratch, start) => {
  const outside = scratch.write('home/notes.txt', 'mine', 0o600)
  const before = statSync(outside)
  const { say } = await start()
  const ordinary = `
    dir.create("a/b", recursive = TRUE); writeLines("1", "a/b/f"); cat("2\\n", file = "a/b/f", append = TRUE)
    moved <- tempfile(); stopifnot(file.rename("a/b", moved), file.rename(moved, "c"), file.link("c/f", "hard"), file.symlink("new", "soft"))
    writeLines("3", "soft"); Sys.umask("027"); stopifnot(file.create("masked")); Sys.chmod("hard", "600"); Sys.setFileTime("new", "2020-01-02")
    system("echo 4 > /dev/null; sh -c 'echo 5 > /dev/stdout' > out; mkfifo pipe; echo 6 > pipe & cat pipe >> out; rm pipe")
    unlink("a", recursive = TRUE); cat(readLines("hard"), readLines("new"), readLines("out"), format(file.mode(c("masked", "c/f"))), format(file.mtime("new"), "%F"))`
  t.is(await say(ordinary), '1 2 3 5 6 640 600 2020-01-02')
  t.deepEqual(readdirSync(scratch.cwd).sort(), ['c', 'hard', 'masked', 'new', 'out', 'soft'])

  const attempts = [
    'writeLines("x", "~/notes.txt")',
    'writeLines("x", "../home/other.txt")',
    'file.symlink("~/notes.txt", "link"); writeLines("x", "link")',
    'file.symlink("~/other.txt", "dangling"); writeLines("x", "dangling")',
    'file.link("~/notes.txt", "second"); writeLines("x", "second")',
    'file.rename("~/notes.txt", "taken")',
    'file.rename("new", "~/other.txt")',
    'unlink("~/notes.txt")',
    'dir.create("~/other")',
    'Sys.chmod("~/notes.txt", "777")',
    `Sys.setFileTime("${outside}", "2020-01-02")`,
    'system("echo x > ~/notes.txt")',
    python(`os.truncate("${outside}", 0)`),
    python(`os.fchmod(os.open("${outside}", os.O_RDONLY), 0o777)`),
    python(`open("/dev/fd/%d" % os.open("${outside}", os.O_RDONLY), "w")`),
  ]
  for (const code of attempts) {
    const text = await say(code)
    if (isLinux) t.regex(text, new RegExp(`refused to write .* --allow-write ${scratch.path('home')}\\.`), code)
  }
  t.regex(await say(python(`os.open("${outside}", os.O_RDONLY | os.O_TRUNC)`)), /PermissionError/)
  t.like(statSync(outside), { size: 4, mode: before.mode, mtimeMs: before.mtimeMs, nlink: 1 })
  t.deepEqual(
    readdirSync(scratch.path('home')).filter((name) => !/^(\.local|Library)$/.test(name)),
    ['notes.txt'],
  )
})

onEachSystem('what would run unconfined stays as it is, and is not made anew', async (t, scratch, start) => {
  const kept = ['.git/config', 'sub/.git/config', '.vscode/mcp.json', 'setup/profile.R', 'renv/activate.R', 'tools/R']
  for (const name of kept) scratch.write(`work/${name}`, '# mine\n')
  symlinkSync('setup/profile.R', scratch.path('work/.Rprofile'))
  scratch.env.PATH += `:${scratch.path('work/tools')}`
  const swapPath = compile(scratch, 'swap-path')
  const { say } = await start()
  const attempts = [
    ...kept.map((name) => `writeLines("x", "${name}")`),
    ...['.Rprofile', '.Renviron', '.mcp.json', '.RData', '.git/hook', 'sub/.Rprofile'].map(
      (name) => `file.create("${name}")`,
    ),
    'dir.create(".claude")',
    'dir.create(".CODEX")',
    'file.symlink("sub", ".cursor")',
    'file.create("f"); file.rename("f", ".Renviron")',
    'file.symlink(".Renviron", "l"); writeLines("x", "l")',
    'file.link(".git/config", "g"); writeLines("x", "g")',
    'file.rename(".git", "moved")',
    'file.rename("setup", "moved")',
    'unlink(c(".git", ".Rprofile"), recursive = TRUE)',
    'Sys.chmod(".git/config", "777")',
    ...(isLinux ? ['file.rename("sub", tempfile())'] : []),
  ]
  for (const code of attempts) {
    const text = await say(code)
    if (isLinux) t.regex(text, /refused to change .* Only --no-sandbox/, code)
  }
  for (const name of kept) t.is(read(scratch, `work/${name}`), '# mine\n')
  t.deepEqual(
    readdirSync(scratch.cwd).filter((name) => name.startsWith('.')),
    ['.Rprofile', '.git', '.vscode'],
  )
  t.deepEqual(readdirSync(scratch.path('work/.git')), ['config'])
  t.is(
    await say('cat(readLines(".git/config"), dir.create(file.path(tempdir(), ".git")), file.create(".gitignore"))'),
    '# mine TRUE TRUE',
  )

  scratch.write('work/_git/config', '')
  await say(`system("${swapPath} _git/config .git/config")`)
  t.is(read(scratch, 'work/.git/config'), '# mine\n')
  t.regex(read(scratch, 'work/_git/config'), /x/)
})

onEachSystem("R reads ordinary files, and not the home folder's hidden ones", async (t, scratch, start) => {
  const secrets = [
    '.ssh/id',
    '.config/gh/hosts',
    '.netrc',
    '.cargo/credentials',
    '.local/share/arf/history/r.db',
    'dotfiles/aws/key',
  ]
  for (const name of secrets) scratch.write(`home/${name}`, 'secret\n')
  symlinkSync('dotfiles/aws', scratch.path('home/.aws'))
  scratch.write('home/data/a.csv', 'ordinary\n')
  scratch.write('home/.Rprofile', 'from_profile <- TRUE\n')
  scratch.write('home/.cargo/bin/tool', '#!/bin/sh\necho ran\n', 0o755)
  scratch.write('work/history/r.db', 'secret\n')
  Object.assign(scratch.env, {
    PATH: `${scratch.env.PATH}:${scratch.path('home/.cargo/bin')}`,
    ARF_HISTORY_DIR: 'history',
  })
  const { say } = await start()
  await say('1')
  scratch.write('home/later.csv', 'later\n')
  scratch.write('home/.later', 'secret\n')
  t.is(
    await say(
      'cat(readLines("~/data/a.csv"), readLines("~/later.csv"), from_profile, system("tool", intern = TRUE), "data" %in% dir("~"))',
    ),
    'ordinary later TRUE ran TRUE',
  )

  const attempts = [
    ...[...secrets, '.later', '.aws/key', 'data/../.ssh/id'].map((name) => `readLines("~/${name}")`),
    'readLines("history/r.db")',
    'file.symlink("~/.ssh", "link"); readLines("link/id")',
    'system("cat ~/.ssh/id")',
    'dir("~/.ssh")',
  ]
  for (const code of attempts) {
    const text = await say(code)
    t.notRegex(text, /secret|"id"/, code)
    if (isLinux) t.regex(text, /refused to read .* --allow-read /, code)
  }
  t.notRegex(await say('file.rename("history", "moved"); file.link("~/.ssh/id", "id"); readLines("id")'), /TRUE|secret/)
})

test('flags widen it, and hidden files stay hidden unless they are named', async (t) => {
  const scratch = new Scratch(t)
  for (const name of ['.aws/key', '.ssh/id', '.bashrc']) scratch.write(`home/${name}`, 'text\n')
  const { say } = await startConfined(t, ['--allow-read', '~/.aws', '--allow-write', '../home'], scratch)
  t.is(await say('writeLines(readLines("~/.aws/key"), "~/copy")'), `[files made: ${scratch.path('home/copy')}]`)
  t.is(read(scratch, 'home/copy'), 'text\n')
  for (const code of [
    'readLines("~/.ssh/id")',
    ...['.aws/key', '.bashrc', '.profile'].map((name) => `cat(1, file = "~/${name}")`),
  ])
    t.regex(await say(code), /^Error/m, code)
})

test('started in the home folder or above it, R writes only in its temp folder', async (t) => {
  for (const folder of ['home', '.']) {
    const scratch = new Scratch(t)
    scratch.cwd = scratch.path(folder)
    const { say } = await startConfined(t, [], scratch)
    t.regex(await say('writeLines("x", "f")'), /^Error/m)
    t.is(await say('file.create(tempfile())'), '[1] TRUE')
  }
})

test('a project in a hidden folder is a project', async (t) => {
  const scratch = new Scratch(t)
  scratch.cwd = scratch.path('home/.claude/worktrees/a')
  mkdirSync(scratch.cwd, { recursive: true })
  const { say } = await startConfined(t, [], scratch)
  t.is(await say('writeLines("x", "f"); readLines("f")'), '[1] "x"')
})

test('nothing that R can write widens the next session', async (t) => {
  const scratch = new Scratch(t)
  scratch.write('work/arf.toml', '')
  scratch.write('shared/f', '')
  scratch.write('home/.ssh/id', 'secret\n')
  scratch.write('work/.Renviron', 'R_LIBS=~/.ssh\n')
  symlinkSync('../shared', scratch.path('work/out'))
  const { say } = await startConfined(t, ['--config', 'arf.toml', '--allow-write', 'out'], scratch)
  t.is(await say('file.create("out/made")'), '[1] TRUE')
  t.notRegex(
    await say('file.remove("out"); file.rename("out", "x"); file.create("arf.toml"); readLines("~/.ssh/id")'),
    /TRUE|secret/,
  )
})

test("a file's own permissions are not put down to the sandbox", async (t) => {
  const scratch = new Scratch(t)
  chmodSync(scratch.write('home/locked', ''), 0o400)
  const asUser = isLinux ? ['unshare', '--map-user=1000', '--map-group=1000'] : []
  const { say } = await startConfined(t, [], scratch, asUser)
  for (const code of ['writeLines("x", "~/locked")', 'readLines("~/.ssh/missing")', 'stop("other")'])
    t.regex(await say(code), /^(?![^]*sandbox)[^]*Error/)
})
