// Adding arf to an MCP client's settings for this user. A client's own command knows its format best, so a file is edited
// only if no command on PATH can write the whole entry.
import { spawnSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { existsSync, mkdirSync, readFileSync, realpathSync, renameSync, statSync, writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { dirname, join } from 'node:path'
import { isDeepStrictEqual } from 'node:util'

import { findNodeAtLocation, parse, type ParseError, parseTree, printParseErrorCode } from 'jsonc-parser'
import { getStaticTOMLValue, parseTOML } from 'toml-eslint-parser'

import { logIgnored } from '../debug.js'
import { userFolder } from '../discovery/folders.js'
import { ArfError } from '../protocol/errors.js'
import { neededVariables, variablesInUse } from './variables.js'

export interface Entry {
  name: string
  command: string
  args: string[]
  /** Codex's list of the variables to pass on. */
  env_vars?: string[]
}

/** The server to add, and what its flags say. */
export interface Server extends Entry {
  /** Whether the flags already choose a folder or a session. */
  isPlaced: boolean
  allowedVariables: string[]
}

interface Client {
  file(): string
  /** The key that holds the servers, by name. */
  key: string
  addCommand?(entry: Entry): string[]
  /** What this client needs in the entry, beyond the command. */
  adapt?(server: Server): Partial<Entry>
}

const clients: Record<string, Client> = {
  claude: {
    file: () => join(process.env.CLAUDE_CONFIG_DIR || homedir(), '.claude.json'),
    key: 'mcpServers',
    addCommand: ({ name, command, args }) => ['claude', 'mcp', 'add', '--scope', 'user', name, '--', command, ...args],
  },
  codex: {
    file: () => join(process.env.CODEX_HOME || join(homedir(), '.codex'), 'config.toml'),
    key: 'mcp_servers',
    // Codex passes on only a few variables unless they are listed, and `codex mcp add` has no flag for the list.
    adapt: ({ allowedVariables }) => ({ env_vars: [...neededVariables, ...allowedVariables] }),
  },
  // VS Code names the project in its roots. It would refuse to start a server with `${workspaceFolder}` in a window that
  // has no folder, or several.
  vscode: {
    file: () => join(dirname(userFolder('config')), 'Code/User/mcp.json'),
    key: 'servers',
    addCommand: (entry) => ['code', '--add-mcp', JSON.stringify(entry)],
  },
  cursor: {
    file: () => join(homedir(), '.cursor/mcp.json'),
    key: 'mcpServers',
    // Cursor starts the server in the home folder, and not every version of it answers for its roots.
    adapt: ({ args, isPlaced }) => (isPlaced ? {} : { args: [...args, '--project', '${workspaceFolder}'] }),
  },
}

/** Returns a sentence that says what was done. It never replaces an entry, which may have settings of the user's own. */
export function install(clientName: string, server: Server): string {
  const client = clients[clientName] as Client
  const entry: Entry = { name: server.name, command: server.command, args: server.args, ...client.adapt?.(server) }
  const file = client.file()
  const text = existsSync(file) ? readFileSync(file, 'utf8') : ''
  const existing = readServers(file, text, client.key)[entry.name]
  if (existing) {
    if (isCovered(entry, existing)) return `The server "${entry.name}" is in ${file} already.`
    throw failure(`${file} has a different server "${entry.name}". Remove it there, or choose another --name`)
  }
  entry.env_vars &&= [...new Set([...entry.env_vars, ...variablesInUse()])]
  if (!client.addCommand || !runIfPresent(client.addCommand(entry)))
    replaceFile(file, withEntry(file, text, client.key, entry))
  return `Added the server "${entry.name}" to ${file}. Restart ${clientName} to use it.`
}

/** The user may have added variables of their own. */
function isCovered({ command, args, env_vars = [] }: Entry, existing: Partial<Entry>): boolean {
  const listed = [existing.env_vars].flat()
  return (
    isDeepStrictEqual([existing.command, existing.args], [command, args]) &&
    env_vars.every((name) => listed.includes(name))
  )
}

function readServers(file: string, text: string, key: string): Record<string, Partial<Entry> | undefined> {
  try {
    const bare = text.replace(/^\uFEFF/, '')
    const errors: ParseError[] = []
    const settings: unknown = file.endsWith('.toml')
      ? getStaticTOMLValue(parseTOML(bare))
      : parse(bare, errors, { allowTrailingComma: true, allowEmptyContent: true })
    if (errors[0]) throw new Error(`${printParseErrorCode(errors[0].error)} at character ${errors[0].offset}`)
    return Object.assign(
      Object.create(null) as object,
      (settings as Record<string, object> | undefined)?.[key],
    ) as Record<string, Entry>
  } catch (error) {
    throw failure(`${file} can't be read, so it was left alone: ${(error as Error).message}`)
  }
}

/** Returns false if there is no such program. */
function runIfPresent([program = '', ...args]: string[]): boolean {
  const { error, status, stdout, stderr } = spawnSync(program, args, { encoding: 'utf8' })
  if ((error as NodeJS.ErrnoException | undefined)?.code === 'ENOENT') return false
  if (error || status !== 0) throw failure(`${program} failed: ${error?.message ?? (stderr || stdout).trim()}`)
  return true
}

function withEntry(file: string, text: string, key: string, { name, ...fields }: Entry): string {
  const eol = text.includes('\r\n') ? '\r\n' : '\n'
  const [, mark = '', bare = ''] = /^(\uFEFF?)(.*)$/s.exec(text) ?? []
  const pairs = Object.entries(fields).map(([field, value]) => `${field} = ${JSON.stringify(value)}`)
  const table = ['', `[${key}.${name}]`, ...pairs, '']
  try {
    const changed = file.endsWith('.toml')
      ? bare + (/(^|\n)$/.test(bare) ? '' : eol) + table.join(eol)
      : withMember(bare, [key, name], { type: 'stdio', ...fields }, eol)
    // TOML can't add to a table that was written inline.
    readServers(file, changed, key)
    return mark + changed
  } catch (error) {
    logIgnored("adding to an MCP client's config", error)
    throw failure(`${file} has "${key}" in a form that can't be added to, so it was left alone`)
  }
}

/** Inserts a line at the start of an object. The library's own editor would lay out the neighbouring lines afresh. */
function withMember(text: string, [key, name]: [string, string], value: object, eol: string): string {
  const root = parseTree(text)
  if (!root) return text + `${JSON.stringify({ [key]: { [name]: value } }, null, 2)}\n`.replaceAll('\n', eol)
  const servers = findNodeAtLocation(root, [key])
  const { type, offset, children = [] } = servers ?? root
  if (type !== 'object') throw new TypeError('not an object')
  const indent = (/^[ \t]+/m.exec(text)?.[0] ?? '  ').repeat(servers ? 2 : 1)
  const member = servers ? `"${name}": ${JSON.stringify(value)}` : `"${key}": ${JSON.stringify({ [name]: value })}`
  return `${text.slice(0, offset + 1)}${eol}${indent}${member}${children.length > 0 ? ',' : ''}${text.slice(offset + 1)}`
}

/** The file is replaced whole, where any link to it leads, and keeps its mode. */
function replaceFile(file: string, text: string): void {
  const [path, mode] = existsSync(file) ? [realpathSync(file), statSync(file).mode] : [file, 0o600]
  const draft = `${path}.${randomBytes(4).toString('hex')}`
  try {
    mkdirSync(dirname(path), { recursive: true })
    writeFileSync(draft, text, { mode, flag: 'wx' })
    renameSync(draft, path)
  } catch (error) {
    throw failure(`${file} can't be written: ${(error as Error).message}`)
  }
}

function failure(message: string): ArfError {
  return new ArfError('INVALID_PARAMS', message)
}
