import { existsSync } from 'node:fs'
import { homedir } from 'node:os'

import type { LoadedConfig } from '../config/load.js'
import { resolveR } from '../config/r/resolve.js'
import { ignoring } from '../debug.js'
import type { History, HistoryPlace } from '../history/history.js'
import type { ServerOptions } from '../server/endpoint.js'
import { statusNumber } from '../subprocess/supervision.js'
import { version } from '../native/version.js'
import type { RLaunch } from '../worker/launch.js'
import type { RIdentity } from '../worker/messages.js'
import { describeEffect } from '../workspace/effect.js'
import { describeCarryOver } from '../workspace/operations/describe-carry-over.js'
import { redo } from '../workspace/operations/redo.js'
import { script } from '../workspace/operations/script.js'
import { undo } from '../workspace/operations/undo.js'
import type { Script, ScriptWish } from '../workspace/script/script.js'
import { Workspace } from '../workspace/workspace.js'
import type { Approval } from './approval.js'
import { createAssistant } from './assistant.js'
import { printable } from './display.js'
import { type EditorFlags, editorOptions } from './editor-options.js'
import { Folders } from './folders.js'
import { searchHelp } from './help-search.js'
import { IpcServer } from './ipc-server.js'
import { LineEditor } from './line-editor.js'
import { isMetaCommand, type MetaContext, type ModeName, reprexModes, runMetaCommand } from './meta-commands.js'
import { type Mode, rMode } from './modes/mode.js'
import { ReprexMode } from './modes/reprex.js'
import { ShellMode } from './modes/shell.js'
import { Prompts } from './prompts.js'
import { loadEditorHistory } from './editor-history.js'
import { Repl, suspend } from './repl.js'
import { Sharing } from './sharing.js'

const ANSWER_MS = 2000

export interface ConsoleOptions extends EditorFlags {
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
  reprex: keyof typeof reprexModes
  showBanner: boolean
  warnings: string[]
}

/** A console's lifetime: starting R, replacing it, and leaving. */
export class Console implements MetaContext {
  r: RIdentity
  readonly configPath: string
  readonly history: History
  readonly ipc: IpcServer
  readonly approval: Approval
  readonly editor: LineEditor
  readonly folders: Folders
  modeName: ModeName
  readonly #sharing: Sharing
  readonly #shell: ShellMode
  readonly #modes: Record<ModeName, Mode>
  readonly #options: ConsoleOptions
  readonly #workspace: Workspace
  readonly #repl: Repl
  #isLeaving = false

  constructor(options: ConsoleOptions) {
    const { launch, loaded, server } = options
    const { config } = loaded
    const warn = (message: string) => this.say(`Warning: ${message}`)
    this.#options = options
    this.r = { version: options.rVersion ?? '', home: launch.home, error: undefined }
    this.configPath = `${loaded.path}${loaded.exists ? '' : ' (not there)'}`

    const assistant = createAssistant(
      () => ({ workspace: this.#workspace, repl: this.#repl, isInShell: this.modeName === 'shell' }),
      options.completes,
    )
    this.editor = new LineEditor(editorOptions(config, options), assistant)
    this.#workspace = new Workspace({
      launch,
      history: { place: options.historyPlace, warn },
      outputBytes: server.outputBytes,
      valueBytes: server.outputBytes,
      onText: (stream, text) => this.editor.onText(stream, text),
      onPrompt: (prompt) => this.#repl.answer(prompt),
      recover: options.recover,
      restore: options.restore,
      onRecovery: (news, wasIdle) => {
        if (!wasIdle) this.editor.restoreTerminal()
        // The lines that were sent after the crashing line assumed that it would succeed.
        this.editor.discardInput()
        this.say(`${wasIdle ? '' : '\n'}${news.split('\n').map(printable).join('\n')}`)
      },
      onWarning: (message) => warn(printable(message)),
      onHistoryLoaded: (lines) =>
        this.editor.remember(
          'r',
          lines.map((command) => ({ command })),
        ),
    })
    this.history = this.#workspace.history
    const [workspace, editor] = [this.#workspace, this.editor]
    const repl = (this.#repl = new Repl(workspace, editor, !options.isPlain && (config.r?.auto_width ?? true)))
    const facts = () => ({ rVersion: this.r.version, last: repl.last, promptState: workspace.promptState })
    const prompts = new Prompts(config, editor, facts)
    this.folders = new Folders(workspace)
    this.#shell = new ShellMode({
      workspace,
      repl,
      prompts,
      editor,
      folders: this.folders,
      place: options.historyPlace,
    })
    const reprex = (formats: boolean) =>
      new ReprexMode(repl, prompts, editor, { comment: config.reprex?.comment, formats })
    this.#modes = { r: rMode(repl, prompts), shell: this.#shell, reprex: reprex(false), format: reprex(true) }
    this.modeName = reprexModes[options.reprex]
    this.#sharing = new Sharing(workspace, repl, editor)
    this.approval = this.#sharing.approval
    this.ipc = new IpcServer(
      { ...server, warn },
      { workspace: this.#workspace, admission: this.#sharing, policy: server.policy },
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
        this.editor.restoreTerminal()
        if (typeof status?.code === 'number' || this.#isLeaving) return status ? statusNumber(status) : 1
        this.say(`\n${describeEffect(cause, { workspace: 'gone', cause }, 'idle')}.`)
        // Lines that were sent to the old workspace must not run in a new one.
        this.editor.discardInput()
        // Typing code counts as a yes. If arf exited instead, the rest of that line would go to the shell.
        if ((await this.editor.askYesOrNo('Start a fresh R?')) === 'no') return status ? statusNumber(status) : 1
        await this.#replaceR(this.#workspace.launch)
      }
    } finally {
      await this.#workspace.stop('The console is closing', true)
      await Promise.all([this.editor.stopReading(), this.ipc.stop(), this.history.close(), this.#shell.close()])
      this.editor.restoreTerminal()
    }
  }

  /** With `force`, as on a signal, running code is interrupted. */
  quit(force = false): void {
    this.#isLeaving = true
    this.ipc.stopRestoring()
    // What R prints as it exits goes straight to the terminal, so the editor has to stop reading first.
    void this.editor.stopReading().then(() => this.#workspace.stop('The console is closing', force))
  }

  say = (line: string): void => this.editor.say(line)

  async confirm(question: string): Promise<boolean> {
    return (await this.editor.askYesOrNo(question)) === 'yes'
  }

  async switchMode(name: ModeName): Promise<void> {
    if (name === 'shell') await this.#shell.open()
    this.modeName = name
  }

  runInShell(command: string): Promise<unknown> {
    return this.#shell.run(command)
  }

  searchHelp(query: string): Promise<void> {
    return searchHelp(query, this.#workspace, this.#repl, this.editor)
  }

  async undo(steps: number): Promise<{ undone: string[]; lost: string[] }> {
    // The command itself is in history already.
    const undone = await this.#workspace.run(undo, { steps }, { evalMode: 'traceless', author: { by: 'person' } }).value
    this.#repl.reset()
    return undone
  }

  async redo(): Promise<{ redone: string[]; lost: string[] }> {
    const redone = await this.#workspace.run(redo, {}, { evalMode: 'traceless', author: { by: 'person' } }).value
    this.#repl.reset()
    return redone
  }

  script(wish: ScriptWish): Promise<Script> {
    const request = this.#workspace.run(script, wish, { evalMode: 'traceless', author: { by: 'person' } })
    const cancel = () => request.cancel()
    process.on('SIGINT', cancel)
    return request.value.finally(() => process.off('SIGINT', cancel))
  }

  /** The working folder and the person's changes to the environment carry over. */
  async restart(rVersion?: string): Promise<void> {
    const { launch } = this.#workspace
    const home = rVersion === undefined ? launch.home : (await resolveR({ rVersion }, {})).r_home
    this.#workspace.interrupt()
    const changes = await this.#workspace
      .run(describeCarryOver, null, { timeoutMs: ANSWER_MS })
      .value.catch(ignoring('asking R what a restart carries over'))
    if (!changes) this.say('Warning: R did not answer, so its working folder and environment are not carried over.')
    await this.#replaceR({ ...launch, home, env: { ...launch.env, ...changes?.env }, cwd: changes?.cwd ?? launch.cwd })
  }

  async #start(): Promise<void> {
    const { withIpc, showBanner, rVersion, launch } = this.#options
    if (showBanner) this.say(`arf ${version} with R ${rVersion}. Type :help for help, and q() to leave.`)
    if (withIpc) this.ipc.start({ r_version: rVersion, r_home: launch.home })
    await loadEditorHistory(this.editor, 'r', this.history)
    this.#adopt(await this.#workspace.ready)
    for (const lost of this.#workspace.lost) this.say(`Warning: the image has lost ${lost}`)
  }

  async #replaceR(launch: RLaunch): Promise<void> {
    // Permission was given for the old workspace.
    this.approval.policy = 'prompt'
    const cwd = [launch.cwd, this.#options.launch.cwd].find((folder) => existsSync(folder)) ?? homedir()
    this.#adopt(await this.#workspace.restart({ ...launch, cwd }))
    this.say(`R ${this.r.version} has started.`)
  }

  #adopt(r: RIdentity): void {
    this.r = r
    this.#repl.reset()
    this.ipc.advertise(r)
    void this.#workspace.exited.then(() => (this.#repl.place === 'top' ? this.editor.stopReading() : undefined))
  }

  async #takeInput(): Promise<void> {
    const mode = this.#modes[this.modeName]
    const input = await this.#repl.read(mode.prompt())
    if (this.#sharing.isAgentRunning && (input.type === 'line' || input.type === 'end'))
      this.say("# [arf] R is busy with a client's request. Ctrl+C interrupts it.")
    if (input.type === 'end' && mode === this.#shell) this.modeName = 'r'
    else if (input.type === 'end') this.quit()
    // Ctrl+C on an empty line is meant for whatever is keeping R busy: a silent request, or a callback.
    else if (input.type === 'interrupt' && input.wasBlank) this.#workspace.interrupt()
    else if (input.type === 'suspend') suspend()
    else if (input.type === 'failed') {
      this.say(`The terminal failed: ${input.message}`)
      this.quit(true)
    } else if (input.type === 'line' && this.#workspace.activity !== 'stopping') {
      if (!isMetaCommand(input.text)) return mode.enter(input.text)
      await this.#workspace.note(input.text, { by: 'person' })
      await runMetaCommand(input.text, this)
    }
  }
}
