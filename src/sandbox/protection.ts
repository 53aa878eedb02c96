// What R can't change in a writable folder, because a program outside the sandbox would later run or obey it unasked.
//
// Tools keep their settings and hooks in hidden entries, and there are more tools every year. So every hidden entry is
// protected, apart from the few that are known to be inert. So is whatever R's profile and git's settings point to.
import { existsSync, readdirSync } from 'node:fs'
import { basename, dirname, join, resolve } from 'node:path'

import { attempt } from '../attempt.js'
import { expandHome, foldersIn, linksIn, readSmallFile, realPath } from './paths.js'
import { findLoadedPaths } from './profile.js'

/** The hidden entries that ordinary work writes, and that nothing runs. A `*` stands for any text. */
export const INERT_NAMES = [
  // Lists of files, and markers.
  ['.gitignore', '.gitattributes', '.gitkeep', '.Rbuildignore', '.Rinstignore', '.covrignore', '.dockerignore'],
  ['.quartoignore', '.renvignore', '.rscignore', '.install_extras', '.here', '.nojekyll', '.Rhistory'],
  // The working files of Quarto, `R CMD check` and `R CMD INSTALL`.
  ['.quarto', '.jupyter_cache', '..Rcheck', '.Rd2pdf*', '.*.timestamp', '.libs', '.deps'],
  // DuckDB spills to this folder when a query passes its memory limit.
  ['.tmp'],
  // What comes with data: in archives from macOS, in Spark's output and in Zarr stores.
  ['.DS_Store', '._*', '.*.crc', '.zarray', '.zattrs', '.zgroup', '.zmetadata'],
].flat()
/** The tools that don't hide what they run. */
export const PROTECTED_NAMES = ['renv', 'packrat', 'lefthook.*', 'lefthook-local.*', 'opencode.json*']
/** Any other hidden entry may hold only data, so the user can allow it by name. These never do. */
const RUN_BY_R_OR_GIT = ['.git', '.Rprofile', '.Renviron', '.RData*']
/** A folder that has one of these holds installed packages: for Python, for conda, or for R by way of rv. */
const ENVIRONMENT_MARKS = ['pyvenv.cfg', 'conda-meta', 'scripts/activate.R']

/** Whether no flag but `--no-sandbox` lets R change an entry of this name. */
export function isAlwaysProtected(name: string): boolean {
  return [...RUN_BY_R_OR_GIT, ...PROTECTED_NAMES].some((pattern) => matches(pattern.toLowerCase(), name.toLowerCase()))
}

/**
 * The paths that are run by way of a folder's protected entries, whatever their own names. Walking the whole tree could
 * take minutes, so this looks at the folder and those directly in it. `userProfiles` are run in the folder too.
 */
export function findProtectedPaths(folder: string, home: string, userProfiles: string[]): string[] {
  const subfolders = foldersIn(folder)
  const hasAny = (names: string[]) => (path: string) => names.some((name) => existsSync(join(path, name)))
  const projects = [folder, ...subfolders.filter(hasAny(['.Rprofile', '.git']))]
  return [
    ...subfolders.filter(hasAny(ENVIRONMENT_MARKS)),
    ...loadedBy(userProfiles, folder, home),
    ...projects.flatMap((project) => [
      ...protectedLinks(project),
      ...gitHooks(project, home),
      ...loadedBy([join(project, '.Rprofile')], project, home),
    ]),
  ]
}

/** A protected entry can be a link to an ordinary file, and so can what is in it. */
function protectedLinks(project: string): string[] {
  return [...linksIn(project).filter(hasProtectedName), ...foldersIn(project).filter(hasProtectedName).flatMap(linksIn)]
}

/** The hooks that a repository keeps outside `.git`, by links or by its setting `core.hooksPath`. */
function gitHooks(project: string, home: string): string[] {
  const config = readSmallFile(join(project, '.git/config'))
  const chosen = [...config.matchAll(/^\s*hookspath\s*=\s*"?([^"\r\n]*?)"?\s*$/gim)].map(([, path = '']) => path)
  const folders = ['.git/hooks', ...chosen].map((path) => resolve(project, expandHome(path, home)))
  return [...folders, ...folders.flatMap(linksIn)]
}

/** What the profiles load when R starts in the project, and what that loads in its turn. It need not exist yet. */
function loadedBy(profiles: string[], project: string, home: string): string[] {
  const loaded = new Set<string>()
  // A set's loop also visits what is added to it on the way.
  const scripts = new Set(profiles.map(realPath))
  for (const script of scripts) {
    // A package manager's own script loads only from its folder, and names many files of the project that it just reads.
    if (PROTECTED_NAMES.includes(basename(dirname(script)))) continue
    for (const written of findLoadedPaths(readSmallFile(script))) {
      const path = resolve(project, expandHome(written, home))
      // With `chdir = TRUE`, a script's paths start at its own folder.
      const beside = [resolve(dirname(script), written)].filter((other) => existsSync(other))
      for (const target of [path, ...beside]) {
        loaded.add(target)
        const inside = (attempt(() => readdirSync(target)) ?? []).filter((name) => /\.r$/i.test(name))
        for (const file of [target, ...inside.map((name) => join(target, name))]) scripts.add(realPath(file))
      }
    }
  }
  return [...loaded]
}

function hasProtectedName(path: string): boolean {
  const name = basename(path)
  return name.startsWith('.') ? !INERT_NAMES.some((pattern) => matches(pattern, name)) : isAlwaysProtected(name)
}

function matches(pattern: string, name: string): boolean {
  const [start = '', end] = pattern.split('*')
  return end === undefined ? name === start : name.startsWith(start) && name.slice(start.length).endsWith(end)
}
