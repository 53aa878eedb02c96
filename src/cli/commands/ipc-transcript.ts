import { Command, Option } from 'clipanion'

import { exchange } from '../../client/exchange.js'
import { limits } from '../../protocol/limits.js'
import type { Notice } from '../../protocol/results.js'
import { integerOption } from '../options.js'
import { print, printJson } from '../output.js'
import { SessionCommand } from './ipc-base.js'

export class TranscriptCommand extends SessionCommand {
  static override paths = [['ipc', 'transcript']]
  static override usage = Command.Usage({
    description: 'List the recent commands, with who ran each and what came of it',
    details: 'It answers while R is busy. With `--follow`, an entry that is still running comes again as it changes.',
    examples: [
      ['See the last error', "$0 ipc transcript | jq -r '[.entries[].error // empty] | last'"],
      ['Watch the session', '$0 ipc transcript --follow | jq -r .command'],
    ],
  })

  since = integerOption('--since', "Only what came after an earlier reply's cursor", 0)
  limit = integerOption('--limit', 'Only so many of the newest entries', 1)
  follow = Option.Boolean('--follow', false, {
    description: 'Print each entry as a line of JSON, until the session ends',
  })

  protected async act(): Promise<void> {
    const { since, limit, follow } = this
    if (!follow) return printJson(await this.session.ask('transcript', { since, limit }, limits.defaultTimeoutMs))
    const socket = await this.session.findSocket()
    await new Promise((resolve, reject) => {
      const onNotice = ({ params }: Notice) => print(`${JSON.stringify(params)}\n`).catch(reject)
      exchange(socket, 'transcript', { since, limit, follow }, { onNotice }).then(resolve, reject)
    })
  }
}
