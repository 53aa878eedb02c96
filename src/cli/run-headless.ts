import { findRHome } from '../config/r-home.js'
import { SilentPolicy } from '../policy/policy.js'
import { limits } from '../protocol/limits.js'
import { HeadlessServer } from '../server/headless.js'
import { SessionOutput } from '../server/session-output.js'
import type { HeadlessCommand } from './commands/headless.js'
import { formatJson } from './output.js'

export function runHeadless(flags: HeadlessCommand): Promise<number> {
  const output = new SessionOutput(process.stdout, process.stderr)
  const server = new HeadlessServer({
    launch: { home: findRHome(), args: [], env: process.env, keepChildren: flags.keepChildren },
    policy: new SilentPolicy(flags.unrestricted ? 'unrestricted' : flags.allowedFunctions),
    requestBytes: flags.requestBytes ?? limits.requestBytes,
    outputBytes: flags.outputBytes ?? limits.outputBytes,
    output,
    onReady({ session_type: _, ...session }, ipc_policy) {
      output.announce(flags.json ? formatJson({ ...session, ipc_policy }, process.stdout) : undefined)
      if (flags.json || flags.quiet) return
      output.log(`IPC server listening on: ${session.socket_path}`)
      output.log('Headless mode ready')
    },
  })
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => server.stop(true))
  return server.run()
}
