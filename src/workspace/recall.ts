import type { History } from '../history/history.js'
import type { Author } from '../protocol/results.js'
import type { RequestEnding } from '../worker/listeners.js'
import { normalizeCode } from './code.js'
import type { Request } from './request.js'
import type { Entry } from './transcript/entry.js'
import type { TranscriptLog } from './transcript/log.js'

/** How far back a loaded line is looked for. A profile that loads the same file at every start must not pile up copies. */
const SEARCHED_COMMANDS = 20_000
/** Without a history, this many commands are kept, as R itself would. A longer one is data, and is left out. */
const RECENT = { commands: 512, characters: 16_384 }

const UNNAMED: Author = { by: 'client' }

/** What a workspace remembers of its requests, in its history and its transcript, and gives to R's `savehistory()`. */
export class Recall {
  readonly #history: History | undefined
  readonly #transcript: TranscriptLog
  readonly #allSessions: boolean
  readonly #recent: string[] = []

  constructor(history: History | undefined, transcript: TranscriptLog, allSessions: boolean) {
    this.#transcript = transcript
    this.#history = history
    this.#allSessions = allSessions
  }

  /** Call just before the request starts, and pass the entry to `record`. A traceless request has none. */
  begin({ description, settings, options, output }: Request<unknown>): Entry | undefined {
    if (!description || settings.manner === 'traceless') return undefined
    return (output.witness = this.#transcript.begin(description, options.author ?? UNNAMED))
  }

  /** What was turned away unrun is left out, apart from a visible syntax error. With no ending, R was given up on. */
  record(request: Request<unknown>, entry: Entry, ending: RequestEnding | undefined): Promise<void> | void {
    const { description: command = '', options, hasBegun, startedAt, durationMs, failure } = request
    if (!ending) return hasBegun ? entry.end('interrupted') : this.#transcript.forget(entry)
    const { outcome } = ending
    const hasRun = outcome === 'exited' || (hasBegun && outcome !== 'incomplete')
    if (!hasRun || (outcome === 'syntaxError' && !options.isVisible)) return this.#transcript.forget(entry)
    if (outcome === 'success' || outcome === 'interrupted') entry.end(outcome)
    else entry.end('error', failure)
    if (!this.#history) return this.#keep(command)
    return this.#history.record({
      command,
      startedAt,
      author: options.author ?? UNNAMED,
      cwd: outcome === 'exited' ? null : ending.cwd,
      durationMs: Math.round(durationMs),
      exitStatus: outcome === 'success' || (outcome === 'exited' && ending.exit.status?.code === 0) ? 0 : 1,
    })
  }

  /** Records a line that was not a request. With no author, it tells of what arf did by itself. */
  note(command: string, author?: Author): Promise<void> {
    this.#transcript.begin(command, author).end('note')
    return this.#addLine(command, author)
  }

  /** Adds the lines that are new, and returns the last `wanted` commands as one text. */
  async exchange(added: string[], wanted: number): Promise<string> {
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
    const commands = await this.#history.query({ limit, allSessions: this.#allSessions }).catch(() => [])
    return commands.map(({ command }) => command).reverse()
  }
}
