import { realpathSync, statSync } from 'node:fs'

import { Cli, Command, Option, UsageError } from 'clipanion'
import { isEnum } from 'typanion'

import { print } from '../output.js'
import { McpCommand } from './mcp.js'
import { firstSandboxFlag } from './sandbox-flags.js'

export class McpInstallCommand extends Command {
  static override paths = [['mcp', 'install']]
  static override usage = Command.Usage({
    description: 'Add arf to an MCP client: claude, codex, vscode or cursor',
    details:
      "It adds one entry to the client's settings for this user, and leaves the rest. What follows `--` is for `arf mcp`.",
    examples: [
      ['Give Claude Code an R', '$0 mcp install claude'],
      ['Let that R reach one more host', '$0 mcp install codex -- --allow-net api.example.com'],
    ],
  })

  client = Option.String({ name: 'client', validator: isEnum(['claude', 'codex', 'vscode', 'cursor']) })
  name = Option.String('--name', 'r', { description: "The server's name in the client (default r)" })
  flags = Option.Rest({ name: 'flags' })

  async execute(): Promise<void> {
    if (!/^\w[\w-]*$/.test(this.name)) throw new UsageError('--name takes letters, digits, _ and -.')
    const command = Cli.from(McpCommand).process(['mcp', ...this.flags], {}) as McpCommand
    // A mistake in the flags would otherwise show only as a server that the client can't start.
    command.checkFlags()
    const { project, namesSession, allowEnv, sandbox } = command
    const { install } = await import('../../mcp/install.js')
    // A client that is started from the desktop has another PATH than the shell, so both paths are whole.
    const args = [realpathSync(process.argv[1] as string), 'mcp', ...(await withWholeProject(this.flags, project))]
    // With no sandbox to be had, `arf mcp` starts only if it is told to do without.
    const isUnconfined = process.platform === 'win32' && !namesSession
    const confining = sandbox ? '--sandbox' : firstSandboxFlag(command)
    if (isUnconfined && confining)
      throw new UsageError(`Windows has no sandbox, so the server would not start with ${confining}.`)
    if (isUnconfined && sandbox === undefined) args.push('--no-sandbox')
    const isPlaced = project !== undefined || namesSession
    const server = { name: this.name, command: process.execPath, args, isPlaced, allowedVariables: allowEnv }
    await print(`${install(this.client, server)}\n`)
    if (isUnconfined) await print("Windows has no sandbox, so the model's R code will have all of your rights.\n")
  }
}

/** The client starts the server in another folder than this one, where a relative `--project` would mean another place. */
async function withWholeProject(flags: string[], given: string | undefined): Promise<string[]> {
  const project = new (await import('../../tools/project.js')).Project(given)
  const { folder } = project
  // A variable such as `${workspaceFolder}` is for the client to fill in.
  if (!project.isGiven || folder === undefined || given?.includes('${')) return flags
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) throw new UsageError(`${folder} is not a folder.`)
  return flags.map((flag, at) => {
    if (flags[at - 1] === '--project') return folder
    return flag.startsWith('--project=') ? `--project=${folder}` : flag
  })
}
