import { join } from 'node:path'

import { rHomeArgs, startUnrestricted } from './headless.js'

const rscript = process.env.ARF_TEST_R_HOME ? join(process.env.ARF_TEST_R_HOME, 'bin/Rscript') : 'Rscript'

/** A session, and the ways to run one script: `rscript` is the real one, of the R that is being tested. */
export async function startRunners(t, options) {
  const server = await startUnrestricted(t, [], options)
  const { scratch } = server
  const withFile = (run) => (code) => {
    scratch.write('work/main.R', code)
    return run()
  }
  return {
    server,
    scratch,
    rscript: withFile(() => scratch.run(rscript, ['main.R'])),
    session: withFile(() => scratch.arf(['ipc', 'run', 'main.R'])),
    file: withFile(() => scratch.arf([...rHomeArgs, '-f', 'main.R'])),
    expression: (code) => scratch.arf([...rHomeArgs, '-e', code]),
    pipe: (code) => scratch.arf(rHomeArgs, { input: code }),
  }
}

/**
 * Asserts that each script gives Rscript's status and output in each of these ways. `status` guards against a script that
 * fails everywhere for a reason of its own.
 */
export async function assertLikeRscript(t, runners, cases, ways = ['session', 'file']) {
  for (const [status, script] of cases) {
    const expected = await runners.rscript(script)
    t.is(expected.code, status, `Rscript: ${script}\n${expected.stderr}`)
    for (const way of ways) {
      const { code, stdout, stderr } = await runners[way](script)
      // A session words the error that ends a script in its own way, with lines.
      const isWordedOtherwise = way === 'session' && expected.stderr.includes('Execution halted')
      const actual = { code, signal: null, stdout, stderr: isWordedOtherwise ? expected.stderr : stderr }
      t.deepEqual(actual, expected, `${way}: ${script}\n${stderr}`)
    }
  }
}
