import { Command, Option, UsageError } from 'clipanion'

import type { StartOptions } from '../../api/start.js'
import { integerOption, pidOption, recoverOption, restoreOption, vanillaOption } from '../options.js'
import { ChoosingCommand } from './start-base.js'

/** Clients commonly give up on a call after 60 s. */
const DEFAULT_WAIT_MS = 45_000
const DEFAULT_OUTPUT_CHARS = 12_000

export class McpCommand extends ChoosingCommand {
  static override paths = [['mcp']]
  static override usage = Command.Usage({
    description: 'Serve R to an MCP client, on stdin and stdout',
    details:
      'It starts an R of its own, unless it is pointed at a running session. There its code is visible, so a person at the console is asked first.',
    examples: [
      ['Give Claude Code an R', 'claude mcp add r -- $0 mcp'],
      ["Share the console that is open in the project's folder", 'claude mcp add r -- $0 mcp --attach'],
    ],
  })

  attach = Option.Boolean('--attach', false, { description: 'Use the one session that was started in this folder' })
  pid = pidOption('Use the session with this pid')
  socket = Option.String('--socket', { description: 'Use the session at this socket' })
  vanilla = vanillaOption()
  recover = recoverOption(true)
  restoreFrom = restoreOption()
  waitMs = integerOption(
    '--wait',
    `Milliseconds before a call reports on unfinished code (default ${DEFAULT_WAIT_MS})`,
    1,
    2 ** 31 - 1,
  )
  outputChars = integerOption(
    '--max-output-chars',
    `The most output in a reply (default ${DEFAULT_OUTPUT_CHARS})`,
    200,
    10_000_000,
  )

  async execute(): Promise<void> {
    const { pid, socket, attach, waitMs = DEFAULT_WAIT_MS, outputChars = DEFAULT_OUTPUT_CHARS } = this
    const chosen = [
      pid !== undefined && { pid },
      socket !== undefined && { socket },
      attach && { folder: process.cwd() },
    ].filter((choice) => choice !== false)
    if (chosen.length > 1) throw new UsageError('Give only one of --pid, --socket and --attach.')
    if (chosen.length > 0 && this.restoreFrom !== undefined)
      throw new UsageError('--restore-from is for an R that arf mcp starts itself.')

    const { Workbench } = await import('../../mcp/workbench.js')
    // R starts while the SDK loads.
    const bench = new Workbench(chosen[0] ?? { findR: () => this.#findR() }, { waitMs, outputChars })
    await (await import('../../mcp/serve.js')).serve(bench)
  }

  async #findR(): Promise<StartOptions> {
    const { r } = await (await import('../settings.js')).readSettings(this)
    for (const warning of r.warnings) process.stderr.write(`Warning: ${warning}\n`)
    return {
      rHome: r.r_home,
      args: this.vanilla ? ['--vanilla'] : [],
      recover: this.recover,
      restore: this.restoreFrom,
    }
  }
}
