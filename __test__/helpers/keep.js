import { existsSync, readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'

import { keptFolder } from '../../dist/discovery/folders.js'

/** Returns the store's path. Where the system allows, that is an ordinary folder, which no other rule of the sandbox hides. */
export function placeStore(scratch) {
  scratch.env.XDG_DATA_HOME = scratch.path('data')
  return keptFolder(scratch.env)
}

/** The files under the folder whose paths match. Some may go while they are being listed. */
export function filesIn(folder, pattern) {
  const names = existsSync(folder) ? readdirSync(folder, { recursive: true }) : []
  return names.filter((name) => pattern.test(name)).map((name) => join(folder, name))
}

export const sizeOf = (path) => statSync(path, { throwIfNoEntry: false })?.size ?? 0

/** R code for a value that takes little memory, and gigabytes to write. */
export const SLOW_TO_WRITE = 'rep(list(runif(1e5)), 5000)'
