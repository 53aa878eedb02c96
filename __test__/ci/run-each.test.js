import { readdirSync } from 'node:fs'

import { startUnrestricted } from '../helpers/headless.js'
import { arfBin } from '../helpers/scratch.js'
import { keys, Terminal } from '../helpers/terminal.js'
import { test } from '../helpers/test.js'
import { waitFor } from '../helpers/wait.js'

const waitForFile = (name) => `while (!file.exists("${name}")) Sys.sleep(0.01)`
const withoutTimes = (text) => text.replace(/[\d.]+ s\b/g, 'T')

async function start(t, files) {
  const server = await startUnrestricted(t)
  const { scratch } = server
  for (const [name, code] of Object.entries(files)) scratch.write(`work/${name}`, code)
  return { server, scratch, runEach: (args, options) => scratch.arf(['ipc', 'run-each', ...args], options) }
}

test("scripts run at once, apart, and each one's output stays together", async (t) => {
  const { server, scratch, runEach } = await start(t, {
    'tests/a.R': `\uFEFFx <- x + 1\r\ncat("a1\\n"); ${waitForFile('second')}; message("a2"); cat(x); plot(1); writeLines("", "first")`,
    'tests/b.r': `cat("b1\\n"); writeLines("", "second"); ${waitForFile('third')}; cat(x, "<&\\001\\n"); f <- function() stop("50% \\"bad\\"\\nnews")\nf()`,
    'tests/notes.txt': 'not R',
    'more/a.R': 'plot(2); writeLines("", "third"); tools::pskill(Sys.getpid(), tools::SIGKILL)',
    'more/quits.R': 'quit(status = 2)',
  })
  await server.evaluate('x <- 1')
  const { code, stdout } = await runEach([
    '--jobs',
    '2',
    '--plots-dir',
    'plots',
    '--junit',
    'out/report.xml',
    'tests',
    'more',
  ])
  const text = withoutTimes(stdout)
  t.is(code, 1)
  t.true(text.startsWith('== PASSED tests/a.R (T)\na1\na2\n2\n== '), text)
  t.regex(text, /== FAILED tests\/b.r \(T\)\nb1\n1 <&.?\ntests\/b.r:1: Error in f\(\): 50% "bad"\nnews\nTraceback/)
  t.is(
    text.slice(text.indexOf('\nFailed:')),
    '\nFailed:\n  tests/b.r:1: Error in f(): 50% "bad"\n  more/a.R: R was killed by SIGKILL\n  more/quits.R: It quit with status 2\n1 passed, 3 failed in T\n',
  )
  t.true(readdirSync(scratch.path('work/plots')).includes('a-001.png'))
  const reader = `import xml.etree.ElementTree as tree
suite = tree.parse("out/report.xml").find("testsuite")
print(suite.get("tests"), suite.get("failures"), repr(suite[1].find("failure").get("message")), repr(suite[0].findtext("system-out")))`
  t.like(await scratch.run('python3', ['-c', reader]), {
    stdout: `4 3 'Error in f(): 50% "bad"\\nnews' 'a1\\na2\\n2'\n`,
  })
  t.regex((await server.rpc('rollback')).error.message, /has no checkpoint/)
})

test('a timeout fails one script, --fail-fast stops the rest, and GitHub gets groups and annotations', async (t) => {
  const { scratch, runEach } = await start(t, {
    'slow.R': 'writeLines("", "begun"); repeat Sys.sleep(1)',
    'bad.R': `${waitForFile('begun')}; cat("open line")\nstop("no")`,
    'one/plot.R': 'plot(1)',
    'two/plot.R': 'plot(2)',
  })
  const fast = await runEach(['--jobs', '2', '--fail-fast', 'slow.R', 'bad.R', 'one'], {
    env: { GITHUB_ACTIONS: 'true' },
  })
  t.is(fast.code, 1)
  t.regex(
    withoutTimes(fast.stdout),
    /^::group::FAILED bad.R \(T\)\nopen line\n::endgroup::\nbad.R:2: Error: no\n.*^::error file=bad.R,line=2::Error: no\n::group::STOPPED slow.R .*^1 failed, 1 stopped, 1 skipped in T\n$/ms,
  )
  t.regex((await runEach(['--timeout', '300', 'slow.R'])).stdout, /slow.R: The request timed out after 300 ms/)
  t.like(await runEach(['--plots-dir', 'plots', 'one', 'two']), { code: 0 })
  t.deepEqual(readdirSync(scratch.path('work/plots')), ['plot-001.png', 'plot.2-001.png'])
  for (const [args, said] of [
    [['one', 'absent.R'], /^arf: cannot read absent.R/],
    [['plots'], /^arf: the folder plots has no .R file/],
    [['--junit', 'one', 'one'], /^arf: cannot write one/],
  ]) {
    const { code, stdout, stderr } = await runEach(args)
    t.deepEqual([code, stdout], [2, ''])
    t.regex(stderr, said)
  }
})

test('a terminal shows progress, and Ctrl+C ends every script', async (t) => {
  const endless = (name) => `writeLines("", "${name}"); repeat Sys.sleep(1)`
  const { scratch } = await start(t, { 'a.R': '1', 'b.R': endless('b'), 'c.R': endless('c'), 'd.R': '1' })
  const terminal = new Terminal(t, scratch, [process.execPath, arfBin, 'ipc', 'run-each', '--jobs', '2', '.'])
  await waitFor(
    () =>
      scratch.has('work/b') && scratch.has('work/c') && terminal.screen.endsWith('[1/4] 1 passed. Running b.R, c.R'),
  )
  terminal.type(keys.ctrl('c'))
  t.like(await terminal.exited, { exitCode: 130 })
  await waitFor(() => /\n1 passed, 2 stopped, 1 skipped in/.test(terminal.screen))
  t.notRegex(terminal.screen, /Running/)
})
