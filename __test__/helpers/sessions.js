import { connect, startSession } from 'arf'
import test from 'ava'

import { startUnrestricted } from './headless.js'
import { Sandbox } from './sandbox.js'

/** The options that keep a session of the API inside a sandbox. */
export function sandboxed(sandbox) {
  return { rHome: process.env.ARF_TEST_R_HOME, cwd: sandbox.cwd, env: sandbox.env }
}

export async function startOwn(t, options) {
  const sandbox = new Sandbox(t)
  const r = await startSession({ ...sandboxed(sandbox), ...options })
  t.teardown(() => r.close())
  return { r, sandbox }
}

/** Declares a test twice: for a session of its own, and for one reached through a socket. */
export function forBothWays(title, body, { maxOutputBytes } = {}) {
  test(`${title} (started)`, async (t) => {
    const { r, sandbox } = await startOwn(t, { maxOutputBytes })
    await body(t, r, { sandbox })
  })
  test(`${title} (connected)`, async (t) => {
    const { socket, sandbox } = await startUnrestricted(
      t,
      maxOutputBytes ? ['--max-output-bytes', `${maxOutputBytes}`] : [],
    )
    const r = await connect({ socket })
    t.teardown(() => r.close())
    await body(t, r, { sandbox })
  })
}
