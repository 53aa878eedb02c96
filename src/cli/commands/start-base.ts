import { resolve } from 'node:path'

import { Command, Option, UsageError } from 'clipanion'

import type { RChoice } from '../../config/r/resolve.js'
import { limits } from '../../protocol/limits.js'
import { integerOption, restoreOption, vanillaOption } from '../options.js'

/** A command that reads the config and chooses an R. */
export abstract class ChoosingCommand extends Command {
  config = Option.String('-c,--config', { description: 'The config file to use' })
  rHome = Option.String('--r-home', { description: 'The R to run: its R_HOME, or a folder that holds bin/R' })
  rVersion = Option.String('--with-r-version', {
    description: 'The R to run: a version, a range, or a name known to rig',
  })
  noOverrides = Option.Boolean('--no-r-source-overrides', false, { description: "Ignore this folder's choice of R" })
  noAutoDiscovery = Option.Boolean('--no-r-auto-discovery', false, { hidden: true })

  get rChoice(): RChoice {
    const rHome = this.rHome ?? (process.env.ARF_R_HOME || undefined)
    const rVersion = this.rVersion ?? (process.env.ARF_R_VERSION || undefined)
    if (rHome !== undefined && rVersion !== undefined) {
      throw new UsageError(
        'Choose R by its home (--r-home, ARF_R_HOME) or its version (--with-r-version, ARF_R_VERSION), not both.',
      )
    }
    return { rHome, rVersion, noOverrides: this.noOverrides, noAutoDiscovery: this.noAutoDiscovery }
  }
}

/** A command that starts a session. */
export abstract class StartingCommand extends ChoosingCommand {
  historyDir = Option.String('--history-dir', { description: 'The folder of the history database' })
  noHistory = Option.Boolean('--no-history', false, { description: 'Keep history in memory only' })

  restoreFrom = restoreOption()

  bind = Option.String('--ipc-bind', { description: 'The path of the socket' })
  pidFile = Option.String('--ipc-pid-file', { description: 'Write the pid here, and remove it at exit' })
  allowedFunctions = Option.Array('--ipc-eval-allow-function', [], {
    description: 'Let silent evaluation call this function or operator; repeatable',
  })
  unrestricted = Option.Boolean('--ipc-eval-unrestricted', false, { description: 'Let silent evaluation run anything' })
  requestBytes = integerOption(
    '--max-request-bytes',
    'The largest request (default 16 MiB)',
    1024,
    limits.settableBytes,
  )
  outputBytes = integerOption(
    '--max-output-bytes',
    'The most output in one reply (default 64 MiB)',
    1024,
    limits.settableBytes,
  )

  vanilla = vanillaOption()
  noEnviron = Option.Boolean('--no-environ', false, { description: 'Start R without .Renviron' })
  noSiteFile = Option.Boolean('--no-site-file', false, { description: 'Start R without Rprofile.site' })
  noInitFile = Option.Boolean('--no-init-file', false, { description: 'Start R without .Rprofile' })
  maxConnections = Option.String('--max-connections', { description: 'Passed to R' })
  maxPpsize = Option.String('--max-ppsize', { description: 'Passed to R' })
  minNsize = Option.String('--min-nsize', { description: 'Passed to R' })
  minVsize = Option.String('--min-vsize', { description: 'Passed to R' })

  get image(): string | undefined {
    return this.restoreFrom === undefined ? undefined : resolve(this.restoreFrom)
  }

  get rArgs(): string[] {
    const given = {
      '--vanilla': this.vanilla,
      '--no-environ': this.noEnviron,
      '--no-site-file': this.noSiteFile,
      '--no-init-file': this.noInitFile,
      '--max-connections': this.maxConnections,
      '--max-ppsize': this.maxPpsize,
      '--min-nsize': this.minNsize,
      '--min-vsize': this.minVsize,
    }
    return Object.entries(given).flatMap(([flag, value]) =>
      value === true ? [flag] : value ? [`${flag}=${value}`] : [],
    )
  }
}
