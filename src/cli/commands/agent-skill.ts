import { Command, Option } from 'clipanion'

import { installSkill, writeSkill } from '../../agent/skill.js'
import { print } from '../output.js'
import { describeTool, usualTools } from './agent-tools.js'

export class AgentSkillCommand extends Command {
  static override paths = [['agent', 'skill']]
  static override usage = Command.Usage({
    description: 'Print a SKILL.md that teaches an agent these commands',
    examples: [
      ['Teach Claude Code and Codex', '$0 agent skill --install'],
      ['Keep it with a project', '$0 agent skill > .agents/skills/arf/SKILL.md'],
    ],
  })

  install = Option.Boolean('--install', false, { description: 'Put it where Claude Code and Codex look for skills' })

  async execute(): Promise<void> {
    const tools = usualTools()
      .map(describeTool)
      .map(({ name, operands, summary }): [string, string] => [`arf ${name} ${operands}`.trim(), summary])
    const text = writeSkill([...tools, ['arf agent stop', 'End the session']])
    await print(this.install ? `${installSkill(text).join('\n')}\n` : text)
  }
}
