import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createInterface } from 'node:readline'

import { systems } from './sandbox.js'
import { root } from './scratch.js'

/** Starts a pool on one kind of system, and returns its `acquire`. A session's `say(code)` gives its output or its error. */
export function startPoolService(t, scratch, system, options) {
  const script = [process.execPath, `${root}__test__/fixtures/pool-service.js`, JSON.stringify(options)]
  const [command, ...args] = [...systems[system](scratch), ...script]
  const child = spawn(command, args, { cwd: scratch.cwd, env: scratch.env, stdio: ['pipe', 'pipe', 'inherit'] })
  const [closed, replies] = [once(child, 'close'), createInterface({ input: child.stdout })[Symbol.asyncIterator]()]
  t.teardown(() => (child.stdin.end(), closed))

  const send = async (session, method, ...given) => {
    child.stdin.write(`${JSON.stringify({ session, method, args: given })}\n`)
    const { value, error } = JSON.parse((await replies.next()).value)
    if (error) throw new Error(error)
    return value
  }
  return async (acquireOptions = {}) => {
    const session = await send(undefined, 'acquire', acquireOptions)
    const call = (method, ...given) => send(session, method, ...given)
    const say = (code) =>
      call('eval', code).then(
        ({ stdout, stderr }) => (stdout + stderr).trim(),
        ({ message }) => message,
      )
    return { call, say }
  }
}
