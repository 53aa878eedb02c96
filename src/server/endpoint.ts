import { Advertisement, localTimestamp } from '../discovery/advertisement.js'
import { claimPidFile } from '../discovery/pid-file.js'
import { defaultSocketPath, removeDefaultSocket } from '../discovery/socket-path.js'
import type { SilentPolicy } from '../policy/policy.js'
import type { SessionEntry } from '../protocol/results.js'
import type { Handlers } from './dispatch.js'
import { Listener } from './listener.js'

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

/** All that lets clients reach a session: its socket, its session file and its PID file. */
export class Endpoint {
  readonly advertisement: Advertisement
  readonly #listener: Listener
  readonly #removals: (() => void)[] = []

  constructor(
    options: EndpointOptions,
    entry: Omit<SessionEntry, 'pid' | 'socket_path' | 'started_at'>,
    handlers: Handlers,
  ) {
    const { bind, pidFile, requestBytes, warn } = options
    const path = bind ?? defaultSocketPath()
    try {
      if (bind === undefined) this.#removals.push(() => removeDefaultSocket(path, process.pid))
      this.#listener = new Listener(path, handlers, requestBytes)
      this.#removals.push(() => this.#listener.stopListening())
      const { r_version, r_home, cwd, ...rest } = entry
      const whole = {
        pid: process.pid,
        r_version,
        r_home,
        socket_path: path,
        cwd,
        started_at: localTimestamp(),
        ...rest,
      }
      this.advertisement = new Advertisement(whole, warn)
      this.#removals.push(() => this.advertisement.remove())
      // Whoever sees the PID file can count on the session file.
      if (pidFile !== undefined) this.#removals.push(claimPidFile(pidFile))
    } catch (error) {
      this.#removeFiles()
      throw error
    }
  }

  /** Removes the files, and gives clients until `deadline` settles to read the replies that they are owed. */
  async close(deadline: Promise<unknown>): Promise<void> {
    this.#removeFiles()
    await this.#listener.close(deadline)
  }

  #removeFiles(): void {
    for (const remove of this.#removals.splice(0).reverse()) {
      try {
        remove()
      } catch {
        // What can't be removed now is stale, and the next session or `arf ipc list` clears it.
      }
    }
  }
}
