import { resolve } from 'node:path'

import type { Config } from '../config/schema.js'
import { SilentPolicy } from '../policy/policy.js'
import { limits } from '../protocol/limits.js'
import type { StartingCommand } from './commands/start-base.js'

export interface ServerOptions {
  policy: SilentPolicy
  bind: string | undefined
  pidFile: string | undefined
  requestBytes: number
  outputBytes: number
}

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
