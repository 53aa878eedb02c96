import { createHash, randomBytes } from 'node:crypto'
import { existsSync, readFileSync } from 'node:fs'

import { startUnrestricted } from '../helpers/headless.js'
import { waitUntilGone } from '../helpers/processes.js'
import { arfBin } from '../helpers/scratch.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const NO_FORK = 'assign(".Devices", list("null device", "X11"), baseenv())'
const WAIT =
  'cat(Sys.getpid(), file = "pid.new"); invisible(file.rename("pid.new", "pid")); while (!file.exists("go")) Sys.sleep(0.01)'

async function start(t, args, options) {
  const server = await startUnrestricted(t, args, options)
  const { scratch } = server
  let count = 0
  const spawn = (code, { flags = [], ...spawning } = {}) => {
    const path = scratch.write(`work/${++count}.R`, code)
    return scratch.spawn(process.execPath, [arfBin, 'ipc', 'run', '--fork', ...flags, path], spawning)
  }
  const waitingPid = () =>
    waitFor(() => scratch.has('work/pid')).then(() => Number(readFileSync(scratch.path('work/pid'))))
  return { server, scratch, spawn, waitingPid, run: (code, spawning) => spawn(code, spawning).done }
}

for (const [kind, setUp] of Object.entries({ fork: '', image: NO_FORK })) {
  test(`a script has the workspace and the caller's surroundings, and leaves no trace (${kind})`, async (t) => {
    const { server, scratch, run } = await start(t, [], { env: { STEP: 'start', ONLY_AT_START: 'yes' } })
    await server.evaluate(
      `x <- 1; set.seed(1); Sys.setenv(FROM_SETUP = "kept"); .Last <- function() cat("session's"); ${setUp}`,
    )
    const code = `x <- x + 1
cat(x, Sys.getenv(c("STEP", "ONLY_AT_START", "FROM_SETUP"), "unset"), basename(getwd()), readLines("stdin"), "\\n")
cat(runif(1), tempdir())`
    const options = { env: { STEP: 'a "b" $c' }, cwd: scratch.path('home'), input: 'piped\n' }
    const results = await Promise.all([run(code, options), run(code, options)])
    const [first, second] = results.map(({ stdout }) => stdout.split('\n')[1].split(' '))
    // An image holds no variable's value, since that may be a secret.
    const [fromSetup, warning] =
      kind === 'fork' ? ['kept', /^$/] : ['unset', /lost the environment variable FROM_SETUP/]
    for (const { stdout, stderr, code: status } of results) {
      t.deepEqual([stdout.split('\n')[0], status], [`2 a "b" $c unset ${fromSetup} home piped `, 0])
      t.regex(stderr, warning)
    }
    t.not(first[0], second[0])
    t.not(first[1], second[1])
    t.false(existsSync(first[1]))
    t.is(await server.text('x, Sys.getenv("STEP"), runif(1)'), '1 start 0.2655087')
  })
}

test("a fork ends as Rscript's process does, and the session goes on", async (t) => {
  const { server, scratch, run } = await start(t)
  await server.evaluate('own <- new.env(); reg.finalizer(own, function(e) cat("not yours"), TRUE)')
  const inPackage =
    'local(reg.finalizer(asNamespace("stats"), function(e) cat("finalized\\n"), TRUE), new.env(parent = asNamespace("stats")))'
  for (const code of [
    `.Last <- function() cat("last\\n"); invisible(${inPackage}); quit(status = 3)`,
    '.Internal(quit("no", 5, FALSE))',
    '.Internal(quit("no", 0, FALSE))',
  ]) {
    const { code: status, stdout } = await scratch.run('Rscript', ['-e', code])
    t.like(await run(code), { code: status, stdout })
  }
  const killed = await run('cat("before"); tools::pskill(Sys.getpid(), tools::SIGKILL)')
  t.like(killed, { code: 137, stdout: 'before' })
  t.regex(killed.stderr, /\.R: R was killed by SIGKILL\n$/)
  t.regex((await run('\nstop("bad")')).stderr, /\.R:2: Error: bad\n/)
  t.like(await server.rpc('run_fork', { code: '.Internal(quit("no", 5, FALSE))', path: 'a.R' }), {
    error: { message: 'R exited with status 5', data: { status: 5, workspace: 'kept' } },
  })
  t.regex((await server.rpc('run_fork', { code: '1', path: 'a.R', env: { 'A=B': '' } })).error.message, /env/)
  t.is(await server.value('is.environment(own)'), '[1] TRUE')
})

test('stdin is read only when the script asks, whole, and with no wait for its end', async (t) => {
  const { scratch, run } = await start(t)
  const input = randomBytes(1_000_000)
  const code = 'writeBin(readBin(file("stdin", "rb"), "raw", 2e6), "copy"); cat(tools::md5sum("copy"))'
  t.is((await run(code, { input })).stdout, createHash('md5').update(input).digest('hex'))
  scratch.write('work/quiet.R', 'cat(commandArgs(TRUE))')
  scratch.write('work/first.R', 'cat(readLines(file("/dev/stdin", raw = TRUE), 1))')
  const loop =
    'printf "a\\nb\\n" | while read -r word; do arf ipc run --fork quiet.R "$word"; done; arf ipc run --fork first.R < <(yes)'
  t.like(await scratch.shell(loop), { code: 0, stdout: 'aby' })
})

test('the session is free meanwhile, labels its log, and finishes a fork before it shuts down', async (t) => {
  const { server, scratch, spawn, waitingPid } = await start(t)
  const child = spawn(`cat("one\\ntw"); ${WAIT}; cat("o\\n")`)
  await waitingPid()
  await waitFor(() => server.child.out.endsWith('tw'))
  await server.evaluate('cat("own\\n")', { visible: true })
  const { entries } = await server.result('history')
  t.regex(entries.at(-1).command, /^# in a fork: ".*1\.R"\ncat/)
  await server.result('shutdown')
  t.regex((await server.rpc('run_fork', { code: '1', path: 'late.R' })).error.message, /shutting down/)
  scratch.write('work/go', '')
  t.like(await child.done, { code: 0, stdout: 'one\ntwo\n' })
  const label = `[${scratch.path('work/1.R')}]`
  t.true((await server.child.done).stdout.endsWith(`\n${label} one\n${label} tw\nown\n${label} o\n`))
})

for (const [how, stop, status] of [
  ['Ctrl+C', (child) => child.kill('SIGINT'), 130],
  ["its caller's death", (child) => child.kill('SIGKILL'), null],
  ['a forced shutdown', (_, server) => server.result('shutdown', { force: true }), 130],
]) {
  test(`a fork ends at ${how}`, async (t) => {
    const { server, spawn, waitingPid } = await start(t)
    const child = spawn(`.Last <- function() { ${WAIT} }`)
    const pid = await waitingPid()
    await stop(child, server)
    t.like(await child.done, { code: status })
    await waitUntilGone(pid)
  })
}

test("a confined fork stays confined, and gets none of its caller's secrets", async (t) => {
  const { scratch, run } = await start(t, ['--sandbox', '--recover', '--max-memory', '1G'])
  const env = { API_TOKEN: 'hunter2', STEP: 'tests', https_proxy: 'http://127.0.0.1:9', R_LIBS: '/nowhere' }
  const { stdout, stderr } = await run(
    `cat(Sys.getenv(c("API_TOKEN", "STEP"), "unset"), Sys.getenv(c("https_proxy", "R_LIBS")) == c("http://127.0.0.1:9", "/nowhere"), readLines("stdin"))
writeLines("a", tempfile()); writeLines("a", "made"); writeLines("a", "~/escaped")`,
    { env, input: 'piped\n' },
  )
  t.is(stdout, 'unset tests FALSE FALSE piped')
  t.regex(stderr, /--allow-env API_TOKEN/)
  t.deepEqual([scratch.has('work/made'), scratch.has('home/escaped')], [true, false])
})
