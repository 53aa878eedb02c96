import { resolve } from 'node:path'

import { Command, Option } from 'clipanion'

import { integerOption } from '../options.js'
import { printJson } from '../output.js'
import { SessionCommand } from './ipc-base.js'

export class HistoryCommand extends SessionCommand {
  static override paths = [['ipc', 'history']]
  static override usage = Command.Usage({
    description: 'List finished commands, newest first',
    details: 'It answers while R is busy.',
    examples: [
      ["Get this session's commands", "$0 ipc history | jq -r '.entries[].command'"],
      ['Search every session', '$0 ipc history --all-sessions --grep library --since 2026-01-01'],
    ],
  })

  limit = integerOption('--limit', 'The most entries to list (default 50)', 0)
  allSessions = Option.Boolean('--all-sessions', false, { description: "Include other sessions' commands" })
  cwd = Option.String('--cwd', { description: 'Only commands run in exactly this folder' })
  grep = Option.String('--grep', { description: 'Only commands that contain exactly this text' })
  since = Option.String('--since', { description: 'Only commands from this time on: RFC 3339, or a date in UTC' })
  details = Option.Boolean('--details', false, { description: 'Add who ran each command' })

  protected async act(): Promise<void> {
    const { limit, allSessions, grep, since } = this
    const cwd = this.cwd === undefined ? undefined : resolve(this.cwd)
    await printJson(
      await this.session.ask('history', {
        limit,
        all_sessions: allSessions,
        cwd,
        grep,
        since,
        details: this.details || undefined,
      }),
    )
  }
}
