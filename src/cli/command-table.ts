import type { CommandTable } from './descriptions.js'

/** Each command by its words. A command's code is loaded only when it is named, since every call is a new process. */
export const fixedCommands: CommandTable = {
  '': async () => (await import('./commands/console.js')).ConsoleCommand,
  headless: async () => (await import('./commands/headless.js')).HeadlessCommand,
  'mcp install': async () => (await import('./commands/mcp-install.js')).McpInstallCommand,
  mcp: async () => (await import('./commands/mcp.js')).McpCommand,
  'agent start': async () => (await import('./commands/agent.js')).AgentStartCommand,
  'agent stop': async () => (await import('./commands/agent.js')).AgentStopCommand,
  'agent skill': async () => (await import('./commands/agent-skill.js')).AgentSkillCommand,
  'ipc list': async () => (await import('./commands/ipc-control.js')).ListCommand,
  'ipc eval': async () => (await import('./commands/ipc-code.js')).EvalCommand,
  'ipc send': async () => (await import('./commands/ipc-code.js')).SendCommand,
  'ipc run': async () => (await import('./commands/ipc-run.js')).RunCommand,
  'ipc run-each': async () => (await import('./commands/ipc-run.js')).RunEachCommand,
  'ipc session': async () => (await import('./commands/ipc-control.js')).SessionInfoCommand,
  'ipc history': async () => (await import('./commands/ipc-history.js')).HistoryCommand,
  'ipc transcript': async () => (await import('./commands/ipc-transcript.js')).TranscriptCommand,
  'ipc objects': async () => (await import('./commands/ipc-looking.js')).ObjectsCommand,
  'ipc inspect': async () => (await import('./commands/ipc-looking.js')).InspectCommand,
  'ipc help': async () => (await import('./commands/ipc-looking.js')).HelpCommand,
  'ipc complete': async () => (await import('./commands/ipc-looking.js')).CompleteCommand,
  'ipc checkpoint': async () => (await import('./commands/ipc-checkpoints.js')).CheckpointCommand,
  'ipc rollback': async () => (await import('./commands/ipc-checkpoints.js')).RollbackCommand,
  'ipc undo': async () => (await import('./commands/ipc-checkpoints.js')).UndoCommand,
  'ipc save': async () => (await import('./commands/ipc-checkpoints.js')).SaveCommand,
  'ipc interrupt': async () => (await import('./commands/ipc-control.js')).InterruptCommand,
  'ipc restart': async () => (await import('./commands/ipc-control.js')).RestartCommand,
  'ipc shutdown': async () => (await import('./commands/ipc-control.js')).ShutdownCommand,
  'history import': async () => (await import('./commands/history.js')).ImportCommand,
  'history export': async () => (await import('./commands/history.js')).ExportCommand,
  'history delete': async () => (await import('./commands/history.js')).DeleteCommand,
  'config init': async () => (await import('./commands/config.js')).ConfigInitCommand,
  'config check': async () => (await import('./commands/config.js')).ConfigCheckCommand,
  'r resolve': async () => (await import('./commands/resolve.js')).ResolveCommand,
  completions: async () => (await import('./commands/completions.js')).CompletionsCommand,
}

/** Adds a command of `arf agent` for each of a model's tools, which takes loading their table. */
export async function loadAllCommands(): Promise<CommandTable> {
  const fixed = Object.entries(fixedCommands)
  const tools = Object.entries((await import('./commands/agent-tools.js')).makeToolCommands())
  const at = fixed.findIndex(([name]) => name === 'agent start')
  return Object.fromEntries(fixed.toSpliced(at, 0, ...tools))
}
