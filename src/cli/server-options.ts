import { resolve } from 'node:path'

import type { Config } from '../config/schema.js'
import { SilentPolicy } from '../policy/policy.js'
import { limits } from '../protocol/limits.js'
import type { ServerOptions } from '../server/endpoint.js'
import type { StartingCommand } from './commands/start-base.js'

export function serverOptions(flags: StartingCommand, config: Config): ServerOptions {
  const allowed = [...(config.ipc?.eval?.allowed_functions ?? []), ...flags.allowedFunctions]
  return {
    policy: new SilentPolicy(flags.unrestricted ? 'unrestricted' : allowed),
    bind: flags.bind === undefined ? undefined : resolve(flags.bind),
    pidFile: flags.pidFile === undefined ? undefined : resolve(flags.pidFile),
    requestBytes: flags.requestBytes ?? limits.requestBytes,
    outputBytes: flags.outputBytes ?? limits.outputBytes,
  }
}
