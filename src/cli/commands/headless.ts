import { Command, Option } from 'clipanion'

import { memoryOption, RECOVER_DESCRIPTION } from '../options.js'
import { allowOption, isolateOption, netOption } from './sandbox-flags.js'
import { StartingCommand } from './start-base.js'

export class HeadlessCommand extends StartingCommand {
  static override paths = [['headless']]
  static override usage = Command.Usage({
    description: 'Run R with no console, for `arf ipc` and other clients',
    details: `It runs until \`arf ipc shutdown\`, a signal, or R's own exit, and leaves no process behind.`,
    examples: [
      ['Start a session that runs anything', '$0 headless --ipc-eval-unrestricted &'],
      ['Allow a few functions', '$0 headless --ipc-eval-allow-function mean --ipc-eval-allow-function stats::median &'],
      ['Wait until it is ready, in a script', 'read -r info < <($0 headless --json)'],
    ],
  })

  json = Option.Boolean('--json', false, { description: 'Print the session as JSON once it is ready; implies --quiet' })
  quiet = Option.Boolean('--quiet', false, { description: 'Print no status messages' })
  logFile = Option.String('--log-file', { description: "Append arf's messages and R's stderr to this file" })
  recover = Option.Boolean('--recover', { description: `${RECOVER_DESCRIPTION} (default with --keep)` })
  keep = Option.String('--keep', { description: 'Keep the workspace in this file, and begin from what it has' })
  sandbox = Option.Boolean('--sandbox', { description: "Confine R's files, network and signals" })
  isolate = isolateOption()
  net = netOption()
  allowRead = allowOption('read')
  allowWrite = allowOption('write')
  allowNet = allowOption('net')
  allowEnv = allowOption('env')
  maxMemory = memoryOption('The most memory for R and its children, such as 4G')
  keepChildren = Option.Boolean('--keep-children', false, {
    description: "At exit, spare processes that left R's process group",
  })

  async execute(): Promise<number> {
    const { runHeadless } = await import('../run-headless.js')
    return runHeadless(this)
  }
}
