import { ignoring } from '../../debug.js'
import { printable } from '../../printable.js'
import { print } from '../output.js'
import { annotate, describeFailure, escapeForGitHub, isOnGitHub } from './failure.js'
import type { ScriptResult, Verdict } from './result.js'
import type { SpooledText } from './spooled-text.js'

const VERDICTS: Verdict['name'][] = ['passed', 'failed', 'stopped', 'skipped']
const ERASE_LINE = '\r\x1b[K'
/** With wrapping off, the terminal itself cuts a line that is too wide, so that one erasure removes it all. */
const unwrapped = (line: string) => `\x1b[?7l${line}\x1b[?7h`

/** What `run-each` prints: each script's output in one piece, a line of progress on a terminal, and a summary. */
export class Report {
  readonly #total: number
  readonly #startedAt = performance.now()
  readonly #running: string[] = []
  readonly #ended: ScriptResult[] = []
  /** All printing is chained to this, so that nothing comes in the middle of a script's output. */
  #printed: Promise<void> = Promise.resolve()

  constructor(total: number) {
    this.#total = total
  }

  noteStart(path: string): void {
    this.#running.push(path)
    this.#inTurn(async () => {}).catch(ignoring('showing progress'))
  }

  add(result: ScriptResult, output: SpooledText): Promise<void> {
    const { path, verdict, ms } = result
    const heading = `${verdict.name.toUpperCase()} ${printable(path)} (${showSeconds(ms)})`
    this.#running.splice(this.#running.indexOf(path), 1)
    this.#ended.push(result)
    return this.#inTurn(async () => {
      await print(isOnGitHub() ? `::group::${escapeForGitHub(heading)}\n` : `== ${heading}\n`)
      for (const piece of output.pieces()) await print(piece)
      // The failure comes after the group, where GitHub doesn't fold it away.
      if (isOnGitHub()) await print('::endgroup::\n')
      if (verdict.name !== 'failed') return
      await print(describeFailure(path, verdict.failure) + (isOnGitHub() ? annotate(path, verdict.failure) : ''))
    })
  }

  async end(results: ScriptResult[]): Promise<void> {
    const failures = results.flatMap(({ path, verdict }) => {
      if (verdict.name !== 'failed') return []
      const { headline, line } = verdict.failure
      return describeFailure(path, { headline: headline.split('\n', 1).join(''), line })
    })
    const list = failures.length > 0 ? `Failed:\n${failures.map((line) => `  ${line}`).join('')}` : ''
    const summary = `\n${list}${count(results)} in ${showSeconds(performance.now() - this.#startedAt)}\n`
    await this.#inTurn(() => print(summary))
  }

  #inTurn(printing: () => Promise<void>): Promise<void> {
    const hasProgress = process.stdout.isTTY && process.env.TERM !== 'dumb'
    return (this.#printed = this.#printed.then(async () => {
      if (hasProgress) await print(ERASE_LINE)
      await printing()
      if (hasProgress && this.#running.length > 0) await print(unwrapped(this.#progress))
    }))
  }

  get #progress(): string {
    const soFar = this.#ended.length > 0 ? ` ${count(this.#ended)}.` : ''
    return `[${this.#ended.length}/${this.#total}]${soFar} Running ${this.#running.map(printable).join(', ')}`
  }
}

function count(results: ScriptResult[]): string {
  return VERDICTS.flatMap((name) => {
    const { length } = results.filter(({ verdict }) => verdict.name === name)
    return length > 0 ? `${length} ${name}` : []
  }).join(', ')
}

function showSeconds(ms: number): string {
  return `${(ms / 1000).toFixed(ms < 10_000 ? 2 : 0)} s`
}
