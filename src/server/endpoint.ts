import { attempt } from '../attempt.js'
import { deferred } from '../deferred.js'
import { Advertisement } from '../discovery/advertisement.js'
import { FileKeeper, type KeptFile } from '../discovery/keeper.js'
import { PidFile } from '../discovery/pid-file.js'
import type { SilentPolicy } from '../policy/policy.js'
import type { SessionEntry } from '../protocol/results.js'
import type { RIdentity } from '../worker/messages.js'
import { Listener } from './listener.js'
import { createMethods } from './methods.js'
import type { MethodContext } from './operation-method.js'
import { SocketFile } from './socket-file.js'

export interface ServerOptions {
  policy: SilentPolicy
  /** Absolute, as is `pidFile`. */
  bind: string | undefined
  pidFile: string | undefined
  requestBytes: number
  outputBytes: number
}

export interface EndpointOptions extends ServerOptions {
  warn(message: string): void
}

/** All that lets clients reach a session: its socket, its session file and its PID file. Each is made again if it is deleted. */
export class Endpoint {
  readonly advertisement: Advertisement
  readonly #workspace: MethodContext['workspace']
  readonly #listener: Listener
  readonly #files: (KeptFile & { remove(): void })[] = []
  readonly #keeper: FileKeeper
  readonly #closing = deferred()

  constructor(
    options: EndpointOptions,
    context: MethodContext,
    entry: Pick<SessionEntry, 'r_version' | 'r_home' | 'cwd' | 'session_type' | 'log_file'>,
  ) {
    const { bind, pidFile, requestBytes, warn } = options
    const methods = createMethods(context, () => this.advertisement.entry, this.#closing.promise)
    this.#workspace = context.workspace
    try {
      const socket = new SocketFile({
        bind,
        listen: (path) => new Listener(path, methods, requestBytes),
        onMove: (path, reason) => {
          this.advertisement.update({ socket_path: path })
          warn(`the socket has moved to ${path}, since ${reason}`)
        },
      })
      this.#listener = socket.listener
      this.#files.push(socket)
      const { r_version, r_home, cwd, ...rest } = entry
      const whole = {
        pid: process.pid,
        r_version,
        r_home,
        socket_path: socket.path,
        cwd,
        started_at: this.#workspace.generation.startedAt,
        ...rest,
        history_session_id: this.#workspace.history.sessionId,
      }
      this.advertisement = new Advertisement(whole, warn)
      this.#files.push(this.advertisement)
      // Whoever sees the PID file can count on the session file.
      if (pidFile !== undefined) this.#files.push(new PidFile(pidFile))
    } catch (error) {
      this.#removeFiles()
      throw error
    }
    const { generation } = context.workspace
    generation.onChange = () => this.advertisement.update({ started_at: generation.startedAt })
    this.#keeper = new FileKeeper([...this.#files], warn)
  }

  /** Call when an R has become ready. */
  advertise({ version, home }: RIdentity): void {
    this.advertisement.update({
      r_version: version,
      r_home: home,
      history_session_id: this.#workspace.history.sessionId,
    })
  }

  /** For a session that has begun to shut down: from now on a file that is deleted stays so. */
  stopRestoring(): void {
    this.#keeper.stop()
  }

  /** Removes the files, and gives clients until `deadline` settles to read the replies that they are owed. */
  async close(deadline: Promise<unknown>): Promise<void> {
    this.stopRestoring()
    this.#closing.resolve()
    this.#removeFiles()
    await this.#listener.close(deadline)
  }

  #removeFiles(): void {
    // A file that can't be removed now is stale, and the next session or `arf ipc list` clears it.
    for (const file of this.#files.splice(0).reverse()) attempt(() => file.remove())
  }
}
