import { readdirSync, readFileSync } from 'node:fs'
import { EOL } from 'node:os'

import { rHomeArgs, startHeadless, startUnrestricted } from '../helpers/headless.js'
import { arfBin, Scratch } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

async function start(t) {
  const server = await startUnrestricted(t)
  const run = (code, args = [], flags = [], options = {}) => {
    server.scratch.write('work/main.R', code)
    return server.scratch.arf(['ipc', 'run', ...flags, 'main.R', ...args], options)
  }
  return { server, scratch: server.scratch, run }
}

test('a script runs as under Rscript, in the live workspace, and needs no allowlist', async (t) => {
  const { scratch } = await startHeadless(t)
  const code =
    '\uFEFF#!/usr/bin/env Rscript\r\nif (!interactive()) kept <- commandArgs(TRUE)\r\nkept\r\nmessage(grep("^--file", commandArgs(), value = TRUE))\r\nwarning("w")\r\nbasename(getwd())\r\n'
  scratch.write('home/main.R', code)
  const options = { cwd: scratch.path('home') }
  const args = ['main.R', '--help', 'a b', '"); quit(', '--pid']
  const { code: status, stdout, stderr } = await scratch.arf(['ipc', 'run', ...args], options)
  scratch.write('home/main.R', code.slice(1).replaceAll('\r', ''))
  const plain = await scratch.run('Rscript', args.with(1, '--hel_'), options)
  t.deepEqual(
    [plain.code, plain.stdout.replaceAll(EOL, '\n'), plain.stderr.replaceAll(EOL, '\n')],
    [status, stdout.replace('help', 'hel_'), stderr],
  )
  const after = await scratch.arf([
    'ipc',
    'eval',
    '--visible',
    'cat(length(kept), interactive(), length(commandArgs(TRUE)), basename(getwd()), is.null(getOption("error")))',
  ])
  t.is(after.json.stdout, '4 TRUE 0 work TRUE')
})

test('an error gives the file, the line and the traceback, and an annotation under GitHub Actions', async (t) => {
  const { run, server } = await start(t)
  const code = 'main <- function() {\n  stop("50% bad\\nnews")\n}\ncat("before")\nmain()\ncat("after")\n'
  t.like(await run(code, [], [], { env: { GITHUB_ACTIONS: 'true' } }), {
    code: 1,
    stdout: 'before\n::error file=main.R,line=2::Error in main(): 50%25 bad%0Anews\n',
    stderr:
      'main.R:2: Error in main(): 50% bad\nnews\nTraceback, outermost call first:\n  1. main() at main.R:5\n  2. stop("50% bad\\nnews") at main.R:2\n',
  })
  for (const [failing, said] of [
    ['1\nf(', /^main.R:3: Error: main.R:3:0: unexpected end of input/],
    ['down <- function() down(); down()', /^main.R:1: Error.*(stack|deeply)/],
    ['options(error = NULL); stop("bare")', /bare/],
    ['stop(simpleCondition("odd"))', /^main.R:1: Error: odd\n$/],
  ]) {
    const { code: status, stderr } = await run(failing)
    t.regex(stderr, said)
    t.not(status, 0)
  }
  t.regex((await server.scratch.arf(['ipc', 'run', 'absent.R'])).stderr, /^arf: cannot read absent.R/)
  t.is(await server.value('c(interactive(), exists("main"))'), '[1] TRUE TRUE')
})

test('quit() ends the script with its status, and keeps the session', async (t) => {
  const { run, server } = await start(t)
  t.like(await run('x <- 1; tryCatch(lapply(1, function(i) base::q("no", 3)), error = identity); x <- 2'), {
    code: 3,
    stdout: '',
    stderr: '',
  })
  t.like(await run('quit(); x <- 3'), { code: 0 })
  t.is(await server.value('x'), '[1] 1')
  t.like((await server.rpc('evaluate', { code: 'quit(status = 4)' })).error, { data: { status: 4 } })
})

test('--plots-dir saves each page, and Ctrl+C or --timeout interrupts', async (t) => {
  const { run, scratch, server } = await start(t)
  t.like(await run('plot(1); plot(2); abline(h = 2); stop()', [], ['--plots-dir', 'out/plots']), { code: 1 })
  t.deepEqual(readdirSync(scratch.path('work/out/plots')), ['main-001.png', 'main-002.png'])
  t.is(readFileSync(scratch.path('work/out/plots/main-002.png')).toString('latin1', 1, 4), 'PNG')

  t.like(await run('cat("begun"); repeat {}', [], ['--timeout', '50']), { code: 4 })
  const child = scratch.spawn(process.execPath, [arfBin, 'ipc', 'run', 'main.R'])
  await waitFor(() => child.out === 'begun')
  child.kill('SIGINT')
  t.like(await child.done, { code: 130 })
  t.is(await server.value('interactive()'), '[1] TRUE')
})

test('with --log-file a session lets go of stderr, and logs what failed', async (t) => {
  const scratch = new Scratch(t)
  scratch.write('work/start.sh', `read -r info < <(arf headless --json --log-file arf.log ${rHomeArgs.join(' ')})`)
  scratch.write('work/main.R', 'stop("it broke")')
  const { stdout } = await scratch.shell(
    'bash start.sh 2>&1 | tee log; arf ipc run main.R || arf ipc shutdown >/dev/null; cat arf.log',
  )
  t.is(stdout, '[main.R] Error: it broke\n')
})

test("a script's sinks and devices end with it, its handler can set the status, and it has no stdin", async (t) => {
  const { run, scratch } = await start(t)
  await run('png("first.png"); plot(1); out <- file("out", "w"); cat("kept", file = out); sink("log"); stop("x")')
  t.is(readFileSync(scratch.path('work/first.png')).toString('latin1', 1, 4), 'PNG')
  t.is(readFileSync(scratch.path('work/out'), 'utf8'), 'kept')
  t.like(await run('cat("seen"); plot(2)', [], ['--plots-dir', 'plots']), { stdout: 'seen' })
  t.deepEqual(readdirSync(scratch.path('work/plots')), ['main-001.png'])

  t.regex((await run('readLines("stdin")')).stderr, /has no stdin/)
  t.like(await run('options(error = function() quit(status = 7)); stop("x")'), { code: 7, stderr: 'Error: x\n' })
})
