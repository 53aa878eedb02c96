import { Command, Option, UsageError } from 'clipanion'

import { ChosenSession } from '../chosen-session.js'
import { reportingErrors } from '../ipc-errors.js'
import { pidOption } from '../options.js'

/** A command whose result and errors are both JSON. */
export abstract class IpcCommand extends Command {
  socket = Option.String('--socket', { description: 'The socket of the session, instead of finding it' })

  /** Prints the result, and may return an exit code. */
  protected abstract act(): Promise<number | void>

  execute(): Promise<number> {
    return reportingErrors(() => this.act())
  }
}

/** A command that talks to one session. */
export abstract class SessionCommand extends IpcCommand {
  pid = pidOption('The session to use, when several are running')

  #session: ChosenSession | undefined

  protected get session(): ChosenSession {
    if (this.socket === '') throw new UsageError('--socket is empty.')
    if (this.socket !== undefined && this.pid !== undefined) throw new UsageError('Give --pid or --socket, not both.')
    return (this.#session ??= new ChosenSession(this))
  }
}
