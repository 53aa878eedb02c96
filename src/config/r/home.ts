import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'

import { attempt } from '../../attempt.js'
import { ArfError } from '../../protocol/errors.js'
import { ask, findOnPath } from './ask.js'
import { layout } from './layout.js'

const OLDEST = [4, 2] as const

export interface FoundHome {
  home: string
  source: 'R_HOME' | 'PATH' | 'usual_folder'
}

/**
 * Finds the R that the environment points to. One on PATH is returned even if it can't be embedded, so that the caller
 * can report why.
 */
export async function discoverHome(usualHomes = layout.usualHomes): Promise<FoundHome | undefined> {
  const { R_HOME } = process.env
  if (R_HOME && hasLibrary(R_HOME)) return { home: R_HOME, source: 'R_HOME' }
  const script = findOnPath('R')
  const onPath = script && (homeNamedIn(script) ?? (await ask(script, ['RHOME'])))
  if (onPath) return { home: onPath, source: 'PATH' }
  const usual = usualHomes.find(hasLibrary)
  return usual === undefined ? undefined : { home: usual, source: 'usual_folder' }
}

/** Takes an R_HOME, or a prefix such as `/opt/R/4.4.2` that holds `bin/R`. */
export async function homeAt(path: string): Promise<string> {
  const script = join(path, layout.script)
  if (!existsSync(script)) throw new ArfError('STARTUP_FAILED', `there is no R at ${path}: it has no ${layout.script}`)
  return hasLibrary(path) ? path : ((await ask(script, ['RHOME'])) ?? path)
}

/** The version, read without starting R. */
export function versionAt(home: string): string | undefined {
  return attempt(() => /^Version: *(\S+)/m.exec(readFileSync(join(home, 'library/base/DESCRIPTION'), 'latin1'))?.[1])
}

export function assertEmbeddable(home: string, version: string | undefined): void {
  if (!hasLibrary(home)) {
    const remedy =
      'Install R from CRAN, rig or your system, or build it with --enable-R-shlib; or choose another with --r-home'
    throw new ArfError(
      'STARTUP_FAILED',
      `the R at ${home} has no shared library (${layout.library}), so it cannot be embedded. ${remedy}`,
    )
  }
  const [major = Infinity, minor = 0] = version?.split('.').map(Number) ?? []
  if (major < OLDEST[0] || (major === OLDEST[0] && minor < OLDEST[1])) {
    throw new ArfError('STARTUP_FAILED', `the R at ${home} is ${version}, and arf needs ${OLDEST.join('.')} or later`)
  }
}

/**
 * Reads R_HOME from the text of R's launcher script, which is quicker than running `R RHOME`. The answer is trusted
 * only if that home holds an identical script, which rules out a wrapper.
 */
function homeNamedIn(script: string): string | undefined {
  return attempt(() => {
    const text = readFileSync(script, 'utf8')
    const home = /^R_HOME_DIR=(.*)$/m.exec(text)?.[1]
    return home && readFileSync(join(home, layout.script), 'utf8') === text ? home : undefined
  })
}

export function hasLibrary(home: string): boolean {
  return existsSync(join(home, layout.library))
}
