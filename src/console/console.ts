import { existsSync } from 'node:fs'

import type { LoadedConfig } from '../config/load.js'
import { resolveR } from '../config/r/resolve.js'
import type { History, HistoryPlace } from '../history/history.js'
import type { ServerOptions } from '../server/endpoint.js'
import { statusNumber } from '../subprocess/supervision.js'
import { version } from '../native/version.js'
import type { RLaunch } from '../worker/launch.js'
import type { RIdentity } from '../worker/worker.js'
import { changeFolder } from '../workspace/operations/change-folder.js'
import { describeCarryOver } from '../workspace/operations/describe-carry-over.js'
import { undo } from '../workspace/operations/undo.js'
import { Workspace } from '../workspace/workspace.js'
import { createAssistant } from './assistant.js'
import { hasColor, printable } from './display.js'
import { IpcServer } from './ipc-server.js'
import { LineEditor } from './line-editor.js'
import { isMetaCommand, type MetaContext, runMetaCommand } from './meta-commands.js'
import { Repl, suspend } from './repl.js'
import { Sharing } from './sharing.js'

/** How far back the arrow keys, the hints and Ctrl+R reach. */
const RECALLED_COMMANDS = 20_000
const ANSWER_MS = 2000

export interface ConsoleOptions {
  launch: RLaunch
  /** What is known of R before it starts. */
  rVersion: string | null
  loaded: LoadedConfig
  historyPlace: HistoryPlace
  server: ServerOptions
  recover: boolean
  restore: string | undefined
  withIpc: boolean
  completes: boolean
  showBanner: boolean
  warnings: string[]
}

/** A console's lifetime: starting R, replacing it, and leaving. */
export class Console implements MetaContext {
  r: RIdentity
  readonly configPath: string
  readonly history: History
  readonly ipc: IpcServer
  readonly sharing: Sharing
  readonly #options: ConsoleOptions
  readonly #workspace: Workspace
  readonly #editor: LineEditor
  readonly #repl: Repl
  #isLeaving = false

  constructor(options: ConsoleOptions) {
    const { launch, loaded, server } = options
    const warn = (message: string) => this.say(`Warning: ${message}`)
    this.#options = options
    this.r = { version: options.rVersion ?? '', home: launch.home, error: undefined }
    this.configPath = `${loaded.path}${loaded.exists ? '' : ' (not there)'}`

    const assistant = createAssistant(
      () => this.#workspace,
      () => this.#repl.isAtPrompt,
      options.completes,
    )
    this.#editor = new LineEditor({ vi: loaded.config.editor?.mode === 'vi', color: hasColor }, assistant)
    this.#workspace = new Workspace({
      launch,
      history: { place: options.historyPlace, warn },
      outputBytes: server.outputBytes,
      valueBytes: server.outputBytes,
      onText: (stream, text) => this.#editor.onText(stream, text),
      onPrompt: (prompt) => this.#repl.answer(prompt),
      recover: options.recover,
      restore: options.restore,
      onRecovery: (news, wasIdle) => {
        if (!wasIdle) this.#editor.restoreTerminal()
        // Lines that were sent behind the one that crashed counted on it.
        this.#editor.discardInput()
        this.say(`${wasIdle ? '' : '\n'}${news.split('\n').map(printable).join('\n')}`)
      },
      onHistoryLoaded: (lines) => this.#editor.remember(lines),
    })
    this.history = this.#workspace.history
    this.#repl = new Repl(this.#workspace, this.#editor, loaded.config)
    this.sharing = new Sharing(this.#workspace, this.#repl, this.#editor)
    this.ipc = new IpcServer(
      { ...server, warn },
      { workspace: this.#workspace, admission: this.sharing, policy: server.policy },
    )
    options.warnings.forEach(warn)
  }

  /** Returns the status for arf to exit with. */
  async run(): Promise<number> {
    try {
      await this.#start()
      for (;;) {
        while (this.#workspace.activity !== 'stopping' && !this.#isLeaving) await this.#takeInput()
        const { status, cause } = await this.#workspace.exited
        this.#editor.restoreTerminal()
        if (typeof status?.code === 'number' || this.#isLeaving) return status ? statusNumber(status) : 1
        this.say(`\n${cause}, and its workspace is gone.`)
        // Lines that were sent to the old workspace must not run in a new one.
        this.#editor.discardInput()
        // Typing code counts as a yes. If arf exited instead, the rest of that line would go to the shell.
        if ((await this.#editor.ask('Start a fresh R? [y/N] ')) === 'no') return status ? statusNumber(status) : 1
        const { launch } = this.#workspace
        await this.#replaceR({ ...launch, cwd: launch.cwd && existsSync(launch.cwd) ? launch.cwd : undefined })
      }
    } finally {
      await this.#workspace.stop('The console is closing', true)
      await Promise.all([this.#editor.stopReading(), this.ipc.stop(), this.history.close()])
      this.#editor.restoreTerminal()
    }
  }

  /** With `force`, as on a signal, running code is interrupted. */
  quit(force = false): void {
    this.#isLeaving = true
    this.ipc.stopRestoring()
    // What R prints as it exits goes straight to the terminal, so the editor has to stop reading first.
    void this.#editor.stopReading().then(() => this.#workspace.stop('The console is closing', force))
  }

  say = (line: string): void => this.#editor.say(line)

  async confirm(question: string): Promise<boolean> {
    return (await this.#editor.ask(`${question} [y/N] `)) === 'yes'
  }

  async changeFolder(path: string): Promise<string> {
    return this.#workspace.run(changeFolder, { path }).value
  }

  async undo(steps: number): Promise<{ undone: string[]; lost: string[] }> {
    // The command itself is in history already.
    const undone = await this.#workspace.run(undo, { steps }, { manner: 'traceless' }).value
    this.#repl.reset(this.r.version)
    return undone
  }

  /** The working folder and the person's changes to the environment carry over. */
  async restart(rVersion?: string): Promise<void> {
    const { launch } = this.#workspace
    const home = rVersion === undefined ? launch.home : (await resolveR({ rVersion }, {})).r_home
    this.#workspace.interrupt()
    const changes = await this.#workspace.run(describeCarryOver, null, { timeoutMs: ANSWER_MS }).value.catch(() => null)
    if (!changes) this.say('Warning: R did not answer, so its working folder and environment are not carried over.')
    await this.#replaceR({ ...launch, home, env: { ...launch.env, ...changes?.env }, cwd: changes?.cwd })
  }

  async #start(): Promise<void> {
    const { withIpc, showBanner, rVersion, launch } = this.#options
    if (showBanner) this.say(`arf ${version} with R ${rVersion}. Type :help for help, and q() to leave.`)
    if (withIpc) this.ipc.start({ r_version: rVersion, r_home: launch.home })
    // The console works without earlier history, and a failure of the file has been reported already.
    const past = this.history.query({ limit: RECALLED_COMMANDS, allSessions: true }).catch(() => [])
    this.#editor.remember((await past).map(({ command }) => command).reverse())
    this.#adopt(await this.#workspace.ready)
    for (const lost of this.#workspace.lost) this.say(`Warning: the image has lost ${lost}`)
  }

  async #replaceR(launch: RLaunch): Promise<void> {
    // Permission was given for the old workspace.
    this.sharing.sendPolicy = 'prompt'
    this.#adopt(await this.#workspace.restart(launch))
    this.say(`R ${this.r.version} has started.`)
  }

  #adopt(r: RIdentity): void {
    this.r = r
    this.#repl.reset(r.version)
    this.ipc.advertise(r)
    void this.#workspace.exited.then(() => (this.#repl.isAtPrompt ? this.#editor.stopReading() : undefined))
  }

  async #takeInput(): Promise<void> {
    const input = await this.#repl.read()
    if (this.sharing.isAgentRunning && (input.type === 'line' || input.type === 'end'))
      this.say("# [arf] R is busy with a client's request. Ctrl+C interrupts it.")
    if (input.type === 'end') this.quit()
    // Ctrl+C on an empty line is meant for whatever is keeping R busy: a silent request, or a callback.
    else if (input.type === 'interrupt' && input.wasBlank) this.#workspace.interrupt()
    else if (input.type === 'suspend') suspend()
    else if (input.type === 'failed') {
      this.say(`The terminal failed: ${input.message}`)
      this.quit(true)
    } else if (input.type === 'line' && this.#workspace.activity !== 'stopping') {
      if (!isMetaCommand(input.text)) return this.#repl.enter(input.text)
      await this.history.record({
        command: input.text,
        startedAt: Date.now(),
        cwd: null,
        durationMs: null,
        exitStatus: null,
      })
      await runMetaCommand(input.text, this)
    }
  }
}
