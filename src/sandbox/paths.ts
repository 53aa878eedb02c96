import { lstatSync, readdirSync, realpathSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'

import { attempt } from '../attempt.js'

/** Resolves the links in as much of an absolute path as exists. */
export function realPath(path: string): string {
  try {
    return realpathSync.native(path)
  } catch {
    return path === dirname(path) ? path : join(realPath(dirname(path)), basename(path))
  }
}

/** The links that an absolute path goes through. */
export function linksOn(path: string): string[] {
  if (path === dirname(path)) return []
  const entry = join(realPath(dirname(path)), basename(path))
  const isLink = realPath(entry) !== entry || attempt(() => lstatSync(entry))?.isSymbolicLink()
  return [...linksOn(dirname(path)), ...(isLink ? [entry] : [])]
}

/** The paths of the links in a folder. */
export function linksIn(folder: string): string[] {
  const entries = attempt(() => readdirSync(folder, { withFileTypes: true })) ?? []
  return entries.filter((entry) => entry.isSymbolicLink()).map(({ name }) => join(folder, name))
}

/** A folder is within itself. */
export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith('/') ? folder : `${folder}/`)
}

/** An MCP client starts arf with no shell to do this. */
export function expandHome(path: string, home: string): string {
  return path === '~' || path.startsWith('~/') ? join(home, path.slice(1)) : path
}
