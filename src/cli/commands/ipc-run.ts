import { Command, Option } from 'clipanion'

import { ignoring } from '../../debug.js'
import { ArfError } from '../../protocol/errors.js'
import { exitCodeFor } from '../ipc-errors.js'
import { integerOption } from '../options.js'
import { print } from '../output.js'
import { SessionCommand } from './ipc-base.js'

export class RunCommand extends SessionCommand {
  static override paths = [['ipc', 'run']]
  static override usage = Command.Usage({
    description: 'Run a script in the live workspace, as Rscript would',
    details: `
      \`interactive()\` is false, and all that follows the file is for \`commandArgs(TRUE)\`. Output is plain text. An error exits with 1, and \`quit(status = n)\` with that status; the session goes on either way.

      It counts as visible, so it needs no allowlist. A person at the console is asked first.
    `,
    examples: [
      ['Run a script with an argument', '$0 ipc run fit.R data.csv'],
      ['Keep its plots', '$0 ipc run --plots-dir plots report.R'],
    ],
  })

  plotsDir = Option.String('--plots-dir', { description: 'Save each plot in this folder, as NAME-001.png and so on' })
  timeout = integerOption('--timeout', 'Milliseconds before the script is interrupted (default none)', 0)
  file = Option.String({ name: 'file' })
  args = Option.Proxy({ name: 'args' })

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

  protected async act(): Promise<number> {
    return (await import('../run-script-file.js')).runScriptFile(this, () => this.session.findSocket())
  }
}
