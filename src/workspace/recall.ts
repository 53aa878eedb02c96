import type { History } from '../history/history.js'
import type { RequestEnding } from '../worker/listeners.js'
import { normalizeCode } from './code.js'
import type { Request } from './request.js'

/** How far back a loaded line is looked for. A profile that loads the same file at every start must not pile up copies. */
const SEARCHED_COMMANDS = 20_000
/** Without a history, this many commands are kept, as R itself would. A longer one is data, and is left out. */
const RECENT = { commands: 512, characters: 16_384 }

/** What a workspace remembers of its requests, and gives to R's `savehistory()` and `loadhistory()`. */
export class Recall {
  readonly #history: History | undefined
  readonly #allSessions: boolean
  readonly #recent: string[] = []

  constructor(history: History | undefined, allSessions: boolean) {
    this.#history = history
    this.#allSessions = allSessions
  }

  /** What was turned away unrun is left out, apart from a visible syntax error. So is a traceless request. */
  record(request: Request<unknown>, ending: RequestEnding): Promise<void> | void {
    const { description: command, settings, options, hasBegun, startedAt, durationMs } = request
    const { outcome } = ending
    const hasRun = outcome === 'exited' || (hasBegun && outcome !== 'incomplete')
    if (!command || !hasRun || settings.manner === 'traceless' || (outcome === 'syntaxError' && !options.isVisible))
      return
    if (!this.#history) return this.#keep(command)
    return this.#history.record({
      command,
      startedAt,
      cwd: outcome === 'exited' ? null : ending.cwd,
      durationMs: Math.round(durationMs),
      exitStatus: outcome === 'success' || (outcome === 'exited' && ending.exit.status?.code === 0) ? 0 : 1,
    })
  }

  /** Records a line that was not a request. */
  async note(command: string): Promise<void> {
    if (!this.#history) this.#keep(command)
    await this.#history?.record({ command, startedAt: Date.now(), cwd: null, durationMs: null, exitStatus: null })
  }

  /** Adds the lines that are new, and returns the last `wanted` commands as one text. */
  async exchange(added: string[], wanted: number): Promise<string> {
    const searched = await this.#last(added.length > 0 ? SEARCHED_COMMANDS : 0)
    const known = new Set(searched.flatMap((command) => command.split('\n')))
    for (const command of added.filter((line) => line.trim() !== '' && !known.has(line))) await this.note(command)
    return (await this.#last(wanted)).map((command) => `${normalizeCode(command).trimEnd()}\n`).join('')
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
