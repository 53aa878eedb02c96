import { Command, Option } from 'clipanion'

import { ignoring } from '../../debug.js'
import { ArfError } from '../../protocol/errors.js'
import { limits } from '../../protocol/limits.js'
import { exitCodeFor } from '../ipc-errors.js'
import { integerOption } from '../options.js'
import { print } from '../output.js'
import { SessionCommand } from './ipc-base.js'

abstract class ScriptCommand extends SessionCommand {
  plotsDir = Option.String('--plots-dir', { description: 'Save each plot in this folder, as NAME-001.png and so on' })
  timeout = integerOption('--timeout', 'Milliseconds before a script is interrupted (default none)', 0)

  protected abstract override act(): Promise<number>

  /** Its failures are plain text too, since they go into the same log. */
  override async execute(): Promise<number> {
    try {
      return await this.act()
    } catch (error) {
      if (!(error instanceof ArfError)) throw error
      await print(`arf: ${error.message}\n`, process.stderr).catch(ignoring('printing an error'))
      return error.code === 'R_INTERRUPTED' ? 130 : exitCodeFor(error)
    }
  }
}

export class RunCommand extends ScriptCommand {
  static override paths = [['ipc', 'run']]
  static override usage = Command.Usage({
    description: 'Run a script in the live workspace or in a fork of it, as Rscript would',
    details: `
      \`interactive()\` is false, and all that follows the file is for \`commandArgs(TRUE)\`. Output is plain text. An error exits with 1, and \`quit(status = n)\` with that status; the session goes on either way.

      It counts as visible, so it needs no allowlist. A person at the console is asked first.
    `,
    examples: [
      ['Run a script with an argument', '$0 ipc run fit.R data.csv'],
      ['Keep its plots', '$0 ipc run --plots-dir plots report.R'],
      ['Leave the workspace as it is', '$0 ipc run --fork check.R'],
    ],
  })

  fork = Option.Boolean('--fork', false, {
    description: "Run in a copy of the workspace, with this command's environment variables and stdin",
  })
  file = Option.String({ name: 'file' })
  args = Option.Proxy({ name: 'args' })

  protected async act(): Promise<number> {
    return (await import('../scripts/run-one.js')).runOne(this, this.session)
  }
}

export class RunEachCommand extends ScriptCommand {
  static override paths = [['ipc', 'run-each']]
  static override usage = Command.Usage({
    description: 'Run many scripts at once, each in a fork of the workspace',
    details: `
      Each script starts with the session's packages and variables, and can't change them. A folder stands for the .R files in it.

      A script's output is printed in one piece when it ends, and a summary comes last. The command exits with 1 if any script failed.
    `,
    examples: [
      ['Run a folder of tests', '$0 ipc run-each tests/test-*.R'],
      ['Stop at the first failure, and write a report for CI', '$0 ipc run-each --fail-fast --junit report.xml tests'],
    ],
  })

  jobs = integerOption('--jobs', 'How many scripts run at once (default one for each core)', 1, limits.scriptForks)
  failFast = Option.Boolean('--fail-fast', false, { description: 'Stop all the scripts when one fails' })
  junit = Option.String('--junit', { description: "Write the results to this file, in JUnit's XML" })
  files = Option.Rest({ name: 'file', required: 1 })

  protected async act(): Promise<number> {
    return (await import('../scripts/run-each.js')).runEach(this, this.session)
  }
}
