import { setImmediate } from 'node:timers/promises'

import { Command, Option, UsageError } from 'clipanion'

import { pidOption, readMemoryCap } from '../options.js'
import { firstSandboxFlag, readSandboxFlags } from './sandbox-flags.js'
import { ToolsCommand } from './tools-base.js'

export class McpCommand extends ToolsCommand {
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

  get namesSession(): boolean {
    return this.pid !== undefined || this.socket !== undefined
  }

  /** Throws if the flags don't go together. */
  checkFlags(): void {
    const choices = [this.pid !== undefined, this.socket !== undefined, this.attach].filter(Boolean).length
    if (choices > 1) throw new UsageError('Give only one of --pid, --socket and --attach.')
    if (this.project !== undefined && this.namesSession)
      throw new UsageError('--project does not go with --pid or --socket, whose session has its own folder.')
    const forOwnR = {
      '--restore-from': this.restoreFrom !== undefined,
      '--keep': this.keep === true,
      '--max-memory': this.maxMemory !== undefined,
      'The sandbox': this.sandbox === true || firstSandboxFlag(this) !== undefined,
    }
    const [misplaced] = Object.entries(forOwnR).find(([, isGiven]) => isGiven && choices > 0) ?? []
    if (misplaced) throw new UsageError(`${misplaced} is for an R that arf mcp starts itself.`)
    readSandboxFlags(this, true)
    readMemoryCap(this.maxMemory)
  }

  async execute(): Promise<void> {
    this.checkFlags()
    const { pid, socket, attach, limits } = this
    const project = new (await import('../../tools/project.js')).Project(this.project)
    const running = pid !== undefined ? { pid } : socket !== undefined ? { socket } : attach ? { project } : undefined
    const { choice, own } = await this.planOwnR(project, warn)
    const { Workbench } = await import('../../tools/workbench.js')
    const { SoughtTarget } = await import('../../tools/sought-target.js')
    const bench = new Workbench((hooks) => new SoughtTarget(running ?? choice, hooks), limits)
    // Loading the SDK reads every property of `process`. On Windows, Node aborts if its title is read while its console is hidden.
    if (process.platform === 'win32' && Reflect.deleteProperty(process, 'title')) process.title = 'arf'
    // Loading the SDK blocks this thread. R's start gets a turn first, so that R loads at the same time.
    await setImmediate()
    await (await import('../../mcp/serve.js')).serve(bench, bench.target.isOwn ? own : undefined, limits)
  }
}

function warn(warnings: string[]): void {
  for (const warning of warnings) process.stderr.write(`Warning: ${warning}\n`)
}
