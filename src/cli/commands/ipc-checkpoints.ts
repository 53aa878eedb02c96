import { resolve } from 'node:path'

import { Command, Option } from 'clipanion'

import { limits } from '../../protocol/limits.js'
import { SessionCommand } from './ipc-base.js'

export class CheckpointCommand extends SessionCommand {
  static override paths = [['ipc', 'checkpoint']]
  static override usage = Command.Usage({
    description: 'Note the workspace as it is, for `arf ipc rollback`',
    details: `It prints the checkpoint's \`id\` and \`kind\`. A session keeps up to ${limits.checkpoints}, until they are released.`,
    examples: [
      ['Make a checkpoint', 'id=$($0 ipc checkpoint | jq -r .id)'],
      ['Free its memory', '$0 ipc checkpoint --release "$id"'],
    ],
  })

  release = Option.String('--release', { description: 'Release the checkpoint with this id, and make none' })

  protected act(): Promise<void> {
    const { release } = this
    return release === undefined
      ? this.session.printAnswer('checkpoint', {})
      : this.session.printAnswer('release', { checkpoint: release })
  }
}

export class RollbackCommand extends SessionCommand {
  static override paths = [['ipc', 'rollback']]
  static override usage = Command.Usage({
    description: 'Put the workspace back as it was at a checkpoint',
    details:
      'With no id, it is the latest checkpoint. Files that R wrote stay as they are, and `lost` names what did not survive. A person at the console is asked first.',
    examples: [['Go back', '$0 ipc rollback "$id"']],
  })

  id = Option.String({ required: false, name: 'id' })

  protected act(): Promise<void> {
    return this.session.printAnswer('rollback', { checkpoint: this.id })
  }
}

export class SaveCommand extends SessionCommand {
  static override paths = [['ipc', 'save']]
  static override usage = Command.Usage({
    description: 'Write an image of the workspace, for --restore-from',
    details: '`lost` names what an image cannot hold.',
    examples: [['Save it', '$0 ipc save work.arf']],
  })

  file = Option.String({ name: 'file' })

  protected act(): Promise<void> {
    return this.session.printAnswer('save', { path: resolve(this.file) })
  }
}
