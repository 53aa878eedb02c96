import { resolve } from 'node:path'
import { setImmediate } from 'node:timers/promises'

import { Command, Option, UsageError } from 'clipanion'

import type { Session } from '../../api/session.js'
import type { StartOptions } from '../../api/start.js'
import { DEFAULT_LIMITS, LIMIT_RANGES } from '../../tools/limits.js'
import type { TargetInfo } from '../../tools/sought-target.js'
import type { SandboxOptions } from '../../sandbox/options.js'
import { notEnforced } from '../not-enforced.js'
import {
  integerOption,
  memoryOption,
  pidOption,
  readMemoryCap,
  recoverOption,
  restoreOption,
  vanillaOption,
} from '../options.js'
import { allowOption, firstSandboxFlag, isolateOption, netOption, readSandboxFlags } from './sandbox-flags.js'
import { ChoosingCommand } from './start-base.js'

const DEFAULT_MEMORY_SHARE = 0.75

export class McpCommand extends ChoosingCommand {
  static override paths = [['mcp']]
  static override usage = Command.Usage({
    description: 'Serve R to an MCP client, on stdin and stdout',
    details:
      'It starts an R of its own, in a sandbox, unless it is pointed at a running session. There its code is visible, so a person at the console is asked first.',
    examples: [
      ['Give Claude Code an R', '$0 mcp install claude'],
      ["Share the console that is open in the project's folder", '$0 mcp install claude -- --attach'],
    ],
  })

  project = Option.String('--project', {
    description: "The folder for R to work in (default: the client's open folder, or else this one)",
  })
  attach = Option.Boolean('--attach', false, { description: 'Use the one session that was started in the project' })
  pid = pidOption('Use the session with this pid')
  socket = Option.String('--socket', { description: 'Use the session at this socket' })
  vanilla = vanillaOption()
  recover = recoverOption(true)
  restoreFrom = restoreOption()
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

  get namesSession(): boolean {
    return this.pid !== undefined || this.socket !== undefined
  }

  async execute(): Promise<void> {
    const { pid, socket, attach, waitMs = DEFAULT_LIMITS.waitMs, outputChars = DEFAULT_LIMITS.outputChars } = this
    const project = new (await import('../../tools/project.js')).Project(this.project)
    const chosen = [pid !== undefined && { pid }, socket !== undefined && { socket }, attach && { project }].filter(
      (choice) => choice !== false,
    )
    if (chosen.length > 1) throw new UsageError('Give only one of --pid, --socket and --attach.')
    if (this.project !== undefined && this.namesSession)
      throw new UsageError('--project does not go with --pid or --socket, whose session has its own folder.')
    const sandbox = readSandboxFlags(this, true)
    const forOwnR = {
      '--restore-from': this.restoreFrom !== undefined,
      '--max-memory': this.maxMemory !== undefined,
      'The sandbox': this.sandbox === true || firstSandboxFlag(this) !== undefined,
    }
    const [misplaced] = Object.entries(forOwnR).find(([, isGiven]) => isGiven && chosen.length > 0) ?? []
    if (misplaced) throw new UsageError(`${misplaced} is for an R that arf mcp starts itself.`)

    // These start from the folder that arf was started in, which it leaves for the project's.
    for (const flag of ['config', 'rHome', 'restoreFrom'] as const) this[flag] &&= resolve(this[flag])

    const { availableBytes } = await import('../../worker/memory-cap.js')
    const maxMemory = readMemoryCap(this.maxMemory) ?? Math.floor(availableBytes() * DEFAULT_MEMORY_SHARE)
    const onStart = (session: Session) => warn(notEnforced(session.sandbox?.notEnforced, maxMemory))
    const { Workbench } = await import('../../tools/workbench.js')
    const { SoughtTarget } = await import('../../tools/sought-target.js')
    const choice = chosen[0] ?? { project, findR: () => this.#findR(sandbox, maxMemory), onStart }
    const limits = { waitMs, outputChars }
    const bench = new Workbench((hooks) => new SoughtTarget(choice, hooks), limits)
    // Loading the SDK blocks this thread. R's start gets a turn first, so that R loads at the same time.
    await setImmediate()
    await (
      await import('../../mcp/serve.js')
    ).serve(bench, bench.target.isOwn ? { sandbox, maxMemory, recover: this.recover } : undefined, limits)
  }

  async #findR(sandbox: SandboxOptions | false, maxMemory: number): Promise<StartOptions & TargetInfo> {
    const { chooseHistoryPlace } = await import('../../config/history-place.js')
    const { r, loaded } = await (await import('../settings.js')).readSettings(this)
    warn(r.warnings)
    return {
      rHome: r.r_home,
      foundVersion: r.resolved_version,
      args: this.vanilla ? ['--vanilla'] : [],
      recover: this.recover,
      restore: this.restoreFrom,
      sandbox,
      maxMemory,
      ownerPaths: { ownersFiles: [loaded.path], history: chooseHistoryPlace({}, loaded).path },
    }
  }
}

function warn(warnings: string[]): void {
  for (const warning of warnings) process.stderr.write(`Warning: ${warning}\n`)
}
