import { connect, startSession } from 'arf'

import { startUnrestricted } from './headless.js'
import { Scratch } from './scratch.js'
import { test } from './test.js'

/** The options that keep a session of the API inside a scratch folder. */
export function placedIn(scratch) {
  return { rHome: process.env.ARF_TEST_R_HOME, cwd: scratch.cwd, env: scratch.env }
}

export async function startOwn(t, options) {
  const scratch = new Scratch(t)
  const r = await startSession({ ...placedIn(scratch), ...options })
  t.teardown(() => r.close())
  return { r, scratch }
}

/** Declares a test twice: for a session of its own, and for one reached through a socket. */
export function forBothWays(title, body, { maxOutputBytes } = {}) {
  test(`${title} (started)`, async (t) => {
    const { r, scratch } = await startOwn(t, { maxOutputBytes })
    await body(t, r, { scratch })
  })
  test(`${title} (connected)`, async (t) => {
    const { socket, scratch } = await startUnrestricted(
      t,
      maxOutputBytes ? ['--max-output-bytes', `${maxOutputBytes}`] : [],
    )
    const r = await connect({ socket })
    t.teardown(() => r.close())
    await body(t, r, { scratch, isConnected: true })
  })
}
