import type { History } from '../history/history.js'
import { version } from '../native/version.js'
import type { RIdentity } from '../worker/messages.js'
import type { Script, ScriptWish } from '../workspace/script/script.js'
import type { Approval } from './approval.js'
import { echo, printable } from './display.js'
import type { Folders } from './folders.js'
import type { IpcServer } from './ipc-server.js'
import type { LineEditor } from './line-editor.js'

export type ModeName = 'r' | 'shell' | 'reprex' | 'format'

/** What the commands can see and do. */
export interface MetaContext {
  readonly r: RIdentity
  readonly configPath: string
  readonly history: History
  readonly ipc: IpcServer
  readonly approval: Approval
  readonly editor: LineEditor
  readonly folders: Folders
  readonly modeName: ModeName
  switchMode(name: ModeName): Promise<void>
  runInShell(command: string): Promise<unknown>
  searchHelp(query: string): Promise<void>
  say(line: string): void
  confirm(question: string): Promise<boolean>
  undo(steps: number): Promise<{ undone: string[]; lost: string[] }>
  redo(): Promise<{ redone: string[]; lost: string[] }>
  script(wish: ScriptWish): Promise<Script>
  restart(rVersion?: string): Promise<void>
  quit(): void
}

interface MetaCommand {
  names: string[]
  usage: string
  summary: string
  /** `isSure` is true after a `!`. */
  run(context: MetaContext, argument: string, isSure: boolean): Promise<unknown> | unknown
}

const KEYS = [
  'Enter runs complete code, and Alt+Enter adds a line. Tab completes. Right accepts a hint.',
  'Ctrl+R searches the history. Ctrl+C clears the line or interrupts R. Ctrl+D quits.',
  "Alt+- types <- and Alt+P types |>. For R's own help, type ?topic.",
]

export const reprexModes = { off: 'r', on: 'reprex', format: 'format' } as const

const commands: MetaCommand[] = [
  {
    names: ['help', 'h'],
    usage: ':help [TERMS]',
    summary: "List the keys and commands, or search R's help",
    run: (context, terms) =>
      terms ? context.searchHelp(terms) : context.say([...KEYS, '', ...commandLines()].join('\n')),
  },
  {
    names: ['commands', 'cmds'],
    usage: ':commands',
    summary: 'List the commands',
    run: ({ say }) => say(commandLines().join('\n')),
  },
  {
    names: ['info', 'session'],
    usage: ':info',
    summary: 'Describe the session and its IPC policy',
    run: (context) => context.say(info(context).join('\n')),
  },
  { names: ['ipc'], usage: ':ipc start|stop|status', summary: 'Let agents and editors in, or shut them out', run: ipc },
  {
    names: [],
    usage: ':ipc send-policy allow|prompt',
    summary: 'Run visible requests at once, or ask first',
    run: ipc,
  },
  {
    names: ['cd'],
    usage: ':cd [FOLDER]',
    summary: 'Change the working folder',
    run: async ({ say, folders }, folder) => say(printable(await folders.cd(folder))),
  },
  {
    names: ['pushd'],
    usage: ':pushd FOLDER',
    summary: 'Change it, and remember the old one',
    run: async ({ say, folders }, folder) => say(printable(await folders.pushd(folder))),
  },
  {
    names: ['popd'],
    usage: ':popd',
    summary: 'Go back to that one',
    run: async ({ say, folders }) => say(printable(await folders.popd())),
  },
  {
    names: ['system'],
    usage: ':system COMMAND',
    summary: 'Run one shell command',
    run(context, command) {
      if (!command) throw new Error('give a command, as in :system ls')
      return context.runInShell(command)
    },
  },
  {
    names: ['shell'],
    usage: ':shell',
    summary: 'Give each line to the shell',
    run: (context) => context.switchMode('shell'),
  },
  { names: ['r', 'R'], usage: ':r', summary: 'Go back to R', run: (context) => context.switchMode('r') },
  {
    names: ['reprex'],
    usage: ':reprex [on|off|format]',
    summary: 'Print output as comments; format also has Air tidy the code',
    run(context, wanted) {
      const isOn = context.modeName === 'reprex' || context.modeName === 'format'
      const setting = wanted || (isOn ? 'off' : 'on')
      if (!Object.hasOwn(reprexModes, setting)) throw new Error('use :reprex on, off or format')
      return context.switchMode(reprexModes[setting as keyof typeof reprexModes])
    },
  },
  {
    names: ['undo'],
    usage: ':undo [STEPS]',
    summary: 'Put the workspace back as it was before the last command',
    async run(context, steps) {
      if (!/^\d*$/.test(steps)) throw new Error('give a number of commands, as in :undo 2')
      const { undone, lost } = await context.undo(Number(steps || 1))
      for (const code of undone) context.say(echo('Undone:', code, context.editor))
      for (const thing of lost) context.say(`Lost: ${printable(thing)}`)
      context.say('Files that R wrote stay as they are.')
    },
  },
  {
    names: ['redo'],
    usage: ':redo',
    summary: 'Take the last :undo back',
    async run(context, rest) {
      if (rest) throw new Error('it takes back the whole of the last :undo, so give it nothing more')
      const { redone, lost } = await context.redo()
      for (const code of redone) context.say(echo('Redone:', code, context.editor))
      for (const thing of lost) context.say(`Lost: ${printable(thing)}`)
    },
  },
  {
    names: ['script'],
    usage: ':script[!] [NAME] [> PATH]',
    summary: 'Give the code that made a variable or a file, checked in a fresh R',
    async run(context, argument, isSure) {
      const [, name, path] = /^([^>]*?)\s*(?:>\s*(.*))?$/s.exec(argument) ?? []
      if (path === '') throw new Error('give a path, as in :script fit > fit.R')
      const { text, summary } = await context.script({ name, path, check: isSure || undefined })
      context.say(`${path ? '' : `${text}\n`}${summary}`.split('\n').map(printable).join('\n'))
    },
  },
  {
    names: ['restart'],
    usage: ':restart[!]',
    summary: 'Start a fresh R; with ! it does not ask',
    run: async (context, _, isSure) =>
      (isSure || (await context.confirm('Restart R and lose the workspace?'))) && context.restart(),
  },
  {
    names: ['switch'],
    usage: ':switch[!] VERSION',
    summary: 'Restart with another version of R',
    async run(context, wanted, isSure) {
      if (!wanted) throw new Error('name a version, as in :switch 4.4')
      if (isSure || (await context.confirm(`Switch to R ${wanted} and lose the workspace?`)))
        await context.restart(wanted)
    },
  },
  { names: ['quit', 'exit'], usage: ':quit', summary: 'Leave', run: (context) => context.quit() },
]

export const metaCommandNames = commands.flatMap(({ names: [name] }) => (name ? [`:${name}`] : []))

/** No R code starts with a colon. */
export function isMetaCommand(line: string): boolean {
  return line.trimStart().startsWith(':')
}

export async function runMetaCommand(line: string, context: MetaContext): Promise<void> {
  const [, name = '', bang, argument = ''] = /^:([^\s!]*)(!)?\s*(.*)$/s.exec(line.trim()) ?? []
  try {
    const command = commands.find(({ names }) => names.includes(name))
    if (!command) throw new Error(`there is no command :${name}; :commands lists them`)
    await command.run(context, argument, bang !== undefined)
  } catch (error) {
    context.say(`Error: ${(error as Error).message}`)
  }
}

function commandLines(): string[] {
  const width = Math.max(...commands.map(({ usage }) => usage.length))
  return commands.map(({ usage, summary }) => `${usage.padEnd(width)}  ${summary}`)
}

async function ipc(context: MetaContext, argument: string): Promise<void> {
  const { ipc: server, approval, r, say } = context
  const [action = '', policy] = argument.split(/\s+/)
  if (action === 'send-policy' && (policy === 'allow' || policy === 'prompt')) {
    approval.policy = policy
    return say(approvalLine(approval))
  }
  if (action === 'start') server.start({ r_version: r.version, r_home: r.home })
  else if (action === 'stop') await server.stop()
  else if (action !== 'status' && action !== '')
    throw new Error('use :ipc start, stop, status, send-policy allow or send-policy prompt')
  say(serverLine(server))
}

function info({ r, configPath, history, ipc: server, approval }: MetaContext): string[] {
  const { state, path, detail } = history.runtime
  const general = [
    `arf ${version}, pid ${process.pid}`,
    `R ${r.version} at ${r.home}`,
    `Config: ${configPath}`,
    `History: ${[state, path, detail].filter(Boolean).join(', ')}`,
    serverLine(server),
  ]
  if (!server.socketPath) return general
  const { silent } = server.policy
  const allowed = silent.mode === 'restricted' ? silent.allowed_functions : []
  const mode = `Silent evaluation: ${silent.mode}${silent.mode === 'restricted' && allowed.length === 0 ? ', to literals and names' : ''}`
  return [...general, mode, ...allowed.map((name) => `  ${name}`), approvalLine(approval)]
}

function serverLine({ socketPath }: IpcServer): string {
  return socketPath ? `IPC server listening on: ${socketPath}` : 'IPC server: not running'
}

function approvalLine({ policy, allowedClients }: Approval): string {
  const except = allowedClients.length > 0 ? `, except from ${allowedClients.join(' and ')}` : ''
  return `Visible requests: approval ${policy === 'allow' ? 'not required' : 'required'}${except}`
}
