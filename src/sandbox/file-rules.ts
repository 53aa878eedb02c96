// Which files R may read and write. `crates/sandbox/src/policy.rs` says what each list means.
import { OUTPUT_PREFIX } from './output-folder.js'
import { existsSync, readdirSync } from 'node:fs'
import { homedir, userInfo } from 'node:os'
import { basename, dirname, isAbsolute, join, relative, resolve } from 'node:path'

import { attempt } from '../attempt.js'
import { keptFolder, sessionsFolder, userFolder } from '../discovery/folders.js'
import { installedPaths } from '../native/addon.js'
import { ArfError } from '../protocol/errors.js'
import { filesOfDatabase } from '../sqlite-files.js'
import { findSoftware } from './isolation.js'
import { codePaths, IN_XDG_FOLDERS, neededPaths } from './needs.js'
import { expandHome, isWithin, linksIn, linksOn, realPath } from './paths.js'
import { findProtectedPaths, INERT_NAMES, isAlwaysProtected, PROTECTED_NAMES } from './protection.js'
import { renvCodePaths, renvFolders, usesRenv } from './renv.js'

export const DEVICES = ['/dev/null', '/dev/zero', '/dev/full', '/dev/random', '/dev/urandom']
/** `/dev` has the terminals and the disks, and containers get their secrets in the other. */
const HIDDEN_IN_SYSTEM = ['/dev', '/run/secrets']
/** The folders in which a guard keeps the files that code has replaced. */
export const STORE_PREFIX = '.arf-undo-'
/** R and arf start the names of their temp folders with the first. */
const TEMP_PREFIXES = ['Rtmp', OUTPUT_PREFIX, STORE_PREFIX]

export interface FileRules {
  write: string[]
  read: string[]
  hidden: string[]
  homes: string[]
  tempPrefixes: string[]
  tempParents: string[]
  protected: string[]
  protectedNames: string[]
  inertNames: string[]
  pinned: string[]
}

export interface SandboxFolders {
  /** These three are absolute, and the first is free of links. */
  cwd: string
  home: string
  rHome: string
  /** The user's variables, with the settings of a trusted `.Renviron`. */
  env: NodeJS.ProcessEnv
  /** The same with the settings of any `.Renviron`, which may only narrow the rules. */
  projectEnv: NodeJS.ProcessEnv
  /** The Renviron files that hold secrets. */
  secretFiles: string[]
  /** The image that R starts from. */
  restore?: string
  /** The session's history, and the other files that its owner reads or writes. */
  history?: string
  ownersFiles: string[]
}

export function findFileRules(
  place: SandboxFolders,
  allowed: { read: readonly string[]; write: readonly string[]; isolate: boolean },
): FileRules {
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

  // A hidden folder stays hidden around a project or a home folder that is in it.
  const hidden = hiddenPaths(place, homes)
    .map(realPath)
    .filter((path) => path !== '/' && !homes.includes(path))
  const isHidden = (path: string) =>
    hidden.some((folder) => isWithin(path, folder)) ||
    homes.some((folder) => path.startsWith(join(folder, '/') + '.')) ||
    path.split('/').some(isTempName)
  const secretFiles = place.secretFiles.map(realPath)
  const needed = (
    allowed.isolate
      ? [...findSoftware(env, home, place.rHome), ...usualLibraries(home)]
      : [...neededPaths(env, home, place.rHome, isHidden), ...installedPaths(), ...homes]
  ).filter((path) => existsSync(path) && !secretFiles.includes(realPath(path)))
  if (!allowed.isolate || usesRenv(place)) needed.push(...renvFolders(place).filter((path) => existsSync(path)))

  const profiles = userProfiles(place)
  const guarded = [
    ...installedPaths(),
    ...[env, place.projectEnv].flatMap((variables) => codePaths(variables, home, cwd)),
    ...[...new Set([env, place.projectEnv])].flatMap((variables) => renvCodePaths({ cwd, home, env: variables })),
    ...usualLibraries(home),
    ...place.ownersFiles,
    place.rHome,
    process.execPath,
    sessionsFolder(),
    userFolder('config'),
    userFolder('data', env),
    ...profiles,
    ...writable.flatMap((folder) => findProtectedPaths(folder, home, profiles)),
  ]
  const isInWritable = (path: string) => writable.some((folder) => isWithin(path, folder))
  const rules = {
    write: writable,
    read: [...read.map(realPath), ...needed.map(realPath).filter((path) => allowed.isolate || isHidden(path))],
    hidden: allowed.isolate ? ['/', ...hidden] : hidden,
    homes,
    tempPrefixes: TEMP_PREFIXES,
    tempParents: tempParents(place),
    protected: [...new Set(guarded.map(realPath))].filter(isInWritable),
    protectedNames: PROTECTED_NAMES,
    inertNames: INERT_NAMES,
    pinned: [...read, ...write, ...[...needed, ...guarded].filter(isInWritable)].flatMap(linksOn),
  }
  for (const path of write) assertUnprotected(realPath(path), cwd)
  for (const path of [...read.map(realPath), ...writable]) assertNotKept(path, env)
  const image = place.restore && resolveOutside(place.restore, writable)
  if (image && !canRead(rules, image)) rules.read.push(image)
  return rules
}

/** Resolves a path's links until it enters a writable folder. There, an earlier R may have left a link to another user's file. */
function resolveOutside(path: string, writable: string[]): string {
  if (path === dirname(path)) return path
  const entry = join(resolveOutside(dirname(path), writable), basename(path))
  return writable.some((folder) => isWithin(entry, folder)) ? entry : realPath(entry)
}

/** Adds a path that is free of links to the writable ones, with the protections that it would have had from the start. */
export function addWritable(rules: FileRules, path: string, place: SandboxFolders): void {
  const write = [...rules.write, path].filter((each) => existsSync(each))
  const wider = findFileRules(place, { read: [], write, isolate: false })
  rules.write.push(path)
  rules.protected = [...new Set([...rules.protected, ...wider.protected])]
  rules.pinned = [...new Set([...rules.pinned, ...wider.pinned])]
}

/** The same test as `can_read` in `crates/sandbox/src/policy.rs`, apart from the sandbox's own folders. */
export function canRead({ read, write, hidden, homes }: FileRules, path: string): boolean {
  const names = path.split('/')
  const around = names.map((_, index) => names.slice(0, index + 1).join('/') || '/').reverse()
  const isGranted = (folder: string) => read.includes(folder) || write.includes(folder)
  const isHidden = (folder: string) =>
    hidden.includes(folder) ||
    isTempName(basename(folder)) ||
    (basename(folder).startsWith('.') && homes.includes(dirname(folder)))
  const deciding = around.find((folder) => isGranted(folder) || isHidden(folder))
  return deciding === undefined || isGranted(deciding)
}

/** The profiles that R would run in a folder that has none of its own, and those that variables choose. */
function userProfiles({ cwd, env, home, projectEnv }: SandboxFolders): string[] {
  const chosen = [env, projectEnv].flatMap(({ R_PROFILE, R_PROFILE_USER }) => [R_PROFILE, R_PROFILE_USER])
  return ['~/.Rprofile', ...chosen].flatMap((path) => (path ? [resolve(cwd, expandHome(path, home))] : []))
}

/** The folders that the user's other sessions are likely to put their temp folders in. */
function tempParents({ cwd, env, projectEnv }: SandboxFolders): string[] {
  const chosen = [process.env, env, projectEnv].flatMap(({ TMPDIR, TMP, TEMP }) => [TMPDIR, TMP, TEMP])
  return [...new Set(['/tmp', '/var/tmp', ...chosen].flatMap((path) => (path ? [realPath(resolve(cwd, path))] : [])))]
}

/** The same test as `is_temp_name` in `crates/sandbox/src/policy.rs`. */
export function isTempName(name: string): boolean {
  return TEMP_PREFIXES.some(
    (prefix) => name.startsWith(prefix) && /^([a-z\d]{6}){1,2}$/i.test(name.slice(prefix.length)),
  )
}

/** Where R installs a user's packages when no variable says otherwise. */
function usualLibraries(home: string): string[] {
  const names = attempt(() => readdirSync(join(home, 'R'))) ?? []
  return [
    join(home, 'Library/R'),
    ...names.filter((name) => name.endsWith('-library')).map((name) => join(home, 'R', name)),
  ]
}

function hiddenPaths({ env, history, secretFiles }: SandboxFolders, homes: string[]): string[] {
  const movable = [...IN_XDG_FOLDERS.map(([variable]) => variable), 'XDG_STATE_HOME', 'XDG_RUNTIME_DIR']
  const historyFolders = [process.env, env].map((variables) => join(userFolder('data', variables), 'history'))
  const databases = [
    history,
    ...[process.env, env].map(({ ARF_HISTORY_DIR }) => ARF_HISTORY_DIR && resolve(ARF_HISTORY_DIR, 'r.db')),
  ]
  return [
    ...HIDDEN_IN_SYSTEM,
    // The keychains are in here, and Seatbelt's profile counts on their being hidden.
    ...(process.platform === 'darwin' ? homes.map((home) => join(home, 'Library')) : []),
    ...movable.map((variable) => env[variable] ?? '').filter((path) => isAbsolute(path)),
    ...historyFolders,
    ...[process.env, env].map((variables) => keptFolder(variables)),
    ...secretFiles,
    ...databases.flatMap((path) => (path ? [path, join(dirname(path), 'shell.db')] : [])).flatMap(filesOfDatabase),
    // Many people keep `~/.ssh` and the like as links into an ordinary folder.
    ...homes
      .flatMap(linksIn)
      .filter((link) => basename(link).startsWith('.') && homes.some((folder) => isWithin(realPath(link), folder))),
  ]
}

function locate(paths: readonly string[], verb: string, { cwd, home }: SandboxFolders): string[] {
  return paths.map((given) => {
    const path = resolve(cwd, expandHome(given, home))
    if (!existsSync(path))
      throw new ArfError('INVALID_PARAMS', `R can't be allowed to ${verb} ${path}, which does not exist`)
    return path
  })
}

/** The store has other projects' data, and images that an R with no sandbox will trust. */
function assertNotKept(path: string, env: SandboxFolders['env']): void {
  if (![process.env, env].some((variables) => isWithin(path, realPath(keptFolder(variables))))) return
  throw new ArfError('INVALID_PARAMS', `R can't be allowed to use ${path}, since arf keeps workspaces there`)
}

function assertUnprotected(path: string, cwd: string): void {
  if (!isWithin(path, cwd) || !relative(cwd, path).split('/').some(isAlwaysProtected)) return
  throw new ArfError('INVALID_PARAMS', `R can't be allowed to write ${path}, since it would later run unconfined`)
}
