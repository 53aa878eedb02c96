import { existsSync } from 'node:fs'

import type { LoadedConfig } from '../config/load.js'
import { resolveR } from '../config/r/resolve.js'
import { localTimestamp } from '../discovery/advertisement.js'
import { History, type HistoryPlace } from '../history/history.js'
import { recall } from '../history/recall.js'
import { version } from '../protocol/version.js'
import type { ServerOptions } from '../server/endpoint.js'
import { field, items, stringField, strings, vectorOf } from '../session/data/r-object.js'
import { describeExit } from '../session/failures.js'
import { askHelper } from '../session/helpers.js'
import type { RLaunch } from '../session/launch.js'
import { RHost } from '../session/r-host.js'
import type { RIdentity } from '../session/worker.js'
import { statusNumber } from '../subprocess/supervision.js'
import { createAssistant } from './assistant.js'
import { hasColor } from './display.js'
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
  readonly #host: RHost
  readonly #editor: LineEditor
  readonly #repl: Repl
  #launch: RLaunch
  #isLeaving = false

  constructor(options: ConsoleOptions) {
    const { launch, loaded, server } = options
    const warn = (message: string) => this.say(`Warning: ${message}`)
    this.#options = options
    this.#launch = launch
    this.r = { version: options.rVersion ?? '', home: launch.home, error: undefined }
    this.configPath = `${loaded.path}${loaded.exists ? '' : ' (not there)'}`

    const assistant = createAssistant(() => (this.#repl.isAtPrompt ? this.#host.runtime : undefined), options.completes)
    this.#editor = new LineEditor({ vi: loaded.config.editor?.mode === 'vi', color: hasColor }, assistant)
    this.#host = new RHost(launch, {
      onText: (stream, text) => this.#editor.onText(stream, text),
      onPrompt: (prompt) => this.#repl.answer(prompt),
      onHistory: (added, wanted) => {
        this.#editor.remember(added)
        return recall(this.history, { added, wanted, allSessions: true })
      },
    })
    this.history = new History(options.historyPlace, warn)
    this.#repl = new Repl(this.#host, this.#editor, this.history, loaded.config)
    this.sharing = new Sharing(this.#host, this.#repl, this.#editor)
    this.ipc = new IpcServer(server, { host: this.#host, history: this.history, sharing: this.sharing, warn })
    options.warnings.forEach(warn)
  }

  /** Returns the status for arf to exit with. */
  async run(): Promise<number> {
    try {
      await this.#start()
      for (;;) {
        while (this.#host.runtime.activity !== 'stopping' && !this.#isLeaving) await this.#takeInput()
        const status = await this.#host.runtime.exited
        this.#editor.restoreTerminal()
        if (typeof status?.code === 'number' || this.#isLeaving) return status ? statusNumber(status) : 1
        this.say(`\n${describeExit(status)}, and its workspace is gone.`)
        // Lines that were sent to the old workspace must not run in a new one.
        this.#editor.discardInput()
        // Someone who types code wants an R for it. If arf left, the rest of their line would go to the shell.
        if ((await this.#editor.ask('Start a fresh R? [y/N] ')) === 'no') return status ? statusNumber(status) : 1
        const { cwd } = this.#launch
        await this.#replaceR({ ...this.#launch, cwd: cwd && existsSync(cwd) ? cwd : undefined })
      }
    } finally {
      await this.#host.stop('The console is closing', true)
      await Promise.all([this.#editor.stopReading(), this.ipc.stop(), this.history.close()])
      this.#editor.restoreTerminal()
    }
  }

  /** With `force`, as on a signal, running code is interrupted. */
  quit(force = false): void {
    this.#isLeaving = true
    this.ipc.stopRestoring()
    // R's last words go straight to the terminal, so the editor has to let go of it first.
    void this.#editor.stopReading().then(() => this.#host.stop('The console is closing', force))
  }

  say = (line: string): void => this.#editor.say(line)

  async confirm(question: string): Promise<boolean> {
    return (await this.#editor.ask(`${question} [y/N] `)) === 'yes'
  }

  async changeFolder(path: string): Promise<string> {
    return stringField(await askHelper(this.#host.runtime, 'change_folder', vectorOf('character', [path])), 'cwd')
  }

  /** The working folder and the person's changes to the environment carry over. */
  async restart(rVersion?: string): Promise<void> {
    const home = rVersion === undefined ? this.#launch.home : (await resolveR({ rVersion }, {})).r_home
    this.#host.runtime.interrupt()
    const changes = await askHelper(this.#host.runtime, 'describe_changes', null, { timeoutMs: ANSWER_MS }).catch(
      () => null,
    )
    if (!changes) this.say('Warning: R did not answer, so its working folder and environment are not carried over.')
    const values = items(field(changes, 'values'))
    const changed = strings(field(changes, 'names')).map((name, index) => [name, strings(values[index] ?? null)[0]])
    const env = { ...this.#launch.env, ...Object.fromEntries(changed) }
    await this.#replaceR({ ...this.#launch, home, env, cwd: stringField(changes, 'cwd') || undefined })
  }

  async #start(): Promise<void> {
    const { withIpc, showBanner, rVersion, launch } = this.#options
    if (showBanner) this.say(`arf ${version} with R ${rVersion}. Type :help for help, and q() to leave.`)
    if (withIpc) this.ipc.start({ r_version: rVersion, r_home: launch.home })
    // Without its past the console still works, and a failing file has been reported already.
    const past = this.history.query({ limit: RECALLED_COMMANDS, allSessions: true }).catch(() => [])
    this.#editor.remember((await past).map(({ command }) => command).reverse())
    this.#adopt(await this.#host.ready, false)
  }

  async #replaceR(launch: RLaunch): Promise<void> {
    this.#launch = launch
    // Permission was given for the old workspace.
    this.sharing.sendPolicy = 'prompt'
    this.#adopt(await this.#host.restart(launch), true)
    this.say(`R ${this.r.version} has started.`)
  }

  #adopt(r: RIdentity, isReplacement: boolean): void {
    const { runtime } = this.#host
    this.r = r
    this.#repl.reset(r.version)
    this.ipc.update({ r_version: r.version, r_home: r.home, ...(isReplacement && { started_at: localTimestamp() }) })
    void runtime.exited.then(() => (this.#repl.isAtPrompt ? this.#editor.stopReading() : undefined))
  }

  async #takeInput(): Promise<void> {
    const input = await this.#repl.read()
    if (this.sharing.isAgentRunning && (input.type === 'line' || input.type === 'end'))
      this.say("# [arf] R is busy with a client's request. Ctrl+C interrupts it.")
    if (input.type === 'end') this.quit()
    // With nothing to clear, it is meant for whatever holds R: a silent request, or a callback.
    else if (input.type === 'interrupt' && input.wasBlank) this.#host.runtime.interrupt()
    else if (input.type === 'suspend') suspend()
    else if (input.type === 'failed') {
      this.say(`The terminal failed: ${input.message}`)
      this.quit(true)
    } else if (input.type === 'line' && this.#host.runtime.activity !== 'stopping') {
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
