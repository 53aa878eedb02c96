import { Command, Option, UsageError } from 'clipanion'

import { exchange, exchangeJson, type ExchangeOptions } from '../../client/exchange.js'
import { findSession } from '../../client/find-session.js'
import { cliClient } from '../../client/identity.js'
import { ArfError } from '../../protocol/errors.js'
import { limits } from '../../protocol/limits.js'
import type { Params } from '../../protocol/params.js'
import type { Results } from '../../protocol/results.js'
import { errorReport, exitCodeFor } from '../ipc-errors.js'
import { pidOption } from '../options.js'
import { printJson } from '../output.js'

/** A command whose result and errors are both JSON. */
export abstract class IpcCommand extends Command {
  socket = Option.String('--socket', { description: 'The socket of the session, instead of finding it' })

  /** Prints the result, and may return an exit code. */
  protected abstract act(): Promise<number | void>

  async execute(): Promise<number | void> {
    try {
      return await this.act()
    } catch (error) {
      if (!(error instanceof ArfError)) throw error
      await printJson(errorReport(error), process.stderr).catch(() => {})
      return exitCodeFor(error)
    }
  }
}

/** A command that talks to one session. */
export abstract class SessionCommand extends IpcCommand {
  pid = pidOption('The session to use, when several are running')

  #socketPath: string | undefined

  protected async findSocket(): Promise<string> {
    if (this.socket === '') throw new UsageError('--socket is empty.')
    if (this.socket !== undefined && this.pid !== undefined) throw new UsageError('Give --pid or --socket, not both.')
    return (this.#socketPath ??= this.socket ?? (await findSession(this.pid)).socket_path)
  }

  /** For a method that waits its turn behind any running code, and whose timeout the server reports. `keys` are those to print. */
  protected async printAnswer(method: string, params: object, keys?: string[]): Promise<void> {
    const waitMs = limits.defaultTimeoutMs + limits.quickReplyMs
    const result = (await exchangeJson(
      await this.findSocket(),
      method,
      { ...params, ...cliClient() },
      { waitMs },
    )) as Record<string, unknown>
    await printJson(keys ? Object.fromEntries(keys.map((key) => [key, result[key] ?? null])) : result)
  }

  protected async ask<M extends keyof Params>(
    method: M,
    params: Params[M],
    waitMs = limits.quickReplyMs,
    onNotice?: ExchangeOptions['onNotice'],
  ): Promise<Results[M]> {
    return exchange(await this.findSocket(), method, { ...params, ...cliClient() }, { waitMs, onNotice })
  }
}
