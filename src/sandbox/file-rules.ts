// Which files R may read and write. `crates/sandbox/src/policy.rs` says what each list means.
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { homedir, userInfo } from 'node:os'
import { basename, dirname, isAbsolute, join, relative, resolve } from 'node:path'

import { attempt } from '../attempt.js'
import { sessionsFolder, userFolder } from '../discovery/folders.js'
import { installedPaths } from '../native/addon.js'
import { ArfError } from '../protocol/errors.js'
import { codePaths, IN_XDG_FOLDERS, neededPaths } from './needs.js'
import { expandHome, isWithin, linksIn, linksOn, realPath } from './paths.js'

/** What git, R, editors and MCP clients run or obey when they are next started in a folder. */
export const PROTECTED_NAMES = `
  .git .husky .Rprofile .Renviron .RData renv .mcp.json .amazonq .claude .codex .continue .cursor .gemini .idea .kiro
  .opencode opencode.json opencode.jsonc .roo .vscode .windsurf .zed`
  .trim()
  .split(/\s+/)
export const DEVICES = ['/dev/null', '/dev/zero', '/dev/full', '/dev/random', '/dev/urandom']
/** `/dev` has the terminals and the disks, and containers get their secrets in the other. */
const HIDDEN_IN_SYSTEM = ['/dev', '/run/secrets']

export interface FileRules {
  write: string[]
  read: string[]
  hidden: string[]
  homes: string[]
  protected: string[]
  protectedNames: string[]
  pinned: string[]
}

export interface Place {
  /** These three are absolute, and the first is free of links. */
  cwd: string
  home: string
  rHome: string
  /** The user's variables, with the settings of a trusted `.Renviron`. */
  env: NodeJS.ProcessEnv
  /** The same with the settings of any `.Renviron`, which may only narrow the rules. */
  projectEnv: NodeJS.ProcessEnv
  /** A file in the working folder that holds secrets. */
  secretFile?: string
  /** The session's history, and the other files that its owner reads or writes. */
  history?: string
  ownersFiles: string[]
}

export function findFileRules(place: Place, allowed: { read: readonly string[]; write: readonly string[] }): FileRules {
  const { cwd, home, env } = place
  // `HOME` may point elsewhere than the account's folder, and a container's user may have no account at all.
  const homes = [
    ...new Set(
      [home, homedir(), attempt(() => userInfo().homedir) ?? ''].filter((path) => isAbsolute(path)).map(realPath),
    ),
  ]
  const [read, write] = [locate(allowed.read, 'read', place), locate(allowed.write, 'write', place)]
  const isProject = !homes.some((folder) => isWithin(folder, cwd))
  const writable = [...(isProject ? [cwd] : []), ...write.map(realPath)]
  const holdsOrdinaryFiles = (folder: string) => [cwd, ...homes].some((path) => isWithin(path, folder))

  const hidden = hiddenPaths(place, homes)
    .map(realPath)
    .filter((path) => !holdsOrdinaryFiles(path))
  const isHidden = (path: string) =>
    hidden.some((folder) => isWithin(path, folder)) || homes.some((folder) => path.startsWith(join(folder, '/') + '.'))
  const needed = [...neededPaths(env, home, place.rHome, isHidden), ...installedPaths()].filter((path) =>
    existsSync(path),
  )

  const guarded = [
    ...installedPaths(),
    ...[env, place.projectEnv].flatMap((variables) => codePaths(variables, home)),
    ...usualLibraries(home),
    ...place.ownersFiles,
    place.rHome,
    process.execPath,
    sessionsFolder(),
    userFolder('config'),
    userFolder('data', env),
    // A protected name can be a link to an ordinary file.
    ...writable.flatMap((folder) => [...linksIn(folder).filter(hasProtectedName), ...gitHooks(folder, home)]),
  ]
  const isInWritable = (path: string) => writable.some((folder) => isWithin(path, folder))
  const rules = {
    write: writable,
    read: [...read.map(realPath), ...needed.map(realPath).filter(isHidden)],
    hidden,
    homes,
    protected: guarded
      .map(realPath)
      .filter((path) => isInWritable(path) && !writable.some((folder) => isWithin(folder, path))),
    protectedNames: PROTECTED_NAMES,
    pinned: [...read, ...write, ...[...needed, ...guarded].filter(isInWritable)].flatMap(linksOn),
  }
  for (const path of write) assertUnprotected(realPath(path), cwd)
  return rules
}

/** Where R installs a user's packages when no variable says otherwise. */
function usualLibraries(home: string): string[] {
  const names = attempt(() => readdirSync(join(home, 'R'))) ?? []
  return [
    join(home, 'Library/R'),
    ...names.filter((name) => name.endsWith('-library')).map((name) => join(home, 'R', name)),
  ]
}

/** The hooks that a repository keeps outside `.git`, by links or by its setting `core.hooksPath`. */
function gitHooks(folder: string, home: string): string[] {
  const config = attempt(() => readFileSync(join(folder, '.git/config'), 'utf8')) ?? ''
  const chosen = [...config.matchAll(/^\s*hookspath\s*=\s*"?([^"\r\n]*?)"?\s*$/gim)].map(([, path = '']) => path)
  const folders = ['.git/hooks', ...chosen].map((path) => resolve(folder, expandHome(path, home)))
  return [...folders, ...folders.flatMap(linksIn)]
}

function hiddenPaths({ env, history, home, secretFile }: Place, homes: string[]): string[] {
  const movable = [...IN_XDG_FOLDERS.map(([variable]) => variable), 'XDG_STATE_HOME', 'XDG_RUNTIME_DIR']
  const historyFolders = [process.env, env].map((variables) => join(userFolder('data', variables), 'history'))
  const databases = [
    history,
    ...[process.env, env].map(({ ARF_HISTORY_DIR }) => ARF_HISTORY_DIR && resolve(ARF_HISTORY_DIR, 'r.db')),
  ]
  return [
    ...HIDDEN_IN_SYSTEM,
    ...(process.platform === 'darwin' ? [join(home, 'Library')] : []),
    ...movable.map((variable) => env[variable] ?? '').filter((path) => isAbsolute(path)),
    ...historyFolders,
    ...(secretFile ? [secretFile] : []),
    ...databases
      .flatMap((path) => (path ? [path, join(dirname(path), 'shell.db')] : []))
      .flatMap((path) => ['', '-wal', '-shm', '-journal'].map((ending) => path + ending)),
    // Many people keep `~/.ssh` and the like as links into an ordinary folder.
    ...homes
      .flatMap(linksIn)
      .filter((link) => basename(link).startsWith('.') && homes.some((folder) => isWithin(realPath(link), folder))),
  ]
}

function locate(paths: readonly string[], verb: string, { cwd, home }: Place): string[] {
  return paths.map((given) => {
    const path = resolve(cwd, expandHome(given, home))
    if (!existsSync(path))
      throw new ArfError('INVALID_PARAMS', `R can't be allowed to ${verb} ${path}, which does not exist`)
    return path
  })
}

function assertUnprotected(path: string, cwd: string): void {
  if (!isWithin(path, cwd) || !relative(cwd, path).split('/').some(hasProtectedName)) return
  throw new ArfError('INVALID_PARAMS', `R can't be allowed to write ${path}, since it would later run unconfined`)
}

function hasProtectedName(path: string): boolean {
  return PROTECTED_NAMES.some((name) => name.toLowerCase() === basename(path).toLowerCase())
}
