// The four ways to reach a workspace, behind one interface. `send` resolves once the code is queued or running, and its
// `outcome` with `{ stdout }` or with the failure's `code`, `workspace` and `message`.
import { connect } from 'arf'

import { startUnrestricted } from './headless.js'
import { runToEnd, startMcp } from './mcp.js'
import { startOwn } from './sessions.js'
import { waitFor } from './wait.js'

async function startServer(t, recover) {
  const server = await startUnrestricted(t, recover ? ['--recover'] : [], { env: { NODE_DEBUG: 'arf*' } })
  const countQueued = () => server.child.err.match(/\(evaluate\): queued/g)?.length ?? 0
  return {
    server,
    scratch: server.scratch,
    /** Starts a request, and waits until the server's log shows it in the queue, or it has ended without that. */
    async queue(start) {
      const before = countQueued()
      const outcome = start()
      let isOver = false
      void outcome.then(() => (isOver = true))
      await waitFor(() => isOver || countQueued() > before)
      return { outcome }
    },
  }
}

function throughApi(r) {
  return {
    send: (code, options) => r.eval(code, options).catch((error) => error),
    interrupt: () => r.interrupt(),
    restart: () => r.restart(),
  }
}

export const frontEnds = {
  async started(t, recover) {
    const { r, scratch } = await startOwn(t, { recover })
    const api = throughApi(r)
    return { ...api, scratch, send: async (code, options) => ({ outcome: api.send(code, options) }) }
  },

  async connected(t, recover) {
    const { server, scratch, queue } = await startServer(t, recover)
    const r = await connect({ socket: server.socket })
    t.teardown(() => r.close())
    const api = throughApi(r)
    return { ...api, server, scratch, send: (code, options) => queue(() => api.send(code, options)) }
  },

  async cli(t, recover) {
    const { server, scratch, queue } = await startServer(t, recover)
    const ipc = (...args) => scratch.arf(['ipc', ...args, '--socket', server.socket])
    const run = async (code, { timeout } = {}) => {
      const limit = timeout ? ['--timeout', `${timeout}`, '--interrupt-on-timeout'] : []
      const done = await ipc('eval', '--details', ...limit, code)
      if (!done.stdout) {
        const { code: name, message, data } = done.error
        // A failure of the client's own has no data.
        return { code: data?.timeout_ms ? 'TIMEOUT' : name, message, workspace: data ? data.workspace : 'gone' }
      }
      const { stdout, error, workspace } = done.json
      return error === null ? { stdout } : { code: 'R_ERROR', message: error, workspace }
    }
    return {
      server,
      scratch,
      send: (code, options) => queue(() => run(code, options)),
      interrupt: () => ipc('interrupt'),
      restart: () => ipc('restart'),
    }
  },

  async mcp(t, recover) {
    const { server, scratch } = await startServer(t, recover)
    const { run, call, client } = await startMcp(t, ['--socket', server.socket], scratch)
    const send = async (code) => {
      const { status, output, error } = await runToEnd(run, code)
      return status === 'done' ? { stdout: output } : { ...error, status }
    }
    return {
      server,
      scratch,
      async send(code) {
        const outcome = send(code)
        await client.ping()
        return { outcome }
      },
      interrupt: () => call('r_interrupt'),
      // Another client asks for it, since `r_restart` has a reply of its own.
      restart: () => server.result('restart'),
    }
  },
}
