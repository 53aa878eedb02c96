import type { Writable } from 'node:stream'

import type { Stall, Stream } from '../worker/listeners.js'

/** How far R may get ahead of whoever reads the session's output. */
const BACKLOG_BYTES = 8 * 1024 * 1024

/** A headless session's own stdout and stderr. Losing their reader costs the text, never the session. */
export class SessionOutput {
  readonly #stdout: Writable
  readonly #stderr: Writable
  /** Until then all goes to stderr, so that a profile's output can't precede the line that scripts wait for. */
  #announced = false

  constructor(stdout: Writable, stderr: Writable) {
    this.#stdout = stdout.on('error', () => {})
    this.#stderr = stderr.on('error', () => {})
  }

  onText(stream: Stream, text: string): Stall {
    const target = stream !== 'stderr' && this.#announced ? this.#stdout : this.#stderr
    if (!target.writable) return
    if (target.writableLength + text.length < BACKLOG_BYTES) return void target.write(text)
    return new Promise((resolve) => target.write(text, resolve))
  }

  /** A line from arf itself. */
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
