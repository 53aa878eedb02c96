import { resolve } from 'node:path'

import { Command, Option } from 'clipanion'

import { listSessions } from '../../discovery/session-files.js'
import { limits } from '../../protocol/limits.js'
import { printJson } from '../output.js'
import { IpcCommand, SessionCommand } from './ipc-base.js'

export class ListCommand extends IpcCommand {
  static override paths = [['ipc', 'list']]
  static override usage = Command.Usage({
    description: 'List the running sessions',
    details:
      'This reads local files, so it works whatever R is doing. With `--socket` it lists only the session there.',
    examples: [['Get the pids', "$0 ipc list | jq '.sessions[].pid'"]],
  })

  protected async act(): Promise<void> {
    const wanted = this.socket === undefined ? undefined : resolve(this.socket)
    const sessions = await listSessions()
    await printJson({ sessions: sessions.filter(({ socket_path }) => wanted === undefined || socket_path === wanted) })
  }
}

export class SessionInfoCommand extends SessionCommand {
  static override paths = [['ipc', 'session']]
  static override usage = Command.Usage({
    description: 'Describe a session, its policy and its R',
    details: 'It answers at once. While R is busy, `r` is null.',
    examples: [['Get the version of R', '$0 ipc session | jq -r .r.version']],
  })

  protected async act(): Promise<void> {
    await printJson(await this.session.ask('session', {}))
  }
}

export class InterruptCommand extends SessionCommand {
  static override paths = [['ipc', 'interrupt']]
  static override usage = Command.Usage({
    description: 'Interrupt the running request, and keep the workspace',
    details: 'That request fails with `R_INTERRUPTED`. If none is running, nothing happens and `interrupted` is false.',
    examples: [['Stop a runaway loop', '$0 ipc interrupt']],
  })

  protected async act(): Promise<void> {
    await printJson(await this.session.ask('interrupt', {}))
  }
}

export class RestartCommand extends SessionCommand {
  static override paths = [['ipc', 'restart']]
  static override usage = Command.Usage({
    description: "Replace a headless session's R with a fresh one",
    details: 'The running request is interrupted and queued ones are refused. It returns once the new R is ready.',
    examples: [['Clear the workspace and unload every package', '$0 ipc restart']],
  })

  protected async act(): Promise<void> {
    await printJson(await this.session.ask('restart', {}, limits.defaultTimeoutMs))
  }
}

export class ShutdownCommand extends SessionCommand {
  static override paths = [['ipc', 'shutdown']]
  static override usage = Command.Usage({
    description: 'Shut a headless session down',
    details: 'The session refuses new work, finishes what it has accepted, and exits.',
    examples: [
      ['Stop when the work is done', '$0 ipc shutdown'],
      ['Stop within five seconds', '$0 ipc shutdown --force'],
    ],
  })

  force = Option.Boolean('--force', false, { description: 'Interrupt the running request and drop the queued ones' })

  protected async act(): Promise<void> {
    await printJson(await this.session.ask('shutdown', { force: this.force }))
  }
}
