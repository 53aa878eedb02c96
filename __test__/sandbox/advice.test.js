// Each kind of refusal is met, its advice is read and followed as a person would, and the code is run again.
import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'

import { startSession } from 'arf'

import { runUntilOutput, WAIT_FOR_GO } from '../helpers/mcp.js'
import { compile, isLinux, python, serve, startConfined, STRACE } from '../helpers/sandbox.js'
import { Scratch } from '../helpers/scratch.js'
import { placedIn, startOwn } from '../helpers/sessions.js'
import { test } from '../helpers/test.js'

const inPython = (code) => `stopifnot(${python(code)} == 0)`
const SHELL_WORD = /'[^']*'|\S+?(?=\.(?:\s|$))/.source

/** Makes what the advice says to make, and returns the flags that it gives, as a shell reads them. */
function follow(text) {
  if (/Only --no-sandbox allows that\./.test(text)) return ['--no-sandbox']
  const advice = new RegExp(`(?:make that (file|folder) and )?start arf with (--allow-\\w+) (${SHELL_WORD})`).exec(text)
  if (!advice) throw new Error(`there is no advice in: ${text}`)
  const [, made, flag, word] = advice
  const value = execFileSync('sh', ['-c', `printf %s ${word}`], { encoding: 'utf8' })
  if (made === 'file') writeFileSync(value, '')
  if (made === 'folder') mkdirSync(value)
  return [flag, value.replace(/^HOST$/, 'db.invalid')]
}

async function listenOn(t, path) {
  const server = createServer()
  await once(server.listen(path), 'listening')
  t.teardown(() => server.close())
  return path
}

/** Returns code for each case, by the flag that it should be told of. */
async function prepareCases(t, scratch) {
  for (const path of ['.aws/config', '.keys/one', "it's $(here)/a", '.tool/old', '.old', 'plain/old', '.config/other'])
    scratch.write(`home/${path}`, 'x\n')
  for (const path of ['.data/old', '.git/config', '.stale']) scratch.write(`work/${path}`, '')
  scratch.write('home/two words $HOME/old', '')
  scratch.env.MY_TOKEN = 'hunter2'
  const [direct, proxied] = [await serve(t), await serve(t)]
  const other = scratch.spawn('sleep', ['300'], { detached: true })
  const socket = await listenOn(t, scratch.path('work/theirs.sock'))
  return {
    '--allow-read': {
      'a hidden file': 'readLines("~/.aws/config")',
      'a hidden folder': 'stopifnot(list.files("~/.keys") == "one", length(list.files("~/.keys")) == 1)',
    },
    '--allow-write': {
      'a new file': 'writeLines("x", "~/plain/new")',
      'removing a file': 'stopifnot(unlink("~/plain/old") == 0)',
      'a path that a shell would change': 'writeLines("x", "~/two words $HOME/new")',
      'a new hidden file': 'writeLines("x", "~/.notes")',
      'a new hidden folder': 'dir.create("~/.store", FALSE); writeLines("x", "~/.store/a")',
      "a program's own settings": 'dir.create("~/.config/tool", FALSE); writeLines("x", "~/.config/tool/a")',
      'replacing a file in a hidden folder':
        'writeLines("x", new <- tempfile(tmpdir = "~/.tool")); stopifnot(file.rename(new, "~/.tool/old"))',
      "the project's hidden data": 'writeLines("x", tempfile(tmpdir = ".data"))',
      'new hidden data': 'dir.create(".cache", FALSE); writeLines("x", ".cache/a")',
    },
    '--allow-net': {
      'a port': `readLines("http://127.0.0.1:${direct.port}")`,
      'a host, by the proxy': `stopifnot(system("curl -sf --noproxy '' http://localhost:${proxied.port}") == 0)`,
      "a host's name": inPython('socket.gethostbyname("db.invalid")'),
    },
    '--allow-env': { 'a secret': 'stopifnot(nzchar(Sys.getenv("MY_TOKEN")))' },
    '--no-sandbox': {
      "git's files": 'writeLines("", ".git/config")',
      'removing a hidden file': 'stopifnot(unlink("~/.old") == 0)',
      "removing the project's hidden file": 'stopifnot(unlink(".stale") == 0)',
      'a Unix socket': inPython(`socket.socket(socket.AF_UNIX).connect("${socket}")`),
      'a Unix datagram socket': inPython('socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)'),
      'a signal': `stopifnot(tools::pskill(${other.pid}, tools::SIGCONT))`,
      "another process's variables": `readBin("/proc/${other.pid}/environ", "raw")`,
    },
  }
}

if (isLinux) {
  test('following the advice in a refusal makes the code work', async (t) => {
    const scratch = new Scratch(t)
    const cases = await prepareCases(t, scratch)
    const { say } = await startConfined(t, [], scratch)
    for (const [expected, group] of Object.entries(cases)) {
      const flags = []
      for (const [title, code] of Object.entries(group)) {
        const advised = follow(await say(code))
        t.is(advised[0], expected, title)
        flags.push(...advised)
      }
      // Sharing one session is quicker, and is sound as long as no case's flag allows what another needs.
      for (const wide of ['', 'home', 'home/.config', 'work']) t.false(flags.includes(scratch.path(wide)), wide)
      const { run, client } = await startConfined(t, flags, scratch)
      for (const [title, code] of Object.entries(group)) {
        const { status, text } = await run(code)
        t.is(status, 'done', `${title}: ${text}`)
        t.notRegex(text, /The sandbox/, title)
      }
      await client.close()
    }
  })

  test("the API's advice names its options", async (t) => {
    const { r, scratch } = await startOwn(t, { sandbox: true })
    const code = 'writeLines("x", "~/notes")'
    const { message } = await t.throwsAsync(r.eval(code))
    const [, list, entries] = /start the session with sandbox: \{ (\w+): (\[.*\]) \}/.exec(message)
    const wider = await startSession({ ...placedIn(scratch), sandbox: { [list]: JSON.parse(entries) } })
    t.teardown(() => wider.close())
    await wider.eval(code)
    t.true(scratch.has('home/notes'))
    await t.throwsAsync(r.eval('writeLines("", ".Rprofile")'), { message: /Only sandbox: false allows that/ })
  })

  test('save.image() is refused before it reads the workspace, and is given a name that works', async (t) => {
    const { say, scratch } = await startConfined(t, [], new Scratch(t))
    await say('delayedAssign("lazy", file.create("was-read"))')
    const [advice] = /save\.image\(".*"\)/.exec(await say('save.image()'))
    t.deepEqual(readdirSync(scratch.cwd), [])
    await say(advice)
    t.deepEqual(readdirSync(scratch.cwd).sort(), ['was-read', 'workspace.RData'])
  })

  test('a refusal is told however the failure shows, and not if nothing came of it', async (t) => {
    const scratch = new Scratch(t)
    for (const path of ['.secret/a', 'kept']) scratch.write(`home/${path}`, 'x\n')
    const { say } = await startConfined(t, [], scratch)
    await say(`
      path <- "~/.secret/a"; kept <- "~/kept"; fetch <- "curl -sS https://updates.invalid 2>&1; true"
      shrug <- function() { suppressWarnings(try(readLines(path), silent = TRUE)); invisible() }`)
    for (const code of [
      'shrug()',
      'answer <- system(fetch, intern = TRUE)',
      'shrug(); message("Loading"); 6 * 7',
      'system(paste("cat", path, "2> /dev/null; echo fine"))',
    ])
      t.notRegex(await say(code), /sandbox/, code)

    for (const code of [
      'shrug(); stop("no settings")',
      'shrug(); warning("no settings")',
      'tryCatch(readLines(path), condition = function(e) cat(conditionMessage(e)))',
      'result <- suppressWarnings(try(readLines(path), silent = TRUE)); cat("done")',
      'system(fetch)',
      'Sys.chmod(kept); cat("done")',
      'list.files(dirname(path))',
      'status <- system(paste("cat", path), ignore.stderr = TRUE); cat("done")',
      'cat(system(paste("cat", path)))',
      'for (each in kept) unlink(each)',
      'cat(length(list.files("~/.secret")))',
    ])
      t.regex(await say(code), /The sandbox refused/, code)
  })

  test('refusals that have one remedy are told once, and a flood of others is cut short', async (t) => {
    const { say } = await startConfined(t, [], new Scratch(t))
    const told = async (code) => (await say(`invisible(suppressWarnings(${code}))`)).match(/^(The sandbox|It) .*/gm)
    t.is((await told('file.create(rep("~/a", 50))')).length, 1)
    t.like((await told('file.create(file.path("~", c(1:50, 1:50)))')).slice(1), ['It refused 49 more.'])
    t.like((await told('file.create(paste0("~/.", 1:500))')).slice(4), ['It refused many more.'])
  })

  test("a server's port is said to be out of reach while it runs, and a cluster's is not", async (t) => {
    const scratch = new Scratch(t)
    const { port, server } = await serve(t)
    await once(server.close(), 'close')
    scratch.write('work/app.R', `socket <- serverSocket(${port}); message("Listening on http://127.0.0.1:${port}")`)
    const { run, say } = await startConfined(t, ['--wait', '300'], scratch)
    t.notRegex(await say(`parallel::stopCluster(parallel::makeCluster(1, port = ${port}))`), /sandbox/)

    let { output } = await runUntilOutput(run, `source("app.R"); ${WAIT_FOR_GO}`)
    while (!output.includes('--allow-net')) output += (await run('')).output
    t.regex(output, new RegExp(`Nothing outside the sandbox can reach port ${port}`))
    const opened = await startConfined(t, follow(output), scratch)
    t.notRegex(await opened.say('source("app.R")'), /sandbox/)
    const page = fetch(`http://127.0.0.1:${port}`)
    await opened.say(`
      client <- socketAccept(socket, blocking = TRUE, open = "r+b")
      while (nzchar(readLines(client, 1))) {}
      cat("HTTP/1.0 200 OK\\r\\n\\r\\nthe app", file = client); close(client)`)
    t.is(await (await page).text(), 'the app')
  })

  test("a kernel that claims Landlock's scopes and refuses them, as some of RHEL 9's do, still confines R", async (t) => {
    const scratch = new Scratch(t)
    const other = scratch.spawn('sleep', ['300'], { detached: true })
    // The first call asks for the version, and the second makes the rules.
    const refusing = ['-e', 'trace=landlock_create_ruleset', '-e', 'inject=landlock_create_ruleset:error=EINVAL:when=2']
    const { say } = await startConfined(t, [], scratch, [...STRACE, ...refusing])
    const signal = `import signal; signal.pidfd_send_signal(os.pidfd_open(${other.pid}), 9)`
    t.regex(await say(python(signal)), /Function not implemented/)
    t.regex(await say(`tools::pskill(${other.pid})`), /refused to signal/)
  })

  test('a system that cannot confine R is told the cause and the remedy', async (t) => {
    const scratch = new Scratch(t)
    const without = compile(scratch, 'without')
    for (const [lacking, message] of [
      ['landlock', /no Landlock.*RHEL 9 .* 9\.6 .*update the kernel/],
      ['landlock-on', /Landlock turned off.*lsm=/],
      ['landlock-allowed', /seccomp profile.*Update the runtime/],
      ['linux', /seccomp user notification.*gVisor.*runc/],
      ['notifications', /seccomp user notification/],
      ['listener', /WSL 2 .* mirrored networking.*networkingMode=nat/],
      ['tracing', /ptrace_scope/],
    ]) {
      const { run, client } = await startConfined(t, [], scratch, [without, lacking])
      const { text } = await run('1')
      t.regex(text, message, lacking)
      t.regex(text, /--no-sandbox/)
      await client.close()
    }
  })
}
