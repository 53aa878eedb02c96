import headless from '@xterm/headless'
import pty from 'node-pty'

import { Client, rHomeArgs } from './headless.js'
import { arfBin, Scratch } from './scratch.js'
import { SLOWDOWN, waitFor } from './wait.js'

export const keys = {
  enter: '\r',
  tab: '\t',
  up: '\x1b[A',
  left: '\x1b[D',
  right: '\x1b[C',
  backspace: '\x7f',
  alt: (letter) => `\x1b${letter}`,
  escape: '\x1b',
  ctrl: (letter) => String.fromCharCode(letter.charCodeAt(0) & 0x1f),
}
export const paste = (text) => `\x1b[200~${text}\x1b[201~`

/** A program on a real pseudo-terminal, whose screen an emulator keeps. */
export class Terminal {
  constructor(t, scratch, [command, ...args], env) {
    const size = { cols: 100, rows: 30 }
    const defined = Object.entries({ ...scratch.env, TERM: 'xterm-256color', ...env }).filter(
      ([, value]) => value !== undefined,
    )
    this.scratch = scratch
    this.emulator = new headless.Terminal({ ...size, scrollback: 10_000, allowProposedApi: true })
    this.pty = pty.spawn(command, args, { ...size, cwd: scratch.cwd, env: Object.fromEntries(defined) })
    this.raw = ''
    this.pty.onData((data) => {
      this.raw += data
      this.emulator.write(data)
    })
    // The emulator answers questions such as where its cursor is.
    this.emulator.onData((data) => this.type(data))
    this.exited = new Promise((resolve) => this.pty.onExit((exit) => resolve((this.exit = exit))))
    t.teardown(() => (this.exit ? undefined : (this.pty.kill(), this.exited)))
  }

  /** All that has been shown, with wrapped lines joined. */
  get screen() {
    const { active } = this.emulator.buffer
    const lines = Array.from({ length: active.length }, (_, row) => active.getLine(row))
    return lines
      .map((line) => (line.isWrapped ? '' : '\n') + line.translateToString(true))
      .join('')
      .replace(/ +$/gm, '')
      .trim()
  }

  type(text) {
    if (!this.exit) this.pty.write(text)
  }

  /** Types as a person does: each key comes alone, once the one before it has been drawn. */
  async press(...pieces) {
    for (const key of pieces.flatMap((piece) => (piece.startsWith('\x1b') ? [piece] : [...piece]))) {
      const before = this.raw.length
      this.type(key)
      await waitFor(
        () => this.raw.includes('\x1b[?25h', before),
        () => `${JSON.stringify(key)} to be drawn on this screen:\n${this.screen}`,
      )
    }
  }

  /** The colour of the first character of the text, on the last row that has it. It is -1 for the default colour. */
  colorOf(text) {
    const { active } = this.emulator.buffer
    const rows = Array.from({ length: active.length }, (_, row) => active.getLine(row))
    const row = rows.findLast((line) => line.translateToString().includes(text))
    return row.getCell(row.translateToString().indexOf(text)).getFgColor()
  }

  resize(cols, rows) {
    this.emulator.resize(cols, rows)
    this.pty.resize(cols, rows)
  }

  /**
   * arf shows the cursor once a question takes keys, and until then would count a key as typed ahead. It ends the line
   * once it has a key, though the question can still be the last text on the screen.
   */
  get #isQuestionClosed() {
    const [question] = /(key declines:|\[y\/N\])$/.exec(this.screen) ?? []
    if (question === undefined) return false
    const since = this.raw.slice(this.raw.lastIndexOf(question))
    return !since.includes('\x1b[?25h') || since.includes('\n')
  }

  sees(pattern) {
    return waitFor(
      () => !this.#isQuestionClosed && pattern.exec(this.screen),
      () => `${pattern} on this screen:\n${this.screen.slice(-3000)}`,
    )
  }

  atPrompt() {
    return this.sees(/R [\d.]+>$/)
  }

  /** Enters a line at R's prompt, and returns what it printed. */
  async enter(line) {
    await this.atPrompt()
    const promptRow = this.screen.split('\n').length - 1
    const [text] = line.split(keys.escape)
    this.type(`${line}\r`)
    // An agent's command that hasn't reached the screen yet also ends in a new prompt, so the line itself is sought.
    const printed = await waitFor(
      () => {
        const rows = this.screen.split('\n').slice(promptRow)
        const entered = rows.slice(0, -1).findIndex((row) => row.includes(`> ${text}`))
        return entered >= 0 && /R [\d.]+>$/.test(rows.at(-1)) && rows.slice(entered + 1, -1)
      },
      () => `a prompt after ${line} on this screen:\n${this.screen}`,
    )
    return printed.join('\n')
  }
}

/** Under an emulator a checkpoint keeps R busy for seconds. These flags are for a test that needs R to answer at once. */
export const RESPONSIVE_FLAGS = SLOWDOWN > 1 ? ['--no-recover'] : []

export const arfCommand = (args) => [process.execPath, arfBin, ...rHomeArgs, ...args]

export async function openConsole(t, args = [], { scratch = new Scratch(t), env, ready = /R [\d.]+>$/ } = {}) {
  const terminal = new Terminal(t, scratch, arfCommand(args), env)
  await terminal.sees(ready)
  return terminal
}

/** A console, and an agent's client for it. */
export async function openShared(t, args = ['--ipc-eval-unrestricted'], options) {
  const person = await openConsole(t, ['--with-ipc', ...args], options)
  const [info] = (await person.scratch.arf(['ipc', 'list'])).json.sessions
  return { person, agent: new Client(person.scratch, info) }
}

export function openConfigured(t, config, { args = [], ...options } = {}) {
  const scratch = new Scratch(t)
  return openConsole(t, ['-c', scratch.write('arf.toml', config), ...args], { scratch, ...options })
}
