import type { Writable } from 'node:stream'

import { ignoreErrors } from '../debug.js'
import type { Drain, Stream } from '../worker/listeners.js'

/** How much of the session's output may wait unread before R is held back. */
const BACKLOG_BYTES = 8 * 1024 * 1024

/**
 * A headless session's own stdout and stderr. If their reader goes away, the text is dropped and the session goes on.
 */
export class SessionOutput {
  readonly hasLogFile: boolean
  readonly #stdout: Writable
  readonly #stderr: Writable
  /**
   * Until `announce` is called, all text goes to stderr. Scripts wait for the first line of stdout, so a profile's
   * output must not come before it.
   */
  #announced = false

  constructor(stdout: Writable, stderr: Writable, hasLogFile: boolean) {
    this.hasLogFile = hasLogFile
    this.#stdout = ignoreErrors(stdout, 'writing to stdout')
    this.#stderr = ignoreErrors(stderr, 'writing to stderr')
  }

  onText(stream: Stream, text: string): Drain {
    const target = stream !== 'stderr' && this.#announced ? this.#stdout : this.#stderr
    if (!target.writable) return
    if (target.writableLength + text.length < BACKLOG_BYTES) return void target.write(text)
    return new Promise((resolve) => target.write(text, resolve))
  }

  /** Writes a message of arf's own to stderr. */
  log(line: string): void {
    void this.onText('stderr', `${line}\n`)
  }

  announce(line: string | undefined): void {
    this.#announced = true
    if (line !== undefined) void this.onText('stdout', `${line}\n`)
  }

  async flush(): Promise<void> {
    const pending = [this.#stdout, this.#stderr].filter((target) => target.writable && target.writableLength > 0)
    await Promise.all(pending.map((target) => new Promise((resolve) => target.write('', resolve))))
  }
}
