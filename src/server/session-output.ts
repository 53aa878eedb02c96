import type { Writable } from 'node:stream'

import { ignoreErrors } from '../debug.js'
import { printable } from '../printable.js'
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
  /** Whose line each stream is in the middle of. The session's own text has no label. */
  readonly #openLines = new Map<Writable, string>()

  constructor(stdout: Writable, stderr: Writable, hasLogFile: boolean) {
    this.hasLogFile = hasLogFile
    this.#stdout = ignoreErrors(stdout, 'writing to stdout')
    this.#stderr = ignoreErrors(stderr, 'writing to stderr')
  }

  /** Each line of a script's text begins with its path. */
  onText(stream: Stream, given: string, scriptPath?: string): Drain {
    const target = stream !== 'stderr' && this.#announced ? this.#stdout : this.#stderr
    if (!target.writable || given === '') return
    const text = this.#label(target, given, scriptPath)
    if (target.writableLength + text.length < BACKLOG_BYTES) return void target.write(text)
    return new Promise((resolve) => target.write(text, resolve))
  }

  /** Writes a message of arf's own to stderr. */
  log(line: string, scriptPath?: string): void {
    void this.onText('stderr', `${line}\n`, scriptPath)
  }

  announce(line: string | undefined): void {
    this.#announced = true
    if (line !== undefined) void this.onText('stdout', `${line}\n`)
  }

  async flush(): Promise<void> {
    const pending = [this.#stdout, this.#stderr].filter((target) => target.writable && target.writableLength > 0)
    await Promise.all(pending.map((target) => new Promise((resolve) => target.write('', resolve))))
  }

  /** Scripts run at the same time, so one's unfinished line is ended before another's text. */
  #label(target: Writable, text: string, scriptPath: string | undefined): string {
    const label = scriptPath === undefined ? '' : `[${printable(scriptPath)}] `
    const open = this.#openLines.get(target)
    if (text.endsWith('\n')) this.#openLines.delete(target)
    else this.#openLines.set(target, label)
    const start = open === label ? '' : open === undefined ? label : `\n${label}`
    return start + (label ? text.replace(/\n(?!$)/g, () => `\n${label}`) : text)
  }
}
