import { type BaseContext, Command, Option } from 'clipanion'
import { isEnum } from 'typanion'

import { completionScripts } from '../completion-scripts.js'
import { type CommandTable, describeCommands } from '../descriptions.js'
import { print } from '../output.js'

export class CompletionsCommand extends Command<BaseContext & { commandTable: CommandTable }> {
  static override paths = [['completions']]
  static override usage = Command.Usage({
    description: "Print a script that completes arf's commands in bash, zsh or fish",
    examples: [
      ['In ~/.bashrc', 'eval "$($0 completions bash)"'],
      ['In ~/.zshrc, after compinit', 'eval "$($0 completions zsh)"'],
      ['For fish', '$0 completions fish > ~/.config/fish/completions/arf.fish'],
    ],
  })

  shell = Option.String({ name: 'shell', validator: isEnum(['bash', 'zsh', 'fish'] as const) })

  async execute(): Promise<void> {
    await print(completionScripts[this.shell](await describeCommands(this.context.commandTable)))
  }
}
