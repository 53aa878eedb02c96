import { ignoring } from '../debug.js'
import type { History } from '../history/history.js'
import type { Author } from '../protocol/results.js'
import { normalizeCode } from './code.js'
import type { Completion, Request } from './request.js'
import type { TranscriptLog } from './transcript/log.js'

/** How far back a loaded line is looked for. A profile that loads the same file at every start must not pile up copies. */
const SEARCHED_COMMANDS = 20_000
/** Without a history, this many commands are kept, as R itself would. A longer command is data, and is left out. */
const RECENT = { commands: 512, characters: 16_384 }

/** Records a workspace's commands in its history and its transcript, and gives them to R's `savehistory()`. */
export class CommandRecorder {
  readonly #history: History | undefined
  readonly #transcript: TranscriptLog
  readonly #allSessions: boolean
  readonly #recent: string[] = []

  constructor(history: History | undefined, transcript: TranscriptLog, allSessions: boolean) {
    this.#transcript = transcript
    this.#history = history
    this.#allSessions = allSessions
  }

  /**
   * Call just before the request starts, and call the function that this returns when it is complete. Code that never ran is
   * left out, apart from a visible syntax error. A traceless request is not recorded at all.
   */
  begin(request: Request<unknown>): ((completion: Completion) => Promise<void> | void) | undefined {
    const { description: command, settings, options, author } = request
    if (!command || settings.evalMode === 'traceless') return undefined
    const startedAt = Date.now()
    const entry = (request.output.observer = this.#transcript.begin(command, author))
    return ({ outcome, failure, cwd, durationMs }) => {
      if (outcome === 'notRun' || (outcome === 'syntaxError' && !options.isVisible))
        return this.#transcript.forget(entry)
      if (outcome === 'success') entry.end(outcome)
      else if (outcome === 'interrupted' || outcome === 'detached') entry.end('interrupted')
      else entry.end('error', failure)
      if (!this.#history) return this.#keep(command)
      const exitStatus = outcome === 'success' || outcome === 'quit' ? 0 : 1
      return this.#history.record({ command, startedAt, author, cwd, durationMs: Math.round(durationMs), exitStatus })
    }
  }

  /** Records a line that was not a request. With no author, the line describes what arf did by itself. */
  note(command: string, author?: Author): Promise<void> {
    this.#transcript.begin(command, author).end('note')
    return this.#addLine(command, author)
  }

  /** Adds the lines that are new, and returns the last `wanted` commands as one text. */
  async exchangeHistory(added: string[], wanted: number): Promise<string> {
    const searched = await this.#last(added.length > 0 ? SEARCHED_COMMANDS : 0)
    const known = new Set(searched.flatMap((command) => command.split('\n')))
    for (const command of added.filter((line) => line.trim() !== '' && !known.has(line))) await this.#addLine(command)
    return (await this.#last(wanted)).map((command) => `${normalizeCode(command).trimEnd()}\n`).join('')
  }

  async #addLine(command: string, author?: Author): Promise<void> {
    if (!this.#history) this.#keep(command)
    const unknown = { cwd: null, durationMs: null, exitStatus: null }
    await this.#history?.record({ command, startedAt: Date.now(), author, ...unknown })
  }

  #keep(command: string): void {
    if (command.length <= RECENT.characters && this.#recent.push(command) > RECENT.commands) this.#recent.shift()
  }

  /** Oldest first. A history that can't be read counts as empty, and has been reported already. */
  async #last(limit: number): Promise<string[]> {
    if (!(limit > 0)) return []
    if (!this.#history) return this.#recent.slice(-limit)
    const commands = await this.#history
      .query({ limit, allSessions: this.#allSessions })
      .catch(ignoring('reading the history'))
    return (commands ?? []).map(({ command }) => command).reverse()
  }
}
