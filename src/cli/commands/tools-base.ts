import { resolve } from 'node:path'

import { Option } from 'clipanion'

import type { Session } from '../../api/session.js'
import type { SandboxOptions } from '../../sandbox/options.js'
import type { Facts } from '../../tools/instructions.js'
import { DEFAULT_LIMITS, LIMIT_RANGES, type ReplyLimits } from '../../tools/limits.js'
import type { Project } from '../../tools/project.js'
import type { FoundR, OwnR } from '../../tools/sought-target.js'
import { notEnforced } from '../not-enforced.js'
import { integerOption, memoryOption, readMemoryCap, recoverOption, restoreOption, vanillaOption } from '../options.js'
import { allowOption, isolateOption, netOption, readSandboxFlags } from './sandbox-flags.js'
import { ChoosingCommand } from './start-base.js'

const DEFAULT_MEMORY_SHARE = 0.75

type Warn = (warnings: string[]) => void

/** A command that serves a model's tools. `arf mcp` and `arf agent` have these flags, and make their R in this way. */
export abstract class ToolsCommand extends ChoosingCommand {
  vanilla = vanillaOption()
  recover = recoverOption()
  restoreFrom = restoreOption()
  keep = Option.Boolean('--keep', {
    description:
      "Keep the workspace for the project's next session (default, unless isolated). --no-keep turns that off",
  })
  noHistory = Option.Boolean('--no-history', false, { description: 'Store no code or data, as --no-keep does' })
  sandbox = Option.Boolean('--sandbox', {
    description: "Confine R's files, network and signals. --no-sandbox turns that off",
  })
  isolate = isolateOption()
  net = netOption()
  allowRead = allowOption('read')
  allowWrite = allowOption('write')
  allowNet = allowOption('net')
  allowEnv = allowOption('env')
  maxMemory = memoryOption('The most memory for R and its children (default three quarters of all)')
  waitMs = integerOption(
    '--wait',
    `The most milliseconds before a call reports on unfinished code (default ${DEFAULT_LIMITS.waitMs})`,
    LIMIT_RANGES.waitMs.least,
    LIMIT_RANGES.waitMs.most,
  )
  outputChars = integerOption(
    '--max-output-chars',
    `The most output in a reply (default ${DEFAULT_LIMITS.outputChars})`,
    LIMIT_RANGES.outputChars.least,
    LIMIT_RANGES.outputChars.most,
  )

  get limits(): ReplyLimits {
    const { waitMs = DEFAULT_LIMITS.waitMs, outputChars = DEFAULT_LIMITS.outputChars } = this
    return { waitMs, outputChars }
  }

  /** Returns how to start an R for the model, and what the model is told of that R. */
  async planOwnR(project: Project, warn: Warn): Promise<{ choice: OwnR; own: NonNullable<Facts['own']> }> {
    // These start from the folder that arf was started in, which it leaves for the project's.
    for (const flag of ['config', 'rHome', 'restoreFrom'] as const) this[flag] &&= resolve(this[flag])

    const sandbox = readSandboxFlags(this, true)
    const { availableBytes } = await import('../../worker/memory-cap.js')
    const maxMemory = readMemoryCap(this.maxMemory) ?? Math.floor(availableBytes() * DEFAULT_MEMORY_SHARE)
    const onStart = (session: Session) => warn(notEnforced(session.sandbox?.notEnforced, maxMemory))
    return {
      choice: { project, findR: () => this.#findR(sandbox, maxMemory, warn), onStart },
      own: { sandbox, maxMemory, recover: this.recover, keeps: this.#keeps },
    }
  }

  /** An isolated R leaves nothing outside its folder, since the same path may go to another user. */
  get #keeps(): boolean {
    return !this.noHistory && (this.keep ?? !this.isolate)
  }

  async #findR(sandbox: SandboxOptions | false, maxMemory: number, warn: Warn): Promise<FoundR> {
    const { chooseHistoryPlace } = await import('../../config/history-place.js')
    const { r, loaded } = await (await import('../settings.js')).readSettings(this)
    warn(r.warnings)
    const history = chooseHistoryPlace({}, loaded).path
    return {
      // The kept steps are a history too.
      keeps: this.#keeps && (history !== undefined || this.keep === true),
      rHome: r.r_home,
      foundVersion: r.resolved_version,
      args: this.vanilla ? ['--vanilla'] : [],
      recover: this.recover,
      restore: this.restoreFrom,
      sandbox,
      maxMemory,
      ownerPaths: { ownersFiles: [loaded.path], history },
    }
  }
}
