// Where renv keeps the user's packages, and the settings that give a confined R a library and a cache of its own.
//
// An unconfined R loads from renv's library and cache, so a confined one can only read them. Its own project library is
// in the store, and `crates/r/R/sandbox-renv.R` links the user's packages into it. `?renv::paths` documents the variables.
import { createHash } from 'node:crypto'
import { existsSync } from 'node:fs'
import { basename, delimiter, join, relative, resolve } from 'node:path'

import { attempt } from '../attempt.js'
import { expandHome, foldersIn, linksIn, readSmallFile, realPath } from './paths.js'

/** The variables for what renv writes. The user's values are withheld from R, and say only where the user's packages are. */
export const RENV_VARIABLE = /^RENV_PATHS_(ROOT|LIBRARY(_ROOT|_STAGING)?|SANDBOX|CACHE|SOURCE|BINARY)$/
/** A library is below its root by a folder each for the system, R's version and the platform, and any prefix of the user's. */
const MOST_LIBRARY_DEPTH = 5

/** A folder, and the variables that an unconfined R would have in it. */
export interface RenvPlace {
  cwd: string
  home: string
  env: NodeJS.ProcessEnv
}

/** A library of the user's, and where the sandbox's counterpart is below its root. */
interface ProjectLibrary {
  path: string
  counterpart: string
}

export function renvVariables(place: RenvPlace, store: string): Record<string, string> {
  const root = join(store, 'renv')
  const links = projects(place)
    .flatMap(librariesOf)
    .map(({ path, counterpart }) => [path, join(root, 'library', counterpart)])
  return {
    RENV_PATHS_ROOT: root,
    RENV_PATHS_LIBRARY_ROOT: join(root, 'library'),
    RENV_PATHS_LIBRARY_STAGING: join(root, 'staging'),
    RENV_PATHS_SANDBOX: join(root, 'sandbox'),
    RENV_PATHS_CACHE: join(root, 'cache'),
    RENV_PATHS_CELLAR: place.env.RENV_PATHS_CELLAR || join(renvRoot(place), 'cellar'),
    ARF_SANDBOX_RENV_CACHES: caches(place).join(delimiter),
    ARF_SANDBOX_RENV_LINKS: links
      .filter((pair) => !pair.join().includes('\n'))
      .flat()
      .join('\n'),
  }
}

/** The folders outside any project in which renv has the user's packages. Its root may also have a `.Renviron`, with secrets. */
export function renvFolders(place: RenvPlace): string[] {
  return [
    ...caches(place),
    join(userFolder(place), 'library'),
    chosen('CELLAR', place) ?? join(renvRoot(place), 'cellar'),
    ...['LIBRARY', 'LIBRARY_ROOT', 'LOCAL'].flatMap((name) => chosen(name, place) ?? []),
  ]
}

/** All that renv would load code from for an unconfined R, wherever the project's settings and links put it. */
export function renvCodePaths(place: RenvPlace): string[] {
  return [
    ...renvFolders(place),
    renvRoot(place),
    userFolder(place),
    ...['SANDBOX', 'SOURCE', 'BINARY', 'RENV'].flatMap((name) => chosen(name, place) ?? []),
    ...projects(place).flatMap((project) => [
      ...librariesOf(project).flatMap(({ path }) => linksIn(path).map(realPath)),
      ...externalLibraries(project),
    ]),
  ]
}

export function usesRenv(place: RenvPlace): boolean {
  return projects(place).length > 0
}

/** Like the search for profiles, this looks at the folder and those directly in it. */
function projects(place: RenvPlace): RenvPlace[] {
  return [place.cwd, ...foldersIn(place.cwd)]
    .map((cwd) => ({ ...place, cwd }))
    .filter((project) => existsSync(join(renvFolder(project), 'activate.R')))
}

function librariesOf(project: RenvPlace): ProjectLibrary[] {
  const profiles = foldersIn(join(renvFolder(project), 'profiles')).map((path) => `profiles/${basename(path)}/renv`)
  return ['', ...profiles].flatMap((profile) => {
    const root = libraryRoot(project, profile)
    const counterpart = (path: string) => join(profile, libraryName(project), relative(root, path))
    return librariesIn(root).map((path) => ({ path, counterpart: counterpart(path) }))
  })
}

/** renv can't be asked, since it is itself in this library. See `renv_bootstrap_library_root()` in any `renv/activate.R`. */
function libraryRoot(project: RenvPlace, profile: string): string {
  const library = chosen('LIBRARY', project)
  if (library) return join(library, profile)
  const shared = chosen('LIBRARY_ROOT', project) ?? (isPackage(project) ? join(userFolder(project), 'library') : '')
  return shared ? join(shared, profile, libraryName(project)) : join(renvFolder(project), profile, 'library')
}

function libraryName({ cwd, env }: RenvPlace): string {
  if (/^t(rue)?$/i.test(env.RENV_PATHS_LIBRARY_ROOT_ASIS ?? '')) return basename(cwd)
  return `${basename(cwd)}-${createHash('md5').update(`${cwd}\n`).digest('hex').slice(0, 8)}`
}

function isPackage({ cwd }: RenvPlace): boolean {
  const description = readSmallFile(join(cwd, 'DESCRIPTION'))
  const [, type] = /^Type:\s*(.*?)\s*$/m.exec(description) ?? []
  return type === undefined ? /^Package:/m.test(description) : type.toLowerCase() === 'package'
}

function librariesIn(folder: string, depth = 0): string[] {
  const folders = foldersIn(folder)
  if ([...folders, ...linksIn(folder)].some((path) => existsSync(join(path, 'DESCRIPTION')))) return [folder]
  return depth < MOST_LIBRARY_DEPTH ? folders.flatMap((path) => librariesIn(path, depth + 1)) : []
}

function externalLibraries(project: RenvPlace): string[] {
  const text = readSmallFile(join(renvFolder(project), 'settings.json'))
  const settings = attempt(() => JSON.parse(text) as Record<string, unknown> | null)
  return [settings?.['external.libraries'], project.env.RENV_CONFIG_EXTERNAL_LIBRARIES?.split(/[,;:]/)]
    .flat()
    .filter((path) => typeof path === 'string')
    .map((path) => locate(path.replace(/\/[^/]*%.*/, ''), project))
}

function caches(place: RenvPlace): string[] {
  const paths = place.env.RENV_PATHS_CACHE?.split(/[;:]/).filter(Boolean) ?? []
  return paths.length > 0 ? paths.map((path) => locate(path, place)) : [join(renvRoot(place), 'cache')]
}

/** renv goes on using the folder that its versions before 0.14 made, unless there is a newer one. */
function renvRoot(place: RenvPlace): string {
  const data = process.platform === 'darwin' ? 'Library/Application Support' : '.local/share'
  const [usual, older] = [userFolder(place), join(place.env.XDG_DATA_HOME || join(place.home, data), 'renv')]
  return chosen('ROOT', place) ?? [usual, older].find((path) => existsSync(path)) ?? usual
}

/** What `tools::R_user_dir("renv", "cache")` gives. */
function userFolder(place: RenvPlace): string {
  const usual = process.platform === 'darwin' ? '~/Library/Caches/org.R-project.R' : '~/.cache'
  return join(locate(place.env.R_USER_CACHE_DIR || place.env.XDG_CACHE_HOME || usual, place), 'R/renv')
}

function renvFolder(project: RenvPlace): string {
  return chosen('RENV', project) ?? join(project.cwd, 'renv')
}

function chosen(name: string, place: RenvPlace): string | undefined {
  const path = place.env[`RENV_PATHS_${name}`]
  return path ? locate(path, place) : undefined
}

function locate(path: string, { cwd, home }: RenvPlace): string {
  return resolve(cwd, expandHome(path, home))
}
