import {
  type Dirent,
  existsSync,
  lstatSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  statSync,
} from 'node:fs'
import { basename, dirname, join, resolve } from 'node:path'

import { attempt } from '../attempt.js'

const MOST_LINKS = 40
/** A larger file is data, and no script or file of settings. */
const LARGEST_SMALL_FILE_BYTES = 1024 ** 2

/** Resolves the links in an absolute path, which need not exist. A link to nothing gives the file that writing would make. */
export function realPath(given: string): string {
  let links = 0
  const follow = (path: string): string => {
    // Many of the paths are missing, and an error costs far more than a look.
    const real = existsSync(path) ? attempt(() => realpathSync.native(path)) : undefined
    if (real !== undefined || path === dirname(path)) return real ?? path
    const entry = join(follow(dirname(path)), basename(path))
    const target = isLink(entry) ? attempt(() => readlinkSync(entry)) : undefined
    return target === undefined || ++links > MOST_LINKS ? entry : follow(resolve(dirname(entry), target))
  }
  return follow(given)
}

/** The links that an absolute path goes through. */
export function linksOn(path: string): string[] {
  if (path === dirname(path)) return []
  const entry = join(realPath(dirname(path)), basename(path))
  return [...linksOn(dirname(path)), ...(isLink(entry) || realPath(entry) !== entry ? [entry] : [])]
}

function isLink(path: string): boolean {
  return attempt(() => lstatSync(path, { throwIfNoEntry: false }))?.isSymbolicLink() === true
}

/** The paths of the links in a folder. */
export function linksIn(folder: string): string[] {
  return entriesIn(folder, (entry) => entry.isSymbolicLink())
}

/** The paths of the folders in a folder, without any links to folders. */
export function foldersIn(folder: string): string[] {
  return entriesIn(folder, (entry) => entry.isDirectory())
}

function entriesIn(folder: string, isWanted: (entry: Dirent) => boolean): string[] {
  const entries = attempt(() => readdirSync(folder, { withFileTypes: true })) ?? []
  return entries.filter(isWanted).map(({ name }) => join(folder, name))
}

/** Returns no text for anything but a small regular file, since reading a pipe would hang. */
export function readSmallFile(path: string): string {
  const status = attempt(() => statSync(path))
  if (!status?.isFile() || status.size > LARGEST_SMALL_FILE_BYTES) return ''
  return attempt(() => new TextDecoder().decode(readFileSync(path))) ?? ''
}

/** A folder is within itself. */
export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith('/') ? folder : `${folder}/`)
}

/** An MCP client starts arf with no shell to do this. */
export function expandHome(path: string, home: string): string {
  return path === '~' || path.startsWith('~/') ? join(home, path.slice(1)) : path
}
