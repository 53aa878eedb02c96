import type { History } from '../history/history.js'
import { version } from '../native/version.js'
import type { RIdentity } from '../worker/worker.js'
import { printable, undoneEcho } from './display.js'
import type { IpcServer } from './ipc-server.js'
import type { Sharing } from './sharing.js'

/** What the commands can see and do. */
export interface MetaContext {
  readonly r: RIdentity
  readonly configPath: string
  readonly history: History
  readonly ipc: IpcServer
  readonly sharing: Sharing
  say(line: string): void
  confirm(question: string): Promise<boolean>
  changeFolder(path: string): Promise<string>
  undo(steps: number): Promise<{ undone: string[]; lost: string[] }>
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
  "For R's own help, type ?topic.",
]

const commands: MetaCommand[] = [
  {
    names: ['help', 'h'],
    usage: ':help',
    summary: 'List the keys and commands',
    run: ({ say }) => say([...KEYS, '', ...commandLines()].join('\n')),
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
    run: async (context, folder) =>
      context.say(await context.changeFolder(folder.replace(/^(["'])(.*)\1$/, '$2') || '~')),
  },
  {
    names: ['undo'],
    usage: ':undo [STEPS]',
    summary: 'Put the workspace back as it was before the last command',
    async run(context, steps) {
      if (!/^\d*$/.test(steps)) throw new Error('give a number of commands, as in :undo 2')
      const { undone, lost } = await context.undo(Number(steps || 1))
      for (const code of undone) context.say(undoneEcho(code))
      for (const thing of lost) context.say(`Lost: ${printable(thing)}`)
      context.say('Files that R wrote stay as they are.')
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
  const { ipc: server, sharing, r, say } = context
  const [action = '', policy] = argument.split(/\s+/)
  if (action === 'send-policy' && (policy === 'allow' || policy === 'prompt')) {
    sharing.sendPolicy = policy
    return say(approvalLine(sharing))
  }
  if (action === 'start') server.start({ r_version: r.version, r_home: r.home })
  else if (action === 'stop') await server.stop()
  else if (action !== 'status' && action !== '')
    throw new Error('use :ipc start, stop, status, send-policy allow or send-policy prompt')
  say(serverLine(server))
}

function info({ r, configPath, history, ipc: server, sharing }: MetaContext): string[] {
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
  return [...general, mode, ...allowed.map((name) => `  ${name}`), approvalLine(sharing)]
}

function serverLine({ socketPath }: IpcServer): string {
  return socketPath ? `IPC server listening on: ${socketPath}` : 'IPC server: not running'
}

function approvalLine({ sendPolicy }: Sharing): string {
  return `Visible requests: approval ${sendPolicy === 'allow' ? 'not required' : 'required'}`
}
