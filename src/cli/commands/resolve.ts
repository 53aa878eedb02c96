import { Command } from 'clipanion'

import { printJson } from '../output.js'
import { ChoosingCommand } from './start-base.js'

export class ResolveCommand extends ChoosingCommand {
  static override paths = [['r', 'resolve']]
  static override usage = Command.Usage({
    description: 'Print which R would run, and why',
    examples: [['See what a version matches', "$0 r resolve --with-r-version '>=4.2' | jq -r .r_home"]],
  })

  async execute(): Promise<void> {
    const { readSettings } = await import('../settings.js')
    await printJson((await readSettings(this)).r)
  }
}
