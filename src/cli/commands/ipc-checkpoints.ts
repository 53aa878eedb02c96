import { resolve } from 'node:path'

import { Command, Option, UsageError } from 'clipanion'

import { limits } from '../../protocol/limits.js'
import { integerOption } from '../options.js'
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
      'With no id, it is the latest checkpoint. Files stay as they are unless you pass --files, and `lost` names what did not survive. A person at the console is asked first.',
    examples: [['Go back', '$0 ipc rollback "$id"']],
  })

  id = Option.String({ required: false, name: 'id' })
  files = filesOption()

  protected act(): Promise<void> {
    return this.session.printAnswer('rollback', { checkpoint: this.id, files: this.files })
  }
}

export class UndoCommand extends SessionCommand {
  static override paths = [['ipc', 'undo']]
  static override usage = Command.Usage({
    description: 'Put the workspace back as it was before the last requests',
    details:
      'It needs a console, or a session that was started with --recover. Files stay as they are unless you pass --files. A person at the console is asked first.',
    examples: [
      ['Undo the last request, and what it did to files', '$0 ipc undo --files'],
      ['Take that back', '$0 ipc undo --redo'],
    ],
  })

  steps = integerOption('--steps', 'How many requests to undo. The default is 1', 1)
  files = filesOption()
  redo = Option.Boolean('--redo', { description: 'Take the last undo back, with its files' })

  protected act(): Promise<void> {
    const { steps, files, redo } = this
    if (redo && (steps !== undefined || files !== undefined))
      throw new UsageError('--redo takes back the whole of the last undo, so it goes with neither --steps nor --files.')
    return redo ? this.session.printAnswer('redo', {}) : this.session.printAnswer('undo', { steps, files })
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

function filesOption(): boolean | undefined {
  return Option.Boolean('--files', { description: 'Put files back too. That needs the sandbox, on Linux' })
}
